//! Makes SPIR-V modules with the tools that users have.

use std::path::Path;
use std::process::Command;

use crate::{Finished, finish};

/// Compiles OpenCL C, or C++ for OpenCL, with clang and LLVM's translator. Gives the result of the
/// one that failed, or else of the last.
pub fn try_compile_to_spirv(source: &Path, module: &Path, flags: &str) -> Finished {
    let bitcode = module.with_extension("bc");
    let mut clang = Command::new("clang-15");
    clang.args([
        "-target",
        "spir64",
        "-emit-llvm",
        "-c",
        "-w",
        "-cl-kernel-arg-info",
    ]);
    clang.args([
        "-Xclang",
        "-finclude-default-header",
        "-Xclang",
        "-no-opaque-pointers",
    ]);
    let compiled = finish(
        clang
            .args(flags.split_whitespace())
            .arg(source)
            .arg("-o")
            .arg(&bitcode),
    );
    if compiled.status != Some(0) {
        return compiled;
    }
    let mut translator = Command::new("llvm-spirv-15");
    translator.arg("--spirv-allow-extra-diexpressions");
    translator.arg("--spirv-ext=+SPV_INTEL_arbitrary_precision_integers,+SPV_INTEL_subgroups,+SPV_KHR_expect_assume,+SPV_KHR_subgroup_rotate");
    finish(translator.arg(bitcode).arg("-o").arg(module))
}

#[track_caller]
pub fn compile_to_spirv(source: &Path, module: &Path, flags: &str) {
    try_compile_to_spirv(source, module, flags).expect_status(0);
}

/// `version` is that of SPIR-V, such as `1.4`.
#[track_caller]
pub fn assemble(source: &Path, module: &Path, version: &str) {
    let mut assembler = Command::new("spirv-as");
    assembler.arg("--target-env").arg(format!("spv{version}"));
    finish(assembler.arg(source).arg("-o").arg(module)).expect_status(0);
}
