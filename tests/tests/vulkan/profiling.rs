//! `clstep profile` and `--coverage` for a whole program.

use clstep_tests::finish;

use crate::support::{ADD, asking_subgroup_size, assert_has, on_lavapipe, run, with_shaders};

const TILE: &str = "
layout(local_size_x = 32, local_size_y = 32) in;
struct Pair { uint first, second; };
layout(binding = 0) buffer A { Pair a[]; };
layout(binding = 1) buffer B { uint b[]; };
shared uint t[32][32];
void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    t[y][x] = a[32 * y + x].first;
    barrier();
    b[32 * y + x] = t[x][y];
    if (x >= 16)
        x++;
    if (x > 100)
        x--;
}";

/// The pipeline of `add` is made, but never runs.
const SCRIPT: &str = "buffer a 2048; buffer b 1024; bind; storage a; storage b; shader add.spv; dispatch 0; \
    shader tile.spv; dispatch 1; barrier; dispatch 1; submit; wait";

#[test]
#[ignore = "needs lavapipe and glslang"]
fn a_warp_has_32_invocations_whatever_the_drivers_subgroups_have() {
    let scratch = with_shaders(&[("add", ADD), ("tile", TILE)]);
    let text = run(&scratch, "profile", SCRIPT).clean_stdout();
    for part in [
        "tile.comp:11: bank-conflict, factor 32:",
        "pad `t` to [32][33]",
        "tile.comp:9: uncoalesced, factor 2:",
        "split `a` into one array for each member",
        "tile.comp:12: divergence, factor 2:",
    ] {
        assert_has(&text, part);
    }
    let narrow = run(&scratch, "profile --sub-group-size 16", SCRIPT).clean_stdout();
    assert_has(&narrow, "bank-conflict, factor 16:");
    assert!(!narrow.contains("divergence"), "{narrow}");
}

#[test]
#[ignore = "needs lavapipe, glslang and gdb"]
fn every_command_covers_each_dispatch_once() {
    let scratch = with_shaders(&[("add", ADD), ("tile", TILE)]);
    for command in [
        "exec",
        "profile",
        "compare",
        "why b[3]",
        "debug --batch --ex=next --ex=continue",
    ] {
        run(&scratch, &format!("{command} --coverage info"), SCRIPT).expect_status(0);
        let coverage = scratch.read("info");
        for part in [
            "add.comp\nFN:5,main\nFNDA:0,main\n",
            "DA:12,2048\nDA:13,1024\nDA:14,2048\nDA:15,0\n",
        ] {
            assert_has(&coverage, part);
        }
    }
}

#[test]
#[ignore = "needs lavapipe and glslang"]
fn like_takes_the_width_of_a_vulkan_device() {
    let (scratch, script) = asking_subgroup_size();
    let in_program = run(&scratch, "profile --like llvmpipe", script).clean_stdout();
    let width = in_program.split_whitespace().nth(2).unwrap();
    assert!(
        in_program.ends_with(&format!(" {width}  size\n")),
        "{in_program}"
    );
    let mut alone = scratch.command(&[
        "profile",
        "size.spv",
        "--groups=1",
        "--arg=size=zeros:1",
        "--like=llvmpipe",
    ]);
    assert_has(
        &finish(on_lavapipe(&mut alone)).clean_stdout(),
        &format!(" {width}  main\n"),
    );
}
