//! The components that are embedded in the binary.

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../../adapters/built/", $name, ".wasm")))),*]
    };
}

pub const COMPONENTS: &[(&str, &[u8])] = embed!();
