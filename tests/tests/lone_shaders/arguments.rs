//! Bindings, members and constants, by each of their names.

use std::process::Command;

use clstep_tests::finish;

use crate::Shader;

const SAXPY: &str = "layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer In { float x[]; };
layout(set = 1, binding = 2) buffer Out { float data[]; } y;
layout(binding = 1) buffer Spare { float spare[]; };
layout(push_constant) uniform Push { uint n; float a; } push_;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < push_.n) y.data[i] += push_.a * x[i];
}";

#[test]
#[ignore = "needs glslang"]
fn an_input_has_many_names() {
    let shader = Shader::new(SAXPY);
    for inputs in [
        "--arg x=range:3 --arg y=1,1,1 --arg n=3 --arg a=2",
        "--arg In=range:3 --arg Out=1,1,1 --arg push_.n=3 --arg Push.a=2 --arg spare=zeros:1",
        "--arg 0=range:3 --arg 1.2=1,1,1 --arg push={n=3,a=2}",
        "--arg In.x=range:3 --arg y.data=1,1,1 --arg push=bytes:0100000000000040ffff --arg n=3",
    ] {
        shader.prints(
            &format!("--global 3 {inputs} --print data"),
            "data = [1, 3, 5]",
        );
    }
    let run = |flags| {
        shader.run(&format!(
            "--groups 1 --arg x=range:3 --arg y=zeros:3 {flags}"
        ))
    };
    run("--arg n=3").expect_refusal(&[
        "no value for 'a'",
        "--arg a=1.0",
        "{ uint n; float a; } push_",
    ]);
    run("--arg m=3").expect_refusal(&["no binding or member 'm'", "readonly buffer float x[]"]);
    run("--arg push={n=3,b=2}").expect_refusal(&["no member 'b', but n, a"]);
    run("--arg n=-1 --arg a=2").expect_refusal(&["member 'n'", "outside the range"]);
    let overrun = run("--arg n=4 --arg a=2").expect_status(1).stderr;
    assert!(
        overrun.contains("s.comp:9") && overrun.contains("--groups 1"),
        "{overrun}"
    );
}

#[test]
#[ignore = "needs glslang"]
fn a_module_with_no_names_takes_numbers() {
    let shader = Shader::new(SAXPY);
    let mut compiler = Command::new("glslangValidator");
    compiler.current_dir(shader.0.path(""));
    finish(compiler.args(["-V", "-g0", "s.comp", "-o", "s.spv"])).expect_status(0);
    let flags = "--groups 1 --arg 0=range:2 --arg 1.2=1,1 --arg push=2,3 --print 1.2";
    assert_eq!(
        shader.clstep(&format!("run s.spv {flags}")).clean_stdout(),
        "1.2 = [1, 4]\n"
    );
    shader.clstep("init s.spv").expect_status(0);
    shader.clstep("run .").expect_status(0);
}

#[test]
#[ignore = "needs glslang"]
fn members_are_laid_out_as_the_shader_says() {
    let shader = Shader::new(
        "struct Light { vec3 colour; float power; };
        layout(binding = 0) uniform Scene {
            bool is_on; Light light; float weights[3]; mat3 turn; layout(row_major) mat2 flip;
        };
        layout(binding = 1, std140) buffer Out { float out_[]; };
        layout(binding = 2) uniform One { int only; };
        void main() {
            float all[] = { float(is_on), light.colour.z, light.power, weights[2], turn[1][2], flip[0][1], only };
            for (int i = 0; i < out_.length(); i++) out_[i] = all[i];
        }",
    );
    let flags = "--groups 1 --arg is_on=true --arg light.colour=1,2,3 --arg light.power=4 \
        --arg weights=range:3:5 --arg turn=[[1,2,3],[4,5,6],[7,8,9]] --arg flip=1,2,3,4 --arg only=-8 \
        --arg out_=zeros:7";
    shader.prints(
        &format!("{flags} --print out_"),
        "out_ = [1, 3, 4, 7, 6, 3, -8]",
    );
    shader.prints(&format!("{flags} --print weights"), "weights = [5, 6, 7]");
    let short = shader.run(&format!("{flags} --arg weights=1,2"));
    short.expect_refusal(&["it has 3 elements, but its value has 2"]);
}

