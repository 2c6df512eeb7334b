//! The `clstep` binary: a launcher for the shared library that it carries inside.
//!
//! `cargo install` installs no library, yet host programs must load one. So all of clstep lives in
//! that library, and this binary only unpacks it, loads it and calls it.
//!
//! Invariant: code is loaded only from a folder that no other user can change.

mod unpack;

use std::ffi::c_int;
use std::io;
use std::path::Path;
use std::process;

use clstep_os::{CACHE_VARIABLE, Library};

use crate::unpack::Unpacked;

fn main() {
    let mut failures = String::new();
    for place in clstep_os::library_places() {
        match run_from(&place) {
            Ok(status) => process::exit(status),
            Err(error) => failures += &format!("\n  {}: {error}", place.display()),
        }
    }
    eprintln!(
        "error: clstep found no folder to unpack its library into:{failures}\n\
         Set {CACHE_VARIABLE} to a folder of your own from which programs may run."
    );
    process::exit(2)
}

fn run_from(place: &Path) -> io::Result<c_int> {
    let unpacked = Unpacked::within(place)?;
    let library = Library::load(unpacked.library()).map_err(io::Error::other)?;
    // SAFETY: the library was built with this binary, and defines the function with this signature.
    let main: extern "C" fn() -> c_int =
        unsafe { std::mem::transmute(library.find("clstep_main")) };
    Ok(main())
}
