//! Links the stand-in for the OpenCL loader, which the binary embeds beside clstep's library.
//!
//! The stand-in is an empty library that has the loader's name and symbol versions, and depends on
//! ours. Ours cannot carry that name itself, or it could never open the real loader; and GNU ld takes
//! no symbol versions beside the export list that rustc gives it.
//!
//! On Windows the stand-in is a copy of the library, so nothing is linked and its file is empty.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LIBRARY: &str = "libclstep.so";
const LOADER: &str = "libOpenCL.so.1";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=opencl.map");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    if env::var_os("CARGO_CFG_WINDOWS").is_some() {
        fs::write(out.join(LOADER), "")?;
        // The main thread gets the 8 MiB of stack that it has on Linux.
        match env::var("CARGO_CFG_TARGET_ENV").as_deref() {
            Ok("msvc") => println!("cargo::rustc-link-arg-bins=/STACK:0x800000"),
            _ => println!("cargo::rustc-link-arg-bins=-Wl,--stack,0x800000"),
        }
    } else {
        // The stand-in records only the name of what it depends on, so an empty library serves.
        link(&out, LIBRARY, &[])?;
        let depend = format!("-l:{LIBRARY}");
        let args = ["-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed", &depend];
        link(&out, LOADER, &args)?;
    }
    let hash = seahash::hash(&fs::read(out.join(LOADER))?);
    fs::write(out.join("loader_hash.rs"), hash.to_string())
}

/// Links a shared library with no code, and with the loader's symbol versions.
fn link(out: &Path, name: &str, args: &[&str]) -> io::Result<()> {
    let empty = out.join("empty.a");
    fs::write(&empty, "!<arch>\n")?;
    let mut linker = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    linker.args(["-shared", "-nostdlib", "-Wl,--version-script=opencl.map"]);
    linker.arg(format!("-Wl,-soname,{name}")).arg(empty);
    linker.arg("-L").arg(out).args(args);
    match linker.arg("-o").arg(out.join(name)).status()?.success() {
        true => Ok(()),
        false => Err(io::Error::other("the linker failed, as it says above")),
    }
}
