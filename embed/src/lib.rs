//! Embeds a dependency's shared library in a binary.
//!
//! Stable cargo cannot say "this binary needs that shared library". But it builds every crate type
//! of an ordinary dependency before the binary, and tells the compiler where the dependency's `rlib`
//! is. The shared library lies beside that file. A macro runs inside the compiler, so it can read the
//! compiler's arguments; a build script runs too early.

use std::path::Path;
use std::{env, fs};

use proc_macro::TokenStream;

/// `shared_library!(CRATE)` is a `(&[u8], u64)`: the `cdylib` of a dependency that is also an `rlib`,
/// and a hash of it.
///
/// Where no binary is made, as in `cargo check` or an editor, the library is empty.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    let args: Vec<String> = env::args_os()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    let is_linking = |arg: &String| arg.starts_with("--emit") && arg.contains("link");
    let code = match args.iter().any(is_linking) {
        true => embed(&name.to_string(), &args)
            .unwrap_or_else(|error| format!("compile_error!({error:?})")),
        false => "(&[], 0)".into(),
    };
    code.parse().expect("the expansion is Rust")
}

fn embed(name: &str, args: &[String]) -> Result<String, String> {
    let rlib = args
        .iter()
        .find_map(|arg| arg.strip_prefix(name)?.strip_prefix('='))
        .ok_or_else(|| format!("`{name}` is not a dependency of this binary"))?;
    let rlib = Path::new(rlib);
    let dll = rlib.with_file_name(format!("{name}.dll"));
    let path = match dll.exists() {
        true => dll,
        false => rlib.with_extension("so"),
    };
    let bytes = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    let hash = seahash::hash(&bytes);
    Ok(format!("(include_bytes!({path:?}), {hash}u64)"))
}
