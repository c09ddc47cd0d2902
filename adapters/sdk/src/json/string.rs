//! JSON's string escapes, in both directions.

use std::borrow::Cow;

use wide::u8x16;

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    escape(text, &mut quoted);
    quoted.push('"');
    quoted
}

const BLOCK: usize = 16;

/// A bit for each byte of `block` that is one of `wanted`.
#[inline(always)]
fn places<const N: usize>(block: u8x16, wanted: &[u8; N]) -> u32 {
    let matches = wanted.map(|byte| block.simd_eq(u8x16::splat(byte)));
    matches
        .into_iter()
        .fold(u8x16::ZERO, |all, one| all | one)
        .to_bitmask()
}

/// Inside a string, passes over what is surely right: ordinary bytes and the commonest escapes. It
/// may stop early. Returns how far it came, and whether it passed an escape.
#[inline(always)]
pub(super) fn skip_ordinary(bytes: &[u8]) -> (usize, bool) {
    let (mut at, mut escapes) = (0, 0);
    while let Some(block) = bytes[at..].first_chunk::<BLOCK>() {
        let block = u8x16::from_array(*block);
        let backslashes = places(block, b"\\");
        let control = block
            .min(u8x16::splat(b' ' - 1))
            .simd_eq(block)
            .to_bitmask();
        let closing = places(block, b"\"") & !(backslashes << 1);
        let unusual = backslashes & !(places(block, b"nrt\"") >> 1);
        let stops = control | closing | unusual;
        if stops != 0 {
            let len = stops.trailing_zeros();
            escapes |= backslashes & ((1 << len) - 1);
            return (at + len as usize, escapes != 0);
        }
        (at, escapes) = (at + BLOCK, escapes | backslashes);
    }
    (at, escapes != 0)
}

pub(super) fn escape(text: &str, out: &mut String) {
    let mut copied = 0;
    for (at, byte) in text.bytes().enumerate() {
        if byte >= b' ' && byte != b'"' && byte != b'\\' {
            continue;
        }
        out.push_str(&text[copied..at]);
        copied = at + 1;
        match byte {
            b'"' => out.push_str("\\\""),
            b'\\' => out.push_str("\\\\"),
            b'\n' => out.push_str("\\n"),
            b'\r' => out.push_str("\\r"),
            b'\t' => out.push_str("\\t"),
            _ => out.push_str(&format!("\\u{byte:04x}")),
        }
    }
    out.push_str(&text[copied..]);
}

/// Decodes the inside of a string that has been checked. JavaScript clients cut text between
/// surrogates, so a lone one becomes U+FFFD and is no error.
pub(super) fn unescape(escaped: &str) -> String {
    const MEANINGS: [u8; 256] = {
        let mut meanings = [0; 256];
        let (letters, meant, mut at) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t", 0);
        while at < letters.len() {
            meanings[letters[at] as usize] = meant[at];
            at += 1;
        }
        meanings
    };
    // Copies whole blocks, and the next copy overwrites any excess. A fixed-size copy is one
    // instruction, while any other is a call out of the guest.
    let source = [escaped.as_bytes(), &[0; BLOCK + 2]].concat();
    let mut text = vec![0; source.len()];
    let (mut read, mut written) = (0, 0);
    while read < escaped.len() {
        let window: &[u8; BLOCK + 2] = source[read..].first_chunk().expect("it is padded");
        let block: &[u8; BLOCK] = window.first_chunk().expect("it is shorter");
        let backslashes = places(u8x16::from_array(*block), b"\\");
        let plain = (backslashes | 1 << BLOCK).trailing_zeros() as usize;
        let (letter, found) = (window[plain + 1], usize::from(backslashes != 0));
        let out = &mut text[written..written + BLOCK + 1];
        out[..BLOCK].copy_from_slice(block);
        out[plain] = MEANINGS[usize::from(letter)];
        if found * usize::from(letter) == usize::from(b'u') {
            let (character, len) = unicode_escape(&escaped[read + plain..]);
            read += plain + len;
            written += plain + character.encode_utf8(&mut text[written + plain..]).len();
        } else {
            (read, written) = (read + plain + 2 * found, written + plain + found);
        }
    }
    text.truncate(written - (read - escaped.len()));
    String::from_utf8(text).expect("whole characters were copied")
}

/// `json` with U+FFFD for each escape that is half of a surrogate pair, which strict servers refuse.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let (mut mended, mut next) = (Cow::from(json), 0);
    for at in memchr::memchr_iter(b'\\', json.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        if let Some(unit) = code_unit(json, at) {
            let (character, len) = unicode_escape(&json[at..]);
            next = at + len;
            if character == char::REPLACEMENT_CHARACTER && unit != 0xfffd {
                mended.to_mut().replace_range(at..next, "\\ufffd");
            }
        }
    }
    mended
}

fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}

/// The character of the `\u` escape that `text` begins with, and how many bytes it took.
fn unicode_escape(text: &str) -> (char, usize) {
    match char::decode_utf16([0, 6].into_iter().map_while(|at| code_unit(text, at))).next() {
        Some(Ok(character)) => (character, 6 * character.len_utf16()),
        _ => (char::REPLACEMENT_CHARACTER, 6),
    }
}
