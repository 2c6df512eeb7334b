//! Builds the two files that the launcher embeds: the library that holds all of clstep, and a
//! stand-in for the OpenCL loader.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

const LIBRARY: &str = "libclstep.so";
const LOADER: &str = "libOpenCL.so.1";

fn main() -> ExitCode {
    match prepare() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn prepare() -> io::Result<()> {
    let out = PathBuf::from(variable("OUT_DIR"));
    println!("cargo::rerun-if-changed=opencl.map");
    if env::var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|wrapper| wrapper.ends_with("clippy-driver")) {
        // Clippy checks the library's crates itself, and runs nothing.
        fs::write(out.join(LIBRARY), [])?;
        fs::write(out.join(LOADER), [])?;
    } else {
        let built = build_library(&out)?;
        fs::copy(&built, out.join(LIBRARY))?;
        watch_sources(&built)?;
        link_loader(&out)?;
    }
    let hash_of = |name| fs::read(out.join(name)).map(|bytes| seahash::hash(&bytes));
    let hash = hash_of(LIBRARY)? ^ hash_of(LOADER)?;
    println!("cargo::rustc-env=CLSTEP_CONTENT_HASH={hash:016x}");
    Ok(())
}

/// Runs a second cargo, since a package cannot depend on another's shared library.
fn build_library(out: &Path) -> io::Result<PathBuf> {
    let target = variable("TARGET");
    let is_native = target == variable("HOST");
    // OUT_DIR is FOLDER/[TARGET/]PROFILE/build/PACKAGE/out, and the outer cargo holds PROFILE locked.
    let outer = out
        .ancestors()
        .nth(if is_native { 4 } else { 5 })
        .unwrap_or(out);
    let mut folder = outer.join("embedded");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--package=clstep-library"]);
    cargo.arg("--target-dir").arg(&folder);
    // A build folder from the user's configuration would be the one that is locked.
    cargo.env("CARGO_BUILD_BUILD_DIR", &folder);
    if is_native {
        cargo.env_remove("CARGO_BUILD_TARGET");
    } else {
        cargo.arg("--target").arg(&target);
        folder.push(target);
    }
    let profile = variable("PROFILE");
    if profile == "release" {
        cargo.arg("--release");
    }
    // These describe this package, and would mislead the build scripts of others.
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CARGO_CFG_") {
            cargo.env_remove(name);
        }
    }
    run(&mut cargo)?;
    Ok(folder.join(profile).join("libclstep_library.so"))
}

/// Asks to be run again when anything that went into the library changes.
fn watch_sources(library: &Path) -> io::Result<()> {
    let rule = fs::read_to_string(library.with_extension("d"))?.replace("\\ ", "\0");
    for source in rule.split_whitespace().skip(1) {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
    println!("cargo::rerun-if-changed=../Cargo.lock");
    println!("cargo::rerun-if-changed=../Cargo.toml");
    for member in fs::read_dir("..")? {
        let manifest = member?.path().join("Cargo.toml");
        if manifest.exists() {
            println!("cargo::rerun-if-changed={}", manifest.display());
        }
    }
    Ok(())
}

/// Links an empty library that has the loader's name and symbol versions, and depends on ours.
///
/// Ours cannot carry that name itself, or it could never open the real loader; and GNU ld takes no
/// symbol versions beside the export list that rustc gives it.
fn link_loader(out: &Path) -> io::Result<()> {
    let mut linker = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    linker.args(["-shared", "-nostdlib", "-Wl,--version-script=opencl.map"]);
    linker.args(["-Wl,-rpath,$ORIGIN", "-Wl,--no-as-needed"]);
    linker.arg(format!("-Wl,-soname,{LOADER}"));
    linker.arg("-L").arg(out).arg(format!("-l:{LIBRARY}"));
    run(linker.arg("-o").arg(out.join(LOADER)))
}

fn run(command: &mut Command) -> io::Result<()> {
    if command.status()?.success() {
        return Ok(());
    }
    let program = command.get_program().display();
    Err(io::Error::other(format!(
        "{program} failed, as it says above"
    )))
}

fn variable(name: &str) -> OsString {
    env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"))
}
