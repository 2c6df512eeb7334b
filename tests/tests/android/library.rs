//! The library as it is built for this machine.

use std::process::Command;

use clstep_tests::{finish, repository};

use crate::elf::check_exports;
use crate::phone::LIBRARY;

#[test]
#[ignore = "needs binutils"]
fn it_exports_what_android_looks_for_and_no_more() {
    check_exports(&LIBRARY);
}

#[test]
fn it_has_no_emulator() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository());
    cargo.args([
        "tree",
        "--offline",
        "--package=clstep-android",
        "--edges=normal",
    ]);
    let tree = finish(&mut cargo).expect_status(0).stdout;
    assert!(tree.contains("clstep-vulkan"), "{tree}");
    for name in ["clstep-runtime", "clstep-jit", "cranelift-codegen", "naga"] {
        assert!(!tree.contains(name), "{name} is in:\n{tree}");
    }
}
