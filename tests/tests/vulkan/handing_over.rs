//! Whatever way a program takes to a dispatch, the layer hands over what the device had and made.
//!
//! The emulator must then agree with the device. Khronos' validation layer lies beneath ours.

use clstep_tests::{Scratch, finish};

use crate::support::{ADD, command, native, validated, with_shaders};

const BUFFERS: &str = "buffer a 8 iota; buffer b 8 100; shader add.spv";
const BOUND: &str = "buffer a 8 iota; buffer b 8 100; shader add.spv; storage a; storage b";

/// Checks that the program is unharmed and that all its launches are identical. Gives its output.
#[track_caller]
fn agrees(scratch: &Scratch, script: &str, launches: usize) -> String {
    let script = format!("{script}; close");
    let alone = finish(validated(&mut native(scratch, &script))).clean_stdout();
    assert!(!alone.contains("Validation"), "{alone}");
    let mut compared = command(scratch, "compare --report report", &script);
    let compared = finish(validated(&mut compared)).expect_status(0);
    assert_eq!(compared.stdout, alone);
    let report = scratch.report("report");
    let verdicts = Vec::from_iter(
        report
            .iter()
            .map(|line| (line["launch"].as_u64(), line["verdict"].as_str())),
    );
    let expected =
        Vec::from_iter((1..=launches as u64).map(|number| (Some(number), Some("identical"))));
    assert_eq!(verdicts, expected, "{}", compared.stderr);
    alone
}

#[test]
fn the_validation_layer_beneath_does_complain() {
    let scratch = Scratch::default();
    let mut traced = command(
        &scratch,
        "trace",
        "buffer a 4; fill a 1; fill a 2; submit; wait",
    );
    let printed = finish(validated(&mut traced)).stdout;
    assert!(printed.contains("WRITE-AFTER-WRITE"), "{printed}");
}

#[test]
fn descriptors_arrive_by_any_route() {
    let scratch = with_shaders(&[("add", ADD)]);
    let routes = [
        "write",
        "spill",
        "copy",
        "template",
        "push",
        "push-template",
    ];
    let dispatches = routes
        .map(|route| format!("by {route}; dispatch 2; barrier;"))
        .concat();
    let printed = agrees(
        &scratch,
        &format!("{BOUND}; {dispatches} submit; wait; print b"),
        6,
    );
    assert_eq!(printed, "b = 106 112 118 124 130 136 142 148\n");
}

#[test]
fn bindings_have_offsets_and_may_overlap() {
    let script = "buffer all 64 iota; alias part all 16 16; shader add.spv
        dynamic all 8 8; dynamic all 32 8; dispatch 2; barrier
        bind; storage all; storage all 48 8; dispatch 2; barrier2
        bind; storage all 0 20; storage part; dispatch 1; event
        bind; storage all 16; storage part; dispatch 4; submit; wait fence; print all";
    agrees(&with_shaders(&[("add", ADD)]), script, 4);
}

#[test]
fn transfers_between_dispatches_are_seen() {
    let script = format!(
        "{BOUND}; buffer src 8 7; alias again a 0 4; dispatch 2; barrier; fill again 40; barrier
        dispatch 2; barrier; copy src b; barrier; dispatch 2; submit; wait device; print b"
    );
    let printed = agrees(&with_shaders(&[("add", ADD)]), &script, 3);
    assert_eq!(printed, "b = 48 48 48 48 12 13 14 15\n");
}

#[test]
fn constants_come_from_all_their_sources() {
    let source = "
layout(local_size_x_id = 1) in;
layout(constant_id = 7) const uint K = 1;
layout(binding = 0) buffer Out { uint o[]; };
layout(binding = 1) uniform U { uvec4 u; };
layout(binding = 2) uniform Inline { uvec2 block; };
layout(push_constant) uniform P { uint first; uint second; };
void main() { o[gl_GlobalInvocationID.x] += K + u.z + block.y + first * second; }
";
    let script = "buffer o 4; buffer u 4 iota; shader s.spv inline; spec 1 3; spec 7 1000
        storage o; uniform u; block 0 50; push 10 20; dispatch 1; barrier
        by template; push 0 0; dispatch 1; barrier; by copy; dispatch 1; submit; wait poll; print o";
    assert_eq!(
        agrees(&with_shaders(&[("s", source)]), script, 3),
        "o = 3356 3356 3356 0\n"
    );
}

