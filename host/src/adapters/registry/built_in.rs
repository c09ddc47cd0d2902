//! The components that are embedded in the binary.

macro_rules! embed {
    ($($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../../embedded/built/", $name, ".wasm")))),*]
    };
}

pub const COMPONENTS: &[(&str, &[u8])] =
    embed!("anthropic", "openai-chat", "openai-responses", "gemini");

pub fn named(wanted: &str) -> Option<&'static [u8]> {
    COMPONENTS
        .iter()
        .find(|(name, _)| *name == wanted)
        .map(|(_, bytes)| *bytes)
}
