//! Images, samplers and texel buffers as arguments.

use crate::Shader;

#[test]
#[ignore = "needs glslang"]
fn a_picture_goes_through_a_shader() {
    let shader = Shader::new(
        "layout(binding = 0, rgba8) uniform readonly image2D from;
        layout(binding = 1, rgba8) uniform writeonly image2D to;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID);
            imageStore(to, at, imageLoad(from, at).bgra);
        }",
    );
    let to = "--global 2,1 --arg to={image=[2,1]}";
    shader.prints(
        &format!("{to} --arg from={{image=[2,1],data='range:2'}} --save to=to.png"),
        "",
    );
    shader.prints(
        &format!("{to} --arg from=@to.png --print to"),
        "to = [0, 1, 2, 3, 4, 5, 6, 7]",
    );
    let same =
        "--arg from={image=[2,1],format='rgba:unorm_int8',data='range:2'} --arg to={alias='from'}";
    shader.prints(
        &format!("--global 1 {same} --print from"),
        "from = [2, 1, 0, 3, 4, 5, 6, 7]",
    );
    let other = shader.run(&format!("{to} --arg from={{image=[2,1],format='r32f'}}"));
    other.expect_refusal(&["declares the format r8g8b8a8_unorm, and not r32_sfloat"]);
    shader.clstep("init s.comp").expect_status(0);
    shader.clstep("run .").expect_status(0);
}

#[test]
#[ignore = "needs glslang"]
fn samplers_levels_and_texel_buffers() {
    let shader = Shader::new(
        "layout(binding = 0) uniform sampler2D ramp;
        layout(binding = 1) uniform usamplerBuffer table;
        layout(binding = 2) buffer Out { float x[]; };
        void main() {
            x[0] = textureLod(ramp, vec2(1.125, 0.5), 0).r;
            x[1] = textureLod(ramp, vec2(0.25, 0.5), 0.5).a;
            x[2] = texelFetch(table, 1).g;
        }",
    );
    let run = |ramp: &str, expected: &str| {
        let ramp = format!("{{image=[2,1],format='r32f',levels=2,data=[4,8,16]{ramp}}}");
        let flags = format!("--groups 1 --arg ramp={ramp} --arg table=range:2 --arg x=zeros:3");
        shader.prints(&format!("{flags} --print x"), &format!("x = [{expected}]"));
    };
    run("", "8, 1, 5");
    run(
        ",swizzle='rrrr',sampler='linear,repeat,mipmap=linear'",
        "5, 10, 5",
    );
    run(",sampler='clamp-to-border,border=opaque-white'", "1, 1, 5");
}
