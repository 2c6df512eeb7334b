//! The rule that tracing and capturing need no emulator, so that a layer for a phone stays small.

use std::process::Command;

#[test]
fn the_runtime_and_the_jit_are_not_among_its_dependencies() {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--package=clstep-host"])
        .args(["--edges=normal", "--prefix=none"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let tree = String::from_utf8(output.stdout).unwrap();
    let has = |name| {
        tree.lines()
            .any(|line| line.split(' ').next() == Some(name))
    };
    assert!(has("clstep-launch"), "{tree}");
    for name in [
        "clstep-runtime",
        "clstep-jit",
        "cranelift-codegen",
        "opencl-sys",
    ] {
        assert!(!has(name), "{name} is in:\n{tree}");
    }
}