#[test]
#[ignore = "needs glslang and numpy"]
fn a_block_may_end_in_an_array() {
    let shader = Shader::new(
        "layout(local_size_x = 2) in;
        layout(binding = 0) buffer List { uint count; vec2 items[]; } list;
        layout(binding = 1) uniform Other { uint count; } other;
        void main() { list.items[atomicAdd(list.count, 1)] += float(other.count); }",
    );
    let flags = "--groups 1 --arg other=7";
    let whole = "list.count = [2]\nlist.items = [7, 7, 7, 7]";
    shader.prints(&format!("{flags} --arg list=zeros:2 --print list"), whole);
    let by_members = format!("{flags} --arg list.count=0 --arg items=range:2");
    let results = "--expect list.count=2 --save items=items.npy --view list.items.y=y.png --view list=all.png";
    shader.prints(
        &format!("{by_members} {results} --print items"),
        "items = [7, 8, 9, 10]",
    );
    let saved = shader
        .0
        .python("import numpy; print(numpy.load('items.npy').tolist())");
    assert_eq!(saved, "[[7.0, 8.0], [9.0, 10.0]]\n");
    assert!(shader.0.path("y.png").exists());

    let ambiguous = shader.run("--groups 1 --arg count=0");
    ambiguous.expect_refusal(&["'count' could be list.count or other.count"]);
    shader
        .run(&format!("{flags} --arg list=range:2"))
        .expect_refusal(&["each member"]);
    let unwritten = shader.run(&format!("{flags} --arg list=uninit:2 --arg items=zeros:2"));
    assert!(unwritten.expect_status(1).stderr.contains("uninitialized"));
}

#[test]
#[ignore = "needs glslang"]
fn sizes_and_constants() {
    let shader = Shader::new(
        "layout(local_size_x_id = 0) in;
        layout(constant_id = 3) const bool NEGATES = false;
        layout(constant_id = 4) const float STEP = 1;
        layout(binding = 0) buffer Out { float x[]; };
        void main() { x[gl_GlobalInvocationID.x] = (NEGATES ? -STEP : STEP) * (gl_WorkGroupID.x + 1); }",
    );
    for (flags, expected) in [
        ("--global 4", "1, 2, 3, 4"),
        ("--global 3 --local 2", "1, 1, 2, 2"),
        (
            "--groups 1 --spec 0=2 --offset 2 --spec STEP=0.5",
            "0, 0, 1, 1",
        ),
        ("--groups 4 --spec 3=true --arg STEP=2", "-2, -4, -6, -8"),
    ] {
        shader.prints(
            &format!("{flags} --arg x=zeros:4 --print x"),
            &format!("x = [{expected}]"),
        );
    }
    shader
        .run("--arg x=zeros:4")
        .expect_refusal(&["--global", "--groups"]);
    shader
        .run("--groups 1 --spec STOP=1")
        .expect_refusal(&["NEGATES (3), STEP (4)"]);
    shader
        .run("--groups 1 --local 2,2")
        .expect_refusal(&["fixes its local size"]);

    shader
        .clstep("init s.comp --global 2 --spec 4=3")
        .expect_status(0);
    assert_eq!(
        shader.clstep("run . --print x").clean_stdout(),
        "x = [3, 6]\n"
    );
    assert_eq!(
        shader
            .clstep("run . --groups 1 --arg STEP=5 --print x")
            .clean_stdout(),
        "x = [5, 0]\n"
    );
}

#[test]
#[ignore = "needs glslang"]
fn arrays_of_descriptors_and_shared_memory() {
    let shader = Shader::new(
        "#extension GL_EXT_nonuniform_qualifier : require
        layout(local_size_x = 2) in;
        layout(binding = 0) buffer Row { int cells[]; } rows[];
        void main() { uint i = gl_LocalInvocationIndex; rows[nonuniformEXT(i + 1)].cells[1 - i] = int(i + 1); }",
    );
    let apart = "--groups 1 --arg rows[0]=null --arg rows[1]=zeros:2 --arg Row[2].cells=zeros:2";
    shader.prints(
        &format!("{apart} --print rows[1],0.0[2]"),
        "rows[1] = [0, 1]\n0.0[2] = [2, 0]",
    );

    let launch = |offset: u32| {
        let file = format!(
            "source = 's.comp'\ngroups = [1]\n[memory]\npool = 'zeros:16'\n[args]\n'0.0' = 'null'\n\
             '0.0[1]' = {{ memory = 'pool', size = 8 }}\n'0.0[2]' = {{ memory = 'pool', offset = {offset} }}"
        );
        shader.0.write("launch.toml", file);
        shader.clstep("run . --print rows[2]")
    };
    assert_eq!(launch(0).clean_stdout(), "rows[2] = [2, 1, 0, 0]\n");
    assert!(launch(4).expect_status(1).stderr.contains("data-race"));
}

#[test]
#[ignore = "needs glslang"]
fn a_pointer_takes_a_buffer() {
    let shader = Shader::new(
        "#extension GL_EXT_buffer_reference : require
        layout(local_size_x = 2) in;
        layout(buffer_reference) buffer Floats { float at[]; };
        layout(push_constant) uniform Push { Floats from; Floats to; };
        void main() { to.at[gl_LocalInvocationIndex] = 2 * from.at[gl_LocalInvocationIndex]; }",
    );
    shader.prints(
        "--groups 1 --arg from=3,4 --arg to=zeros:2 --print to",
        "to = [6, 8]",
    );
    let overrun = shader.run("--groups 1 --arg from=[3] --arg to=zeros:2");
    assert!(overrun.expect_status(1).stderr.contains("out-of-bounds"));
    shader.clstep("init s.comp").expect_status(0);
    shader.clstep("run .").expect_status(0);
}
