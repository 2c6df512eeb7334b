//! Compute shaders: what each feature computes, and each finding in a shader's words.
//!
//! A shader's leading comments that start with `--` hold its flags for `clstep run`. One in `valid/`
//! must print its `.stdout` twin. One in `faulty/` must give the text of its `.stderr` twin, and
//! nothing when `REPAIRED` is defined. `UPDATE_EXPECTED=1` rewrites twins.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clstep_tests::{Finished, Scratch, clstep, expect_text, finish, ran_in_lanes, repository};

fn path(name: &str) -> PathBuf {
    repository().join("tests/tests/shaders").join(name)
}

fn shaders_in(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(path(folder)).unwrap();
    let mut shaders: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    shaders.retain(|it| {
        it.extension()
            .is_some_and(|it| it == "comp" || it == "spvasm")
    });
    assert!(!shaders.is_empty());
    shaders
}

/// Runs a command of clstep on `file`, with the flags of `shader`.
fn command(name: &str, shader: &Path, file: &Path, more: &str) -> Finished {
    let source = fs::read_to_string(shader).unwrap();
    let lines = source
        .lines()
        .map(|line| line.trim_start_matches(['/', ';', ' ']));
    let flags = lines
        .filter(|line| line.starts_with("--"))
        .flat_map(str::split_whitespace);
    let mut command = clstep();
    command
        .current_dir(file.parent().unwrap())
        .arg(name)
        .arg(file.file_name().unwrap());
    finish(command.args(flags).args(more.split_whitespace()))
}

/// The shader itself, or its module if clstep does not read its language.
fn runnable(shader: &Path, scratch: &Scratch) -> PathBuf {
    if shader.extension().is_some_and(|it| it == "comp") {
        return shader.into();
    }
    made_by("spirv-as --target-env vulkan1.3", shader, scratch)
}

fn made_by(tool: &str, input: &Path, scratch: &Scratch) -> PathBuf {
    let (mut words, module) = (tool.split(' '), scratch.path("shader.spv"));
    let mut command = Command::new(words.next().unwrap());
    finish(command.args(words).arg(input).arg("-o").arg(&module)).expect_status(0);
    module
}

fn run(shader: &Path, more: &str) -> Finished {
    command("run", shader, &runnable(shader, &Scratch::default()), more)
}

#[test]
#[ignore = "needs glslang and SPIRV-Tools"]
fn valid_shaders_give_their_results_in_any_order() {
    for shader in shaders_in("valid") {
        for flags in ["", "--schedule reverse"] {
            expect_text(
                &shader.with_extension("stdout"),
                &run(&shader, flags).clean_stdout(),
            );
        }
    }
}

#[test]
#[ignore = "needs glslang and SPIRV-Tools"]
fn optimised_shaders_give_the_same_results() {
    for shader in shaders_in("valid") {
        let scratch = Scratch::default();
        let mut module = runnable(&shader, &scratch);
        if module == shader {
            module = made_by("glslangValidator --target-env vulkan1.2", &shader, &scratch);
        }
        let module = made_by("spirv-opt -O --skip-validation", &module, &scratch);
        let expected = fs::read_to_string(shader.with_extension("stdout")).unwrap();
        let found = command("run", &shader, &module, "").clean_stdout();
        assert_eq!(found, expected, "{}", shader.display());
    }
}

#[test]
#[ignore = "needs glslang"]
fn faulty_shaders_get_their_reports() {
    for shader in shaders_in("faulty") {
        let finished = run(&shader, "");
        let lines = finished.stderr.split_inclusive('\n');
        let report: String = lines.filter(|line| !line.contains("= debug:")).collect();
        expect_text(&shader.with_extension("stderr"), &report);
        finished.expect_status(1);
    }
}

#[test]
#[ignore = "needs glslang"]
fn repaired_shaders_are_silent() {
    for shader in shaders_in("faulty") {
        run(&shader, "-DREPAIRED").clean_stdout();
    }
}

