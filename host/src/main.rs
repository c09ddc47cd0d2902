#[allow(dead_code, unused_imports)]
mod adapters;

fn main() {}
