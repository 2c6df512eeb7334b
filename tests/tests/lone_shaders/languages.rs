//! Each language, its errors, and its files as people save them.

use std::os::unix::fs::PermissionsExt;

use clstep_tests::finish;

use crate::Shader;

const GLSL: &str = "#extension GL_GOOGLE_include_directive : require
#include \"twice.glsl\"
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { float x[]; };
void main() {
    x[gl_GlobalInvocationID.x] = twice(x[gl_GlobalInvocationID.x]) + ADDED;
}";

const WGSL: &str = "struct Settings { added: f32 }
override factor: f32;
@id(7) override size = 4u;
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@group(0) @binding(1) var<uniform> settings: Settings;
@group(0) @binding(2) var<uniform> start: u32;

@compute @workgroup_size(size)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    x[id.x + start] = x[id.x + start] * factor + settings.added;
}

@compute @workgroup_size(1)
fn clear() { x[0] = 0; }
";

const HLSL: &str = "StructuredBuffer<float> from : register(t0);
RWStructuredBuffer<float> to : register(u0);
cbuffer Settings : register(b0) { float factor; };
// [numthreads(1, 1, 1)] void Old() {}
[numthreads(4, 1, 1)]
void Scale(uint3 id : SV_DispatchThreadID) {
    to[id.x] = factor * from[id.x];
}
";

#[track_caller]
fn expect_finding(run: clstep_tests::Finished, place: &str) {
    let said = run.expect_status(1).stderr;
    assert!(
        said.contains("out-of-bounds") && said.contains(place),
        "{said}"
    );
}

#[test]
#[ignore = "needs glslang"]
fn glsl_in_any_encoding_has_its_macros_includes_and_lines() {
    let shader = Shader::new(GLSL);
    shader.0.write(
        "in/twice.glsl",
        "float twice(float x) {\n    return 2 * x;\n}\n",
    );
    let text = shader.0.read("s.comp").replace('\n', "\r\n");
    let wide = format!("\u{feff}{text}");
    let wide = Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.clone().into(), format!("\u{feff}{text}").into(), wide] {
        shader.0.write("in/s.comp", bytes);
        let run = |flags| shader.clstep(&format!("run in/s.comp --groups 1 {flags}"));
        let printed = run("-DADDED=1 --arg x=range:4 --print x").clean_stdout();
        assert_eq!(printed, "x = [1, 3, 5, 7]\n");
        expect_finding(run("-DADDED=1 --arg x=range:3"), " in/s.comp:7:");
        run("--arg x=range:4")
            .expect_refusal(&["'ADDED': undeclared identifier", " in/s.comp:7:70\n"]);
    }
    let overwriting = shader.clstep("build in/s.comp -DADDED=1 --report in/twice.glsl");
    overwriting.expect_refusal(&["would overwrite"]);
    shader
        .0
        .write("in/twice.glsl", "\nfloat twice(float x) { return y; }\n");
    shader
        .clstep("build in/s.comp --report report")
        .expect_status(2);
    let error = &shader.0.report("report")[0];
    assert_eq!(
        (&error["file"], &error["line"]),
        (&"in/twice.glsl".into(), &2.into())
    );
}

#[test]
fn wgsl_needs_no_other_program() {
    let shader = Shader::new("");
    shader.0.write("s.wgsl", WGSL);
    let inputs = "--groups 1 --arg x=range:3 --arg added=1 --arg start=1";
    let run = |flags: &str| shader.clstep(&format!("run s.wgsl {inputs} {flags}"));
    let printed = run("--kernel scale --spec factor=10 --spec 7=2 --print x").clean_stdout();
    assert_eq!(printed, "x = [0, 11, 21]\n");
    expect_finding(run("--kernel scale --arg factor=1"), " s.wgsl:10:");
    assert_eq!(
        run("--kernel clear --print x").clean_stdout(),
        "x = [0, 1, 2]\n"
    );
    run("--kernel scale").expect_refusal(&["--spec factor=1"]);
    run("--spec factor=1").expect_refusal(&["--kernel: scale, clear"]);
    run("--kernel scale --spec fact=1").expect_refusal(&["overrides are factor, size"]);

    assert_eq!(
        shader.clstep("build s.wgsl").clean_stdout().lines().count(),
        2
    );
    shader.clstep("init s.wgsl --kernel scale").expect_status(0);
    shader.clstep("run . --arg start=0").expect_status(0);
    for (wrong, message) in [("nothing", "no definition in scope"), ("x[0] + start", "")] {
        shader
            .0
            .write("s.wgsl", WGSL.replace("= 0;", &format!("= {wrong};")));
        shader
            .clstep("build s.wgsl")
            .expect_refusal(&[message, " s.wgsl:14:"]);
    }
}

#[test]
#[ignore = "needs glslang"]
fn hlsl_keeps_its_kinds_of_register_apart() {
    let shader = Shader::new("");
    shader.0.write("s.hlsl", HLSL);
    let run = |to| {
        shader.clstep(&format!(
            "run s.hlsl --groups 1 --arg from=range:4 --arg factor=3 {to}"
        ))
    };
    assert_eq!(
        run("--arg to=zeros:4 --print to").clean_stdout(),
        "to = [0, 3, 6, 9]\n"
    );
    expect_finding(run("--arg to=zeros:3"), " s.hlsl:7:");
    shader.0.write("s.hlsl", HLSL.replace("factor *", "lost *"));
    run("--arg to=zeros:4").expect_refusal(&["lost", " s.hlsl:7:"]);
}

#[test]
fn a_compiler_that_is_missing_or_fails_is_named() {
    let shader = Shader::new("");
    let build = |file: &str| {
        shader.0.write(file, "");
        finish(
            shader
                .0
                .command(&["build", file])
                .env("PATH", shader.0.path("bin")),
        )
    };
    build("s.comp").expect_refusal(&["glslangValidator", "apt install glslang-tools"]);
    build("s.hlsl").expect_refusal(&["dxc"]);
    build("s.slang").expect_refusal(&["slangc"]);
    build("s.frag").expect_refusal(&["no compute shader"]);
    build("s.spv").expect_refusal(&["s.spv"]);

    shader
        .0
        .write("bin/slangc", "#!/bin/sh\necho 'no licence' >&2; exit 1");
    std::fs::set_permissions(
        shader.0.path("bin/slangc"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    build("s.slang").expect_refusal(&["slangc cannot compile s.slang: no licence"]);
}