#[test]
#[ignore = "needs glslang, SPIRV-Tools and lavapipe"]
fn a_driver_agrees() {
    for name in [
        "functions",
        "integers",
        "layouts",
        "matrices",
        "specialised",
        "images",
        "levels_and_cubes",
    ] {
        let shader = path("valid").join(name).with_extension("comp");
        let finished = command("compare", &shader, &shader, "--device llvmpipe");
        assert_eq!(
            finished.status,
            Some(0),
            "{name}: {}{}",
            finished.stdout,
            finished.stderr
        );
    }
}

/// Runs the body of a `main` that has a buffer `values` of unsigned integers.
fn run_main(head: &str, body: &str, flags: &str) -> Finished {
    let scratch = Scratch::default();
    let buffer = "layout(binding = 0) buffer Values { uint values[]; };";
    scratch.write(
        "a.comp",
        format!("#version 450\n{head}\n{buffer}\nvoid main() {{\n{body}\n}}\n"),
    );
    command(
        "run",
        &scratch.path("a.comp"),
        &scratch.path("a.comp"),
        flags,
    )
}

#[test]
#[ignore = "needs glslang"]
fn a_dispatch_may_start_at_any_workgroup() {
    let body = "values[gl_GlobalInvocationID.x] = gl_WorkGroupID.x * 10 + gl_NumWorkGroups.x;";
    let flags = "--groups 2 --offset 2 --arg values=zeros:6 --print values";
    let printed = run_main("layout(local_size_x = 2) in;", body, flags).clean_stdout();
    assert_eq!(printed, "values = [0, 0, 12, 12, 22, 22]\n");
}

#[test]
#[ignore = "needs glslang"]
fn a_missing_feature_fails_only_the_dispatch_that_reaches_it() {
    let head = "#extension GL_EXT_shader_realtime_clock : require";
    let body = "if (values[0] != 0) values[1] = clockRealtime2x32EXT().x;";
    run_main(head, body, "--groups 1 --arg values=0,0").expect_status(0);
    run_main(head, body, "--groups 1 --arg values=1,0")
        .expect_refusal(&["a.comp:5", "OpReadClockKHR"]);
}

#[test]
#[ignore = "needs glslang"]
fn shaders_run_in_lanes() {
    let head = "layout(local_size_x = 64) in;\nshared uint staged[64];\nuint own;\n\
                uint mirrored() { return staged[63 - own]; }";
    let body = "own = gl_LocalInvocationIndex;\n\
                staged[own] = values[gl_GlobalInvocationID.x];\n\
                memoryBarrierShared();\nbarrier();\n\
                values[gl_GlobalInvocationID.x] = mirrored() + gl_WorkGroupID.x;";
    let flags = "--groups 16 --arg values=range:1024 --print values --show-lanes";
    let finished = run_main(head, body, flags).expect_status(0);
    assert!(ran_in_lanes(&finished));
    let expected = (0..1024).map(|i| ((i ^ 63) + i / 64).to_string());
    assert_eq!(
        finished.stdout,
        format!("values = [{}]\n", Vec::from_iter(expected).join(", "))
    );
}

#[test]
#[ignore = "needs glslang"]
fn what_a_shader_may_write_comes_from_its_code() {
    let scratch = Scratch::default();
    let source = "#version 450
        layout(binding = 0) buffer A { uint loaded[]; };
        layout(binding = 1) buffer B { uint stored[]; };
        layout(binding = 2) buffer C { uint counted[]; };
        layout(binding = 3) buffer D { uint measured[]; };
        layout(binding = 4) buffer E { uint unused[]; };
        void store(uint value) { stored[0] = value; }
        void main() { store(atomicAdd(counted[0], loaded[measured.length()])); }";
    scratch.write("a.comp", source);
    let signature = "shader main(readonly buffer uint loaded[], buffer uint stored[], \
                     buffer uint counted[], readonly buffer uint measured[])";
    let listed = scratch.clstep(&["build", "a.comp"]).clean_stdout();
    assert!(listed.contains(signature), "{listed}");
}
