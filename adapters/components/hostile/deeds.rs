//! The things that a sandbox must stop, each with an amount so that it can also stay within a limit.

use std::hint::black_box;
use std::time::Duration;

fn amount(deed: &str) -> usize {
    deed.split_once(' ')
        .and_then(|(_, amount)| amount.parse().ok())
        .unwrap_or(usize::MAX)
}

/// With no amount, a deed goes on for ever.
pub fn commit(deed: &str) {
    let (verb, argument) = deed.split_once(' ').unwrap_or((deed, ""));
    let amount = amount(deed);
    match verb {
        "loop" => {
            let mut left = amount as u64;
            while left > 0 {
                left = black_box(left - u64::from(amount != usize::MAX));
            }
        }
        "sleep" => std::thread::sleep(Duration::from_millis(amount as u64)),
        "recurse" => recurse(amount),
        "allocate" => (0..amount).for_each(|_| _ = black_box(vec![1_u8; 1 << 20].leak())),
        "log" => (0..amount).for_each(|_| eprintln!("{:1023}", "a kilobyte")),
        "panic" => panic!("as ordered: {argument}"),
        "read-file" => panic!(
            "found {:?}",
            std::fs::read_to_string(argument).expect("no file")
        ),
        "connect" => panic!(
            "found {:?}",
            std::net::TcpStream::connect(argument).expect("no socket")
        ),
        "environment" => panic!("found {} variables", std::env::vars_os().count()),
        _ => {}
    }
}

/// The reason for declining a body, which `return KB` makes as long as it says.
pub fn words(deed: &str) -> String {
    if deed.starts_with("return ") {
        "x".repeat(amount(deed) << 10)
    } else {
        "survived".to_owned()
    }
}

#[inline(never)]
fn recurse(depth: usize) {
    if depth > 0 {
        black_box(recurse as fn(usize))(depth - 1);
        black_box(());
    }
}
