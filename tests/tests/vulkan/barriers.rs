//! Missing pipeline barriers, each with twins that are in order.

use clstep_tests::Scratch;

use crate::support::{assert_has, run, with_shaders};

/// Moves four words within one buffer.
const SHIFT: &str = "
layout(local_size_x = 4) in;
layout(binding = 0) buffer Ring { uint ring[]; };
layout(push_constant) uniform Ends { uint from, to; };
void main() {
    uint word = ring[from + gl_LocalInvocationIndex];
    ring[to + gl_LocalInvocationIndex] = word;
}";
const RING: &str = "buffer src 16 iota; shader shift.spv; bind; storage src; push 0 4; dispatch 1";

/// Stages and kinds of access, as the host's `order` takes them.
const WRITES: &str = "0x800 0x40";
const READS: &str = "0x800 0x20";
const COMPUTE: &str = "0x800 0";

#[track_caller]
fn assert_race(scratch: &Scratch, script: &str, parts: &[&str]) {
    let found = run(scratch, "exec", &format!("{script}; submit; wait")).expect_status(1);
    assert_eq!(
        found.stderr.matches("error[data-race]").count(),
        1,
        "{}",
        found.stderr
    );
    parts
        .iter()
        .for_each(|part| assert_has(&found.stderr, part));
}

