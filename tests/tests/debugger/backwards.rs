//! Reverse execution within a launch.

use crate::support::{Debugger::Gdb, Debugger::Lldb};

#[test]
#[ignore = "needs gdb and lldb"]
fn steps_go_back_through_calls_and_barriers() {
    let commands = "
        tbreak 14
        continue
        reverse-next
        p value
        reverse-next
        reverse-step
        reverse-step
        reverse-step
        p ring[1]
        reverse-finish
        reverse-next
        reverse-next
        p ring[0]";
    let expected = "
        13...value *= 10
        = 101
        12...printf
        neighbour...rotate.cl:4
        3...return ring
        2...barrier
        = 0
        rotate.cl:11
        10...ring[place] = in[i]
        = 0";
    Gdb.batch("rotate.toml", commands).shows(expected);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn lldb_goes_back_by_the_same_commands() {
    let commands = "
        b rotate.cl:13
        continue
        reverse-next
        reverse-step
        reverse-finish
        p ring[1]
        reverse-finish
        p get_global_id(0)";
    let expected = "
        -> 13
        -> 12
        neighbour...rotate.cl:4
        -> 11
        = 0
        start of the history
        -> 8
        = 0";
    Lldb.batch("rotate.toml", commands).shows(expected);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn reverse_next_goes_over_a_call_with_a_barrier() {
    let commands = "tbreak 12\ncontinue\nreverse-next\np ring[2]\np i\nnext\np value";
    Gdb.batch("rotate.toml --item 1", commands)
        .shows("12...printf\n11...int value\n= 0\n= 1\n12...printf\n= 102");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn reverse_continue_goes_to_earlier_groups_and_to_the_start() {
    let commands = "
        break 13 if i % 4 == 2
        reverse-continue
        p i
        p out[8]
        reverse-continue
        p i
        reverse-continue
        p out[0]
        delete
        continue";
    let transcript = Gdb.batch("rotate.toml --item 9 --print out", commands);
    transcript.shows(
        "= 6\n= 0\n= 2\nNo more reverse-execution history || Reached end of recorded history\n= 0",
    );
    transcript
        .shows("out = [1010, 1020, 1030, 1000, 1050,")
        .has(12, " has 1")
        .ends_with_status(0);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_watchpoint_finds_the_last_write_backwards() {
    let commands = "watch out[5]\nreverse-continue\np i\np out[5]\ncontinue\np out[5]";
    let expected = "Old value = 1060\nNew value = 0\nrotate.cl:14\n= 5\n= 0\n= 1060";
    Gdb.batch("rotate.toml --item 11", commands).shows(expected);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_replay_keeps_what_the_user_has_changed() {
    let commands = "
        tbreak 13
        continue
        set var value = 7
        set var in[8] = 5
        next
        reverse-next
        reverse-next
        p value
        cl item 9
        p out[0]
        cl item 0
        p in[8]
        continue";
    let transcript = Gdb.batch("rotate.toml --print out", commands);
    transcript
        .shows("= 101\n= 70\n= 108\nout = [70, 1020,...1110, 50]")
        .has(1, "item 0 has")
        .has(1, "item 7 has");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_change_in_the_past_opens_a_new_future() {
    let commands = "cl item 9\ncl item 4\nset var in[5] = 1\ncontinue";
    let transcript = Gdb.batch("rotate.toml --print out", commands);
    let expected = "
        item 4 has 105
        is rewound to its start
        item 4 has 1
        out = [1010, 1020, 1030, 1000, 10, 1060,";
    transcript
        .has(1, "item 5 has")
        .has(1, "item 7 has")
        .has(1, "item 11 has")
        .shows(expected)
        .ends_with_status(0);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn the_end_of_a_long_launch_can_be_rewound_in_bounded_memory() {
    let launch = "large.cl --kernel count --global 1 --arg out=zeros:5 --arg turns=200000";
    // The debugger's parent is clstep.
    let peak = "python import os; \
        print(open(f'/proc/{os.getppid()}/status').read().split('VmHWM:')[1].split()[0], 'kB')";
    let commands = format!(
        "next\n{peak}\ntbreak 28\ncontinue\nreverse-next\nreverse-next\np turn\n\
         break 25 if turn == 1000\nreverse-continue\np sum\np out[3]\n{peak}"
    );
    let transcript = Gdb.batch(launch, &commands);
    transcript.shows("= 199999\n= 499500\n= 499500");
    let peaks: Vec<u64> = transcript
        .text
        .lines()
        .filter_map(|line| line.strip_suffix(" kB")?.parse().ok())
        .collect();
    assert!(peaks[1] < peaks[0] + 4_000, "{peaks:?}");
}