#[test]
fn counts_come_from_a_base_a_buffer_or_a_condition() {
    let script = format!(
        "{BOUND}; buffer counts 3 2 1; base 1 0 0 1 1 1; barrier; dispatch 0
        indirect counts; barrier; if counts; dispatch 1; endif; submit; wait; print b"
    );
    let scratch = with_shaders(&[("add", ADD)]);
    assert_eq!(
        agrees(&scratch, &script, 3),
        "b = 102 104 106 108 110 112 114 116\n"
    );
    let script = format!(
        "{BOUND}; buffer none 3 0; indirect none; if none; dispatch 2; endif; submit; wait; print b"
    );
    assert_eq!(
        agrees(&scratch, &script, 2),
        "b = 100 100 100 100 100 100 100 100\n"
    );
}

#[test]
fn images_are_copied_in_their_layouts() {
    let source = "
layout(local_size_x = 2, local_size_y = 2) in;
layout(binding = 0) uniform sampler2DArray layers;
layout(binding = 1, rgba8) uniform image2D pictures[2];
layout(binding = 2, r32ui) uniform uimageBuffer texels;
void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec4 color = texelFetch(layers, ivec3(at, 1), 1);
    imageStore(pictures[1], at, vec4(color.xy, imageLoad(pictures[0], at).zw));
    uint bits = packUnorm4x8(color) ^ packUnorm4x8(imageLoad(pictures[0], at));
    imageStore(texels, at.y * 2 + at.x, uvec4(bits));
}
";
    let script = "image many 4 4 2 3; image from 2 2; image to 2 2; buffer t 4; shader s.spv
        sampled many; storage-image from; element; storage-image to; texels t; dispatch 1; barrier
        pass from
        bind; sampled many 1 2; storage-image from; element; storage-image to; texels t; dispatch 1
        submit; wait; print t";
    agrees(&with_shaders(&[("s", source)]), script, 2);
}

const THROUGH_POINTERS: &str = "
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 4) in;
layout(buffer_reference) buffer Data { uint at[]; };
layout(buffer_reference) buffer Table { Data data; };
layout(push_constant) uniform P { Table table; };
void main() { table.data.at[gl_GlobalInvocationID.x] += 5; }
";

#[test]
fn a_buffer_with_an_address_may_be_destroyed_if_no_shader_uses_it() {
    let script =
        "buffer data 4 iota; buffer idle 4; buffer table 2 &data; shader s.spv; push &table
        dispatch 1; destroy idle; submit; wait; print data";
    let printed = agrees(&with_shaders(&[("s", THROUGH_POINTERS)]), script, 1);
    assert_eq!(printed, "data = 5 6 7 8\n");
}

#[test]
fn a_command_buffer_runs_many_times() {
    let script = format!(
        "{BOUND}; begin simultaneous; dispatch 2; barrier; dispatch 1; barrier
        submit; wait; submit; submit; submit twice; submit 2 twice signal 1; wait semaphore 1; print b"
    );
    let printed = agrees(&with_shaders(&[("add", ADD)]), &script, 14);
    assert_eq!(printed, "b = 114 128 142 156 135 142 149 156\n");
}

#[test]
fn secondaries_run_in_their_primary() {
    let script = format!(
        "{BOUND}; dispatch 2; barrier; secondary; dispatch 1; barrier; end; execute; dispatch 2; barrier
        secondary simultaneous; dispatch 1; barrier; dispatch 2; barrier; end; execute; execute
        submit; wait; submit; wait; print b"
    );
    agrees(&with_shaders(&[("add", ADD)]), &script, 14);
}

#[test]
fn a_submit_may_wait_for_a_later_signal() {
    let script = format!(
        "{BOUND}; dispatch 2; barrier; submit wait 1 signal 2; say submitted
        dispatch 1; submit 2 wait 2; signal 1; wait; print b"
    );
    agrees(&with_shaders(&[("add", ADD)]), &script, 2);
}

#[test]
fn launches_are_numbered_across_instances() {
    let once = format!("{BUFFERS}; bind; storage a; storage b; dispatch 2; submit; wait; print b");
    agrees(
        &with_shaders(&[("add", ADD)]),
        &format!("{once}; close; {once}"),
        2,
    );
}
