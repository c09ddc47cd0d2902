#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| pleat_fuzz::target_url(input));
