//! A host program that gives its kernels as SPIR-V.

use std::fs;
use std::process::Command;

use clstep_tests::{Scratch, compile_to_spirv, finish};

use crate::{Module, here};

fn compile_host(source: &str, scratch: &Scratch) {
    let mut compiler = Command::new("cc");
    compiler
        .arg(here(source))
        .arg("-o")
        .arg(scratch.path("host"));
    finish(compiler.arg("-lOpenCL")).expect_status(0);
}

/// A folder with `host`, whose kernel computes `plus_base(factor * 7) + base`.
fn program() -> Scratch {
    let declarations = "
        OpDecorate %factor SpecId 1
        OpDecorate %plus_base LinkageAttributes \"plus_base\" Import
        OpDecorate %base LinkageAttributes \"base\" Import
        %factor = OpSpecConstant %int 2
        %constant_int = OpTypePointer UniformConstant %int
        %base = OpVariable %constant_int UniformConstant
        %unary = OpTypeFunction %int %int
        %plus_base = OpFunction %int None %unary
        %ignored = OpFunctionParameter %int
        OpFunctionEnd";
    let body = "
        %product = OpIMul %int %factor %7
        %raised = OpFunctionCall %int %plus_base %product
        %more = OpLoad %int %base
        %sum = OpIAdd %int %raised %more
        put %sum";
    let Module(scratch) = Module::of_body(declarations, body);
    fs::rename(scratch.path("k.spv"), scratch.path("main.spv")).unwrap();
    compile_to_spirv(&here("library.cl"), &scratch.path("library.spv"), "-O0");
    compile_host("host.c", &scratch);
    scratch
}

#[test]
#[ignore = "needs clang, llvm-spirv and spirv-as"]
fn modules_are_specialised_linked_and_kept_in_binaries() {
    let ran = program().clstep(&["exec", "--", "./host"]).expect_status(0);
    assert_eq!(ran.stdout, "214\n235\n235\n");
}

#[test]
#[ignore = "needs clang, llvm-spirv and spirv-as"]
fn wrong_calls_are_explained() {
    let stderr = program()
        .clstep(&["exec", "--", "./host", "wrong"])
        .expect_status(1)
        .stderr;
    for reason in ["takes 4 bytes, but is given 8", "has no OpFunctionEnd"] {
        assert!(stderr.contains(reason), "{stderr}");
    }
}

#[test]
#[ignore = "needs spirv-as and PoCL"]
fn a_launch_on_a_device_is_traced_captured_and_compared_with_its_constants() {
    let declarations = "OpDecorate %factor SpecId 1\n%factor = OpSpecConstant %int 2";
    let body = "%product = OpIMul %int %factor %7\nput %product";
    let Module(scratch) = Module::of_body(declarations, body);
    compile_host("on_device.c", &scratch);
    let traced = scratch.clstep(&["trace", "--", "./host"]).expect_status(0);
    let calls = traced.stdout + &traced.stderr;
    assert!(
        calls.contains("clSetProgramSpecializationConstant"),
        "{calls}"
    );

    let capture = ["capture", "--output", "saved", "--", "./host"];
    scratch.clstep(&capture).expect_status(0);
    let replayed = scratch.clstep(&["run", "saved/0001-k", "--print", "out"]);
    assert_eq!(replayed.clean_stdout(), "out = [35]\n");
    scratch
        .clstep(&["compare", "--exact", "--", "./host"])
        .expect_status(0);
}
