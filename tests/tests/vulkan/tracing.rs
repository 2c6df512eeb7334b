//! `clstep trace` of a Vulkan program.

use clstep_tests::finish;

use crate::support::{ADD, assert_has, command, native, run, validated, with_shaders};

const TWO_LAUNCHES: &str = "buffer a 8 iota; buffer b 8 100; shader add.spv; storage a; storage b
    push 7; dispatch 2; barrier; name shader again; dispatch 1; submit; wait; print b";

#[test]
fn the_log_has_calls_launches_and_leaks() {
    let scratch = with_shaders(&[("add", ADD)]);
    let mut traced = command(
        &scratch,
        "trace --output log --chrome chrome.json",
        TWO_LAUNCHES,
    );
    let printed = finish(validated(&mut traced)).clean_stdout();
    assert_eq!(
        printed,
        finish(&mut native(&scratch, TWO_LAUNCHES)).clean_stdout()
    );
    let log = scratch.read("log");
    for part in [
        "vkBindBufferMemory(device=device1, buffer=buffer2, memory=memory1, offset=256) = VK_SUCCESS\n",
        "buffer_info=[{buffer=buffer1, offset=0, range=MAX}]",
        "offset=0, byte_count=4, values=[0x7])\n",
        "vkCmdDispatch(commands=commands1, x=2, y=1, z=1)\n",
        "fence=fence1) = VK_SUCCESS; launches 1-2\n",
        "\n  launch 1, add, ran for ",
        "\n  launch 2, again, ran for ",
        " again, 1 launch\n",
        "buffer1, buffer2, command_pool1",
    ] {
        assert_has(&log, part);
    }
    assert_has(&scratch.read("chrome.json"), "Vulkan queue 1");
}

#[test]
fn a_program_that_cleans_up_leaks_nothing() {
    let scratch = with_shaders(&[("add", ADD)]);
    let script = format!("{TWO_LAUNCHES}; close");
    let log = run(&scratch, "trace --launch 2", &script)
        .expect_status(0)
        .stderr;
    assert_has(&log, "leaked objects: none");
    assert_has(&log, "  launch 2, again");
    assert!(!log.contains("  launch 1"), "{log}");
}
