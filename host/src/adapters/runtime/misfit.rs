//! What to do about a file that is not the component that pleat needs.

use anyhow::{Context, bail, ensure};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::adapters::wit::INTERFACE;

pub const REBUILD: &str = "build it again from this pleat's interface, which `pleat adapter new NAME` \
    writes to NAME/vendor/pleat";

const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";
/// The packages of WASI 0.2 that the sandbox links, if only to refuse what they ask.
const WASI: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

/// Compiles `wasm`, and checks the names of what it imports and exports.
pub fn compile(engine: &Engine, wasm: &[u8]) -> anyhow::Result<Component> {
    const INVALID: &str = "it is not a valid WebAssembly component";
    ensure!(
        !wasm.starts_with(CORE_MODULE),
        "{INVALID} but a core module; build it for the target wasm32-wasip2, or wrap it with \
         `wasm-tools component new`"
    );
    let component = Component::from_binary(engine, wasm)
        .map_err(anyhow::Error::from)
        .context(INVALID)?;
    let shape = component.component_type();
    if component.get_export_index(None, INTERFACE).is_none() {
        let exports: Vec<_> = shape.exports(engine).map(|(name, _)| name).collect();
        bail!("this pleat needs the interface {INTERFACE}, but it exports {exports:?}; {REBUILD}");
    }
    let imports = shape.imports(engine).map(|(name, _)| name);
    let missing: Vec<_> = imports.filter(|name| !is_provided(name)).collect();
    let advice = match missing.iter().any(|name| name.starts_with("wasi:http/")) {
        true => "with jco, add `--disable http --disable fetch-event` to `jco componentize`",
        false => "take that out of its world, and build it for WASI 0.2",
    };
    ensure!(
        missing.is_empty(),
        "it imports {}, which the sandbox does not provide; {advice}",
        missing.join(", ")
    );
    Ok(component)
}

fn is_provided(import: &str) -> bool {
    let package = import.split('/').next().unwrap_or_default();
    let is_wasi = (package.strip_prefix("wasi:")).is_some_and(|name| WASI.contains(&name));
    package == "pleat:adapter" || (is_wasi && import.contains("@0.2."))
}
