//! Going from launch to launch, in a program that hands values on between them.

use std::os::unix::process::CommandExt;

use crate::support::{BOTH, Debugger, Debugger::Gdb, Running, Transcript, signal};

const RELAY: &str = "-- /usr/bin/python3 relay.py";
const FAULTY: &str = "-- /usr/bin/python3 faulty.py";

/// Whatever the user does, the program prints what it would without a debugger, once.
#[track_caller]
fn debug(debugger: Debugger, flags: &str, commands: &str) -> Transcript {
    let transcript = debugger.batch(&format!("{flags} {RELAY}"), commands);
    transcript
        .has(1, "seed 10, call 1")
        .has(1, "seed 20, call 2")
        .has(1, "sums: [1226, 1228, 230, 224], a[1]: 1112")
        .ends_with_status(0);
    transcript
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn cl_who_follows_copies_to_the_work_item_and_says_how_to_go_there() {
    for debugger in BOTH {
        let commands = "
            cl who cells[1]
            cl who cells[2]
            cl launch 2 [2,0,0] relay.cl:13
            p value
            cl who in[3]
            cl who out[7]
            cl launch 6
            cl who cells[0]";
        let expected = "
            cells[1] was last written by work-item [1,0,0] of group [1,0,0] in launch 3 of bump, at relay.cl:17
            part[get_global_id(0)] += 1000;
            It came here through the host's clEnqueueReadBuffer..., then the host's clEnqueueWriteBuffer
            cells[2] was last written by work-item [2,0,0] of group [1,0,0] in launch 2 of shift, at relay.cl:13
            through the host's clEnqueueCopyBuffer...clEnqueueReadBuffer...clEnqueueWriteBuffer
            `cl launch 2 [2,0,0] relay.cl:13` goes there.
            = 13
            in[3] was last written by work-item [3,0,0] of group [0,0,0] in launch 1 of seed, at relay.cl:5
            out[7] was never written
            cells[0] was last written by the host's clEnqueueFillBuffer";
        debug(debugger, "--launch 4", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn cl_launch_and_cl_end_go_anywhere_and_stop_for_nothing() {
    for debugger in BOTH {
        let commands = "
            b relay.cl:22
            cl launch 5 3
            cl item
            p calls
            cl launch 1
            cl item
            p calls
            cl end
            p cells[7]
            p calls
            cl launch
            cl launch 0
            cl launch 2 8
            cl launch last
            cl end
            cl item
            p sums[3]
            cl launch 7
            cl launch 3
            p part[1]";
        let expected = "
            Work-item [3,0,0]...launch 5 of seed
            = 2
            Work-item [0,0,0]...launch 1 of seed (a replay)
            = 0
            = 17
            = 1
            *      1  seed    8
            5  seed    8
            Work-item [3,0,0]...launch 6 of gather
            = 14
            = 112";
        debug(debugger, "--launch 2", commands)
            .shows(expected)
            .has(1, "Launch 1 of seed is at its end")
            .has(1, "launches count from 1")
            .has(1, "the launch has no work-item [8,0,0]")
            .has(1, "The program is about to exit. Its last launch was 6.")
            .has(1, "the program has ended after launch 6");
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn breakpoints_stop_in_other_launches_both_ways() {
    for debugger in BOTH {
        let commands = "
            cl break relay.cl:5 if i == 6
            cl break relay.cl:22 if i == 1
            reverse-continue
            p first
            reverse-continue
            cl item
            reverse-continue
            p first
            reverse-continue
            cl item
            continue
            p first + 1
            continue
            continue
            p first + 1
            continue
            cl item";
        let expected = "
            = 20
            Work-item [1,0,0]...launch 4 of gather
            = 10
            Work-item [0,0,0]...launch 1 of seed
            = 11
            = 21
            Work-item [1,0,0]...launch 6 of gather";
        debug(debugger, "--launch 6", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn gdb_passes_hits_at_a_first_statement_backwards() {
    let commands = "
        break seed
        ignore 1 2
        reverse-continue
        delete
        set $wanted = 2
        break gather if get_global_id(0) == $wanted
        reverse-continue
        reverse-next";
    let expected = "
        Work-item [5,0,0]...launch 5 of seed
        Work-item [2,0,0]...launch 4 of gather
        Work-item [1,0,0]...launch 3 of bump";
    debug(Gdb, "--launch 6", commands).shows(expected);
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_watchpoint_meets_every_writer_of_its_memory() {
    for debugger in BOTH {
        let commands = "
            watch -l sums[1] || watchpoint set expression -w write -s 4 -- &sums[1]
            reverse-continue
            cl item
            reverse-continue
            cl item
            p part[1]
            reverse-continue
            cl item
            continue
            cl item
            continue
            p part[1]";
        let expected = "
            Work-item [1,0,0]...launch 5 of seed
            Work-item [1,0,0]...launch 3 of bump
            = 112
            Work-item [7,0,0]...launch 2 of shift
            Work-item [0,0,0]...launch 3 of bump
            = 1112";
        debug(debugger, "--launch 6", commands)
            .shows(expected)
            .shows("After this launch, the host's clEnqueueCopyBuffer...writes the watched memory")
            .shows("Before this launch, the host's clEnqueueCopyBuffer...wrote the watched memory");
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn gdb_shows_watched_values_where_their_names_mean_nothing() {
    let commands = "watch sums[1]\nreverse-continue\nreverse-continue";
    let expected = "
        Old value = 21
        New value = 1112
        launch 5 of seed
        Old value = 1112
        New value = 112
        launch 3 of bump";
    debug(Gdb, "--launch 6", commands).shows(expected);
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn steps_go_back_into_the_launch_before() {
    for debugger in BOTH {
        let commands = "
            reverse-next
            cl item
            p out[7]
            reverse-step
            p out[7]
            reverse-next
            reverse-next
            reverse-next
            cl item";
        let expected = "
            Work-item [7,0,0]...launch 2 of shift
            = 110
            = 0
            Work-item [7,0,0]...launch 1 of seed";
        debug(debugger, "--launch 3", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_change_in_an_earlier_launch_stays_in_its_replay() {
    for debugger in BOTH {
        let commands = "
            cl launch 1
            set var first = 50 || expr first = 50
            set var calls = 8 || expr calls = 8
            cl end
            p cells[0]
            p calls
            cl launch 2
            p in[0]
            set var in[2] = 0 || expr *(int *)&in[2] = 0
            continue";
        debug(debugger, "--launch 4", commands)
            .has(
                1,
                "Launch 1 has already run, so this changes only its replay",
            )
            .has(1, "Your changes to launch 1 are dropped.")
            .has(0, "seed 50")
            .shows("= 50\n= 9\n= 10");
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_replay_repeats_what_the_user_changed_in_the_live_launch() {
    let commands = "
        set var first = 50
        cl launch 4
        cl launch 2
        p in[0]
        cl who in[0]
        cl launch 1
        cl end
        p cells[0]";
    let expected =
        "= 50\nin launch 1 of seed\nchanged in the debugger\n= 50\nsums: [1226, 1228, 230, 264]";
    Gdb.batch(RELAY, commands).shows(expected).has(1, "seed 50");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_replay_keeps_the_order_that_the_user_gave_to_atomics() {
    let commands = "
        thread 3
        next 2
        cl launch 2
        cl launch 1
        thread 4
        next 2
        cl end
        p order[0]
        p order[7]";
    Gdb.batch(FAULTY, commands)
        .shows("(a replay)\n= 2\n= 3\norder: [2, 2, 0, 0, 1, 1, 3, 3]");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn findings_stop_in_earlier_launches_but_count_once() {
    let commands =
        "cl launch 4\nreverse-continue\nreverse-continue\np target\ncl launch 4\ncl who x[0]";
    let expected = "
        Work-item [0,0,0]...launch 4 of scale
        error[data-race]
        Launch 3 had a race
        error[out-of-bounds]
        Work-item [5,0,0]...launch 2 of overrun (a replay)
        = 8
        x[0] was last written by work-item [3,0,0]...in launch 3 of collide
        That launch had a race";
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.jsonl");
    Gdb.batch(&format!("--report {} {FAULTY}", report.display()), commands)
        .shows(expected)
        .ends_with_status(1);
    let report = std::fs::read_to_string(report).unwrap();
    assert_eq!(report.matches("\"kind\":").count(), 2, "{report}");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn going_to_a_launch_does_not_select_it() {
    let commands = "cl launch 3\ncl end\ncl findings\ncl launch 4\ncl who x[0]";
    Gdb.batch(
        &format!("--launch 4,1 --probe large.cl:51:group {FAULTY}"),
        commands,
    )
    .has(1, "error[data-race]")
    .has(0, "group = 1")
    .shows("That launch had a race");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn reaching_the_bound_of_the_record_is_said() {
    let commands = "
        cl launch 1
        cl who in[0]
        reverse-continue
        cl end
        p out[0]";
    let expected = "
        has reached --max-history
        launch 1 is forgotten: within --max-history, the record goes back to launch
        in[0] was not written for as far back as --max-history
        goes back no further
        = 1212
        sums: [1226, 1228, 230, 224]";
    Gdb.batch(
        &format!("--max-history 64K --launch 200 {RELAY} 200"),
        commands,
    )
    .shows(expected)
    .ends_with_status(0);
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_record_too_small_for_any_launch_harms_nothing() {
    debug(
        Gdb,
        "--max-history 16",
        "cl launch 2\ncl who in[0]\ncl launch last\ncontinue",
    )
    .shows("in[0] was not written for as far back\nIts last launch cannot be replayed");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn the_past_can_be_visited_while_the_program_runs_its_own_code() {
    let mut command = Gdb.command(
        "--batch --launch 1 -- /usr/bin/python3 pipeline.py 0",
        "continue\ncl launch 4 1\ncl end\np sums[1]\necho resuming\\n\ncontinue",
    );
    command.process_group(0);
    let mut running = Running::start(command);
    running.wait_for("sums: [1010");
    signal("INT", &format!("-- -{}", running.child.id()));
    running.wait_for("resuming");
    running.send("still here\n");
    running
        .finish()
        .shows("launch 4 of add (a replay)\n= 1020\nstdin: still here")
        .ends_with_status(0);
}

#[test]
#[ignore = "needs gdb and lldb"]
fn ctrl_c_cuts_a_long_question_short_and_gdb_goes_on() {
    let mut command = Gdb.command(
        "--batch large.cl --kernel spin --global 128 --local 64 --arg out=zeros:128",
        "tbreak 19\ncontinue\necho asking\\n\ncl across --launch i\np i + 41\nnext\np out[0]",
    );
    command.process_group(0);
    let mut running = Running::start(command);
    running.wait_for("asking");
    let group = format!("-- -{}", running.child.id());
    std::thread::sleep(std::time::Duration::from_secs(2));
    signal("INT", &group);
    running
        .finish()
        .shows("interrupted\n= 41\n= 0")
        .has(0, "Quit");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_lone_launch_has_an_end_and_no_neighbours() {
    for debugger in BOTH {
        let commands = "
            cl end
            cl item
            p out[11]
            cl launch 2
            cl launch 1 5
            p out[11]
            watch -l out[2] || watchpoint set expression -w write -s 4 -- &out[2]
            reverse-continue
            cl item";
        let expected = "Work-item [11,0,0]\n= 1080\n= 0\nWork-item [2,0,0]";
        debugger
            .batch("rotate.toml", commands)
            .shows(expected)
            .has(1, "launch 1 is debugged alone")
            .has(1, "item 5 has");
    }
}
