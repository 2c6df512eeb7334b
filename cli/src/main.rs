//! The `clstep` binary: a launcher for the shared library that it carries inside.
//!
//! `cargo install` installs no library, yet host programs must load one. So all of clstep lives in
//! that library, and this binary only unpacks it, loads it and calls it.
//!
//! Invariant: code is loaded only from a folder that no other user can change.

mod os;
mod unpack;

use std::ffi::c_int;
use std::io;
use std::path::Path;
use std::process::ExitCode;

use libloading::Library;

use crate::unpack::Unpacked;

fn main() -> ExitCode {
    let mut failures = String::new();
    for place in os::places() {
        match run_from(&place) {
            Ok(status) => return ExitCode::from(status as u8),
            Err(error) => failures += &format!("\n  {}: {error}", place.display()),
        }
    }
    eprintln!(
        "error: clstep found no folder to unpack its library into:{failures}\n\
         Set XDG_CACHE_HOME to a folder of your own from which programs may run."
    );
    ExitCode::from(2)
}

fn run_from(place: &Path) -> io::Result<c_int> {
    let unpacked = Unpacked::within(place)?;
    // SAFETY: the library is the one built with this binary, and has no initialisers of its own.
    let library = unsafe { Library::new(unpacked.library()) }.map_err(loading_error)?;
    // Never unloaded: its threads may outlive the call.
    let library = Box::leak(Box::new(library));
    // SAFETY: the library defines the function with this signature.
    let main = unsafe { library.get::<extern "C" fn() -> c_int>("clstep_main") };
    Ok(main.map_err(loading_error)?())
}

fn loading_error(error: libloading::Error) -> io::Error {
    let cause = std::error::Error::source(&error).unwrap_or(&error);
    io::Error::other(cause.to_string())
}
