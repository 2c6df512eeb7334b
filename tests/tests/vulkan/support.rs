//! Compiles shaders and the host program, which `host.c` describes, and runs it under clstep.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use clstep_tests::{Finished, Scratch, finish, repository};

/// `b[i] += a[i] + 1`, in groups of four.
pub const ADD: &str = "
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer A { uint a[]; };
layout(binding = 1) buffer B { uint b[]; };
void main() { uint i = gl_GlobalInvocationID.x; b[i] += a[i] + 1; }
";

/// The path of the host program.
pub fn host() -> &'static str {
    static HOST: LazyLock<String> = LazyLock::new(|| {
        let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vulkan-host");
        let mut compiler = Command::new("cc");
        compiler.arg(repository().join("tests/tests/vulkan/host.c"));
        finish(compiler.arg("-o").arg(&output).arg("-lvulkan")).expect_status(0);
        output.to_str().unwrap().into()
    });
    &HOST
}

/// A folder with `NAME.comp` and `NAME.spv` for each. The `#version` goes on a source's first line.
pub fn with_shaders(shaders: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::default();
    for (name, source) in shaders {
        let [glsl, spirv] = ["comp", "spv"].map(|extension| format!("{name}.{extension}"));
        scratch.write(&glsl, format!("#version 460{source}"));
        let mut compiler = Command::new("glslangValidator");
        compiler
            .current_dir(scratch.path(""))
            .args(["-g", "--target-env", "vulkan1.2"]);
        finish(compiler.args([&glsl, "-o", &spirv])).expect_status(0);
    }
    scratch
}

/// `clstep WORDS -- host SCRIPT`, on lavapipe.
pub fn command(scratch: &Scratch, words: &str, script: &str) -> Command {
    let mut command = scratch.command(&Vec::from_iter(words.split(' ')));
    on_lavapipe(command.args(["--", host(), script]));
    command
}

pub fn run(scratch: &Scratch, words: &str, script: &str) -> Finished {
    finish(&mut command(scratch, words, script))
}

/// The host by itself.
pub fn native(scratch: &Scratch, script: &str) -> Command {
    let mut command = Command::new(host());
    on_lavapipe(command.current_dir(scratch.path("")).arg(script));
    command
}

pub fn on_lavapipe(command: &mut Command) -> &mut Command {
    command.env("VK_LOADER_DRIVERS_SELECT", "*lvp*")
}

/// Adds Khronos' validation layer, with its check of synchronisation. It complains on stdout.
pub fn validated(command: &mut Command) -> &mut Command {
    let features = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT";
    command
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env("VK_LAYER_ENABLES", features)
        // Newer versions warn that they have another variable for it.
        .env("VK_LAYER_MESSAGE_ID_FILTER", "0x7f1922d7")
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// The shader `size`, and a script that prints what it finds `gl_SubgroupSize` to be.
pub fn asking_subgroup_size() -> (Scratch, &'static str) {
    let size = "
        #extension GL_KHR_shader_subgroup_basic : require
        layout(binding = 0) buffer Size { uint size[]; };
        void main() { size[0] = gl_SubgroupSize; }";
    let script =
        "buffer size 1; shader size.spv; bind; storage size; dispatch 1; submit; wait; print size";
    (with_shaders(&[("size", size)]), script)
}