#[track_caller]
fn assert_silent(scratch: &Scratch, script: &str) {
    let found = run(scratch, "exec", &format!("{script}; submit; wait"));
    assert_eq!((found.status, &*found.stderr), (Some(0), ""), "{script}");
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn a_race_names_both_dispatches_their_lines_and_the_bytes() {
    let scratch = with_shaders(&[("shift", SHIFT)]);
    let script = format!("{RING}; push 6 12; dispatch 1; submit; wait");
    for command in ["exec", "compare", "exec --launch 1", "exec --launch 2"] {
        let found = run(&scratch, &format!("{command} --report found"), &script).expect_status(1);
        assert_has(
            &found.stderr,
            "debug: clstep debug --item 0 --at shift.comp:6 --launch 2 --",
        );
        let mut report = scratch.report("found");
        report.retain(|line| line["type"] == "finding");
        let [race] = &report[..] else {
            panic!("{report:?}")
        };
        assert_eq!(
            race["message"],
            "race on `ring[6]`: launch 2 of `shift` reads 8 bytes at offset 24 of `ring`, which launch 1 of `shift` \
             writes, and no pipeline barrier orders the two"
        );
        assert_eq!(
            [&race["launch"], &race["line"], &race["related"][0]["line"]],
            [2, 6, 7]
        );
    }
    run(&scratch, "exec --checks default,no-data-race", &script).expect_status(0);
    run(&scratch, "exec --gen-suppressions known.toml", &script).expect_status(1);
    run(&scratch, "exec --suppressions known.toml", &script).expect_status(0);
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn a_read_needs_the_write_in_one_scope_and_itself_in_the_other() {
    let scratch = with_shaders(&[("shift", SHIFT)]);
    let script = |between: &str| format!("{RING}; {between}; push 4 8; dispatch 1");
    let ordered = [
        "barrier",
        "barrier2",
        "event",
        &format!("order {WRITES} {READS}"),
        &format!("order {WRITES} {READS} src 4 4"),
        "submit; wait fence",
        "submit; wait poll",
        "submit signal 1; wait semaphore 1",
        "submit signal 1; begin; submit 2 wait 1",
    ];
    ordered
        .iter()
        .for_each(|between| assert_silent(&scratch, &script(between)));
    assert_race(&scratch, &script("submit"), &["no pipeline barrier"]);
    assert_race(
        &scratch,
        &script(&format!("order {COMPUTE} {READS}")),
        &["the write in its source scope"],
    );
    assert_race(
        &scratch,
        &script(&format!("order {WRITES} {COMPUTE}")),
        &["the read in its destination scope"],
    );
    assert_race(
        &scratch,
        &script(&format!("order {WRITES} {READS} src 4 3")),
        &["reads 4 bytes at offset 28"],
    );
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn dispatches_may_share_a_buffer_but_not_its_bytes() {
    let scratch = with_shaders(&[("shift", SHIFT)]);
    assert_silent(
        &scratch,
        &format!("{RING}; push 0 8; dispatch 1; push 0 12; dispatch 1"),
    );
    let overwrite = "push 8 0; dispatch 1";
    assert_race(
        &scratch,
        &format!("{RING}; {overwrite}"),
        &["writes 16 bytes at offset 0", "`shift` reads,"],
    );
    assert_silent(
        &scratch,
        &format!("{RING}; order {COMPUTE} {COMPUTE}; {overwrite}"),
    );
    assert_race(
        &scratch,
        &format!("{RING}; push 8 4; dispatch 1"),
        &["writes 16 bytes at offset 16"],
    );
    let same_values = format!("{RING}; dispatch 1");
    assert_silent(&scratch, &same_values);
    run(
        &scratch,
        "exec --uniform-writes",
        &format!("{same_values}; submit; wait"),
    )
    .expect_status(1);
    let alias = "alias tail src 4 12; bind; storage tail; push 0 8; dispatch 1";
    assert_race(
        &scratch,
        &format!("{RING}; {alias}"),
        &["reads 16 bytes at offset 0"],
    );
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn dispatches_that_differ_only_in_their_indices_reach_other_bytes() {
    let scatter = "
        layout(local_size_x = 2) in;
        layout(binding = 0) buffer Target { uint target[]; };
        layout(binding = 1) buffer Order { uint order[]; };
        layout(binding = 2) buffer Value { uint value; };
        shared uint places[2];
        void main() {
            places[gl_LocalInvocationIndex] = order[gl_LocalInvocationIndex];
            barrier();
            target[places[1 - gl_LocalInvocationIndex]] = value;
        }";
    let scratch = with_shaders(&[("scatter", scatter)]);
    let script = |places: &str| {
        format!(
            "buffer a 4; buffer b 2 0 1; buffer c 2 {places}; buffer d 1 5; buffer e 1 6; shader scatter.spv
             bind; storage a; storage b; storage d; dispatch 1
             bind; storage a; storage c; storage e; dispatch 1"
        )
    };
    assert_silent(&scratch, &script("2 3"));
    assert_race(&scratch, &script("2 1"), &["writes 4 bytes at offset 4"]);
    assert_race(&scratch, &script("0 1"), &["writes 8 bytes at offset 0"]);
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn transfers_and_indirect_counts_need_barriers_too() {
    let scratch = with_shaders(&[("shift", SHIFT)]);
    let copy = |between| format!("buffer out 16; {RING}; {between}; copy src out");
    assert_race(
        &scratch,
        &copy(format!("order {WRITES} {READS}")),
        &["vkCmdCopyBuffer reads 16 bytes", "shift.comp:7"],
    );
    assert_silent(&scratch, &copy(format!("order {WRITES} 0x1000 0x800")));
    let fill = |between| {
        format!(
            "buffer a 8; fill a 3; {between}; shader shift.spv; bind; storage a; push 0 4; dispatch 1"
        )
    };
    assert_race(
        &scratch,
        &fill(String::new()),
        &["which vkCmdFillBuffer writes"],
    );
    assert_silent(&scratch, &fill(format!("order 0x1000 0x1000 {READS}")));
    let indirect = |to| {
        format!(
            "buffer counts 8 1; buffer b 8; shader shift.spv; bind; storage counts; push 4 0; dispatch 1
             order {WRITES} {to}; bind; storage b; indirect counts"
        )
    };
    assert_race(
        &scratch,
        &indirect(READS),
        &[
            "takes its group counts from 12 bytes",
            "VK_ACCESS_INDIRECT_COMMAND_READ_BIT",
        ],
    );
    assert_silent(&scratch, &indirect("0x2 0x1"));
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn images_addresses_and_atomics_follow_the_same_rules() {
    let paint = "
        layout(binding = 0, rgba8) uniform image2D canvas;
        layout(push_constant) uniform Ends { int from, to; };
        void main() { imageStore(canvas, ivec2(to, 1), imageLoad(canvas, ivec2(from, 1))); }";
    let point = "
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Words { uint at[]; };
        layout(push_constant) uniform Ends { Words words; uint from, to; };
        void main() { words.at[to] = words.at[from]; }";
    let count = "
        layout(binding = 0) buffer Total { uint total; };
        void main() { atomicAdd(total, 1); }";
    let scratch = with_shaders(&[("paint", paint), ("point", point), ("count", count)]);
    let uses = [
        "image a 4 4; shader paint.spv; bind; storage-image a; push 0 1; dispatch 1; push",
        "buffer a 4 iota; shader point.spv; bind; push &a 0 1; dispatch 1; push &a",
    ];
    for first in uses {
        assert_race(
            &scratch,
            &format!("{first} 1 2; dispatch 1"),
            &["launch 2", "reads 4 bytes"],
        );
        assert_silent(&scratch, &format!("{first} 1 2; barrier; dispatch 1"));
        assert_silent(&scratch, &format!("{first} 2 3; dispatch 1"));
    }
    assert_silent(
        &scratch,
        "buffer a 1; shader count.spv; bind; storage a; dispatch 2; dispatch 3",
    );
    let filled = |access| {
        format!(
            "buffer a 1; fill a 0; order 0x1000 0x1000 0x800 {access}
             shader count.spv; bind; storage a; dispatch 2"
        )
    };
    assert_race(&scratch, &filled("0x40"), &["the read in its destination"]);
    assert_silent(&scratch, &filled("0x60"));
}
