//! Frames do not depend on where chunks end.

use fastrand::Rng;

use crate::framing::{Framer, Framing, MAX_FRAME_BYTES};
use crate::sse;

fn frames<'a>(framing: Framing, chunks: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let mut framer = Framer::new(framing);
    let mut frames = Vec::new();
    for chunk in chunks {
        framer.push(chunk);
        while let Some(frame) = framer.next_frame().unwrap() {
            frames.push(frame.into_owned());
        }
    }
    frames.into_iter().chain(framer.finish()).collect()
}

#[test]
fn any_cut_gives_the_same_frames() {
    let fragments = [
        "\n",
        "\r",
        "\r\n",
        "data: é",
        "data:折",
        ": comment",
        "event: x",
    ];
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let stream: String = (0..rng.usize(..24))
            .map(|_| fragments[rng.usize(..fragments.len())])
            .collect();
        for framing in [Framing::Sse, Framing::Lines] {
            let whole = Framer::split(framing, &stream).unwrap();
            for size in [1, 2, rng.usize(3..20)] {
                assert_eq!(
                    frames(framing, stream.as_bytes().chunks(size)),
                    whole,
                    "{stream:?}"
                );
            }
        }
    }
}

#[test]
fn each_line_ending_gives_the_same_data() {
    for ending in ["\n", "\r\n", "\r"] {
        let stream = ": hi\n\nevent: a\ndata:[1,\ndata: 2]\n\ndata: é\n\n".replace('\n', ending);
        let frames = frames(Framing::Sse, stream.as_bytes().chunks(1));
        assert_eq!(frames.concat(), stream);
        let data: Vec<_> = frames.iter().map(|frame| sse::data(frame)).collect();
        assert_eq!(data, [None, Some("[1,\n2]".into()), Some("é".into())]);
        assert_eq!(
            sse::with_data(&frames[1], "[\n3]"),
            "event: a\ndata:[ 3]\n\n".replace('\n', ending)
        );
    }
    assert_eq!(
        Framer::split(Framing::Lines, "1\r\n\n2").unwrap(),
        ["1\r\n", "2\n"]
    );
}

#[test]
fn a_frame_may_reach_the_cap_in_small_chunks_but_not_pass_it() {
    let mut framer = Framer::new(Framing::Sse);
    for _ in 0..MAX_FRAME_BYTES / 512 {
        framer.push(&[b'x'; 512]);
        assert_eq!(framer.next_frame(), Ok(None));
    }
    framer.push(b"x");
    assert!(framer.next_frame().unwrap_err().contains("longer than"));
}
