//! Token estimates without a tokenizer. [`Gauge`] corrects them with what the upstream reports.

use base64::Engine as _;
use serde::{Deserialize, Serialize};

use crate::Image;

pub(crate) const PER_MESSAGE: u32 = 10;
pub(crate) const PER_CALL: u32 = 20;

/// Hundredths of a token for each byte, fitted to a provider's counts of coding text.
const WEIGHTS: [u8; 256] = {
    let mut weights = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        weights[byte] = match byte as u8 {
            b'a'..=b'z' => 22,
            b'A'..=b'Z' => 30,
            b'0'..=b'9' => 70,
            b' ' => 10,
            b'\t' => 25,
            b'\n' => 150,
            128.. => 33,
            _ => 50,
        };
        byte += 1;
    }
    weights
};

pub fn in_bytes(bytes: &[u8]) -> u32 {
    let hundredths: u64 = bytes
        .iter()
        .map(|&byte| u64::from(WEIGHTS[usize::from(byte)]))
        .sum();
    hundredths.div_ceil(100) as u32
}

pub fn in_text(text: &str) -> u32 {
    in_bytes(text.as_bytes())
}

/// Long unbroken runs are encoded files or encrypted state, which cost far less than their length.
pub(crate) fn in_unknown_block(json: &str) -> u32 {
    const ENCODED_RUN: usize = 1000;
    json.split(['"', ' '])
        .map(|run| {
            if run.len() < ENCODED_RUN {
                in_text(run)
            } else {
                run.len() as u32 / 40
            }
        })
        .sum()
}

/// Providers scale an image down to about 1.2 megapixels and charge by its area.
pub(crate) fn in_image(image: &Image) -> u32 {
    if image.is_document() {
        return in_document(&image.data);
    }
    const PIXELS_PER_TOKEN: usize = 750;
    const MOST: usize = 1600;
    // A JPEG's size can stand behind a 64 KB thumbnail.
    const HEADER_BASE64: usize = 128 * 1024;
    let header = &image.data.as_bytes()[..image.data.len().min(HEADER_BASE64)];
    let size = base64::engine::general_purpose::STANDARD
        .decode(header)
        .ok()
        .and_then(|bytes| imagesize::blob_size(&bytes).ok());
    size.map_or(MOST, |size| {
        (size.width.saturating_mul(size.height) / PIXELS_PER_TOKEN).clamp(16, MOST)
    }) as u32
}

/// Providers charge for a PDF by the page, for its text and its picture.
fn in_document(base64: &str) -> u32 {
    const PER_PAGE: usize = 2000;
    // For files that keep their pages compressed, and for other kinds.
    const USUAL_PAGE_BYTES: usize = 50_000;
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(base64)
        .unwrap_or_default();
    let names = || bytes.split(|&byte| byte == b'/');
    let is_word = |name: &[u8], word: &[u8]| {
        name.split(|byte| !byte.is_ascii_alphabetic()).next() == Some(word)
    };
    let pages = (names().zip(names().skip(1)))
        .filter(|(key, value)| is_word(key, b"Type") && is_word(value, b"Page"))
        .count();
    let pages = if pages > 0 {
        pages
    } else {
        1 + bytes.len() / USUAL_PAGE_BYTES
    };
    (pages * PER_PAGE) as u32
}

/// `31k`, for people and models to read.
pub fn rounded(tokens: u32) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..10_000 => format!("{:.1}k", f64::from(tokens) / 1000.0),
        _ => format!("{}k", (tokens + 500) / 1000),
    }
}

/// `31k` or `4.2M`, for the sum of many requests.
pub fn rounded_sum(tokens: u64) -> String {
    match tokens {
        ..1_000_000 => rounded(tokens as u32),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// What the upstream reported for one round. The three kinds of input do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    pub output: u32,
}

impl Usage {
    pub fn context(&self) -> u32 {
        self.input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write)
    }
}

/// One context, as the upstream counted it and as pleat estimated it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub counted: u32,
    pub estimated: u32,
}

/// Turns estimates into the upstream's tokens: the last count, plus what changed since at the rate
/// that earlier growth has shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gauge {
    last: Option<Reading>,
    counted_growth: u64,
    estimated_growth: u64,
}

impl Gauge {
    pub(crate) fn record(&mut self, reading: Reading) {
        if let Some(last) = self.last
            && reading.estimated > last.estimated
            && reading.counted > last.counted
        {
            self.counted_growth += u64::from(reading.counted - last.counted);
            self.estimated_growth += u64::from(reading.estimated - last.estimated);
        }
        self.last = Some(reading);
    }

    /// The size of the last request that the upstream took, and of its reply.
    pub(crate) fn last_count(&self) -> u32 {
        self.last.map_or(0, |last| last.counted)
    }

    pub(crate) fn rate(&self) -> f64 {
        // Keeps the first few short messages from setting the rate.
        const PRIOR: f64 = 1000.0;
        ((self.counted_growth as f64 + PRIOR) / (self.estimated_growth as f64 + PRIOR))
            .clamp(0.5, 2.5)
    }

    /// The size of a part of the context.
    pub fn scale(&self, estimated: u32) -> u32 {
        (f64::from(estimated) * self.rate()).round() as u32
    }

    /// The size of a whole context.
    pub fn total(&self, estimated: u32) -> u32 {
        // A server that truncates silently reports what it kept, so a far smaller count is not believed.
        let Some(last) = self.last.filter(|last| last.counted >= last.estimated / 3) else {
            return estimated;
        };
        let change = f64::from(estimated) - f64::from(last.estimated);
        ((f64::from(last.counted) + change * self.rate()) as u32).max(estimated / 3)
    }
}
