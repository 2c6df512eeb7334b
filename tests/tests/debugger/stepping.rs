//! Breakpoints, steps and threads.

use crate::support::{BOTH, Debugger::Gdb, Running, data, debug};

#[test]
#[ignore = "needs gdb and lldb"]
fn a_work_item_of_the_tiled_product_steps_across_a_barrier_and_is_changed() {
    for debugger in BOTH {
        let commands = "
            tbreak 12
            continue
            p tile_a[0][1]
            next
            p tile_a[0][1]
            p get_global_id(0)
            set var sum = 1000 || expr sum = 1000
            continue";
        let transcript = debugger.batch("../../../../kernels/matmul --print c", commands);
        let expected = "
            matmul.cl:12
            = 0
            for (int k = 0; k < TILE; k++)
            = 1
            = 0
            c = [2148, 1176, 1204,";
        transcript.shows(expected).ends_with_status(1);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn stepping_passes_the_breakpoints_of_the_other_work_items() {
    for debugger in BOTH {
        let commands = "
            b rotate.cl:10
            continue
            next
            next
            p value
            p i";
        debugger
            .batch("rotate.toml", commands)
            .shows("= 101\n= 0")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn calls_are_entered_walked_and_finished() {
    for debugger in BOTH {
        let commands = "
            b rotate.cl:11
            continue
            step
            bt
            up
            p i
            down
            finish
            next
            p value
            delete 1 || breakpoint delete 1
            b neighbour
            continue
            p get_global_id(0)";
        let expected = "
            #0...neighbour...place=0...rotate.cl:2
            #1...rotate...rotate.cl:11
            = 0
            Value returned is $2 = 101 || Return value: (int)...101
            = 101
            neighbour...place=0...rotate.cl:2
            = 4";
        debugger.batch("rotate.toml", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn threads_say_where_each_work_item_is() {
    for debugger in BOTH {
        let commands = "
            cl item 6
            info threads || thread list
            b rotate.cl:13
            continue
            continue
            info threads || thread list
            thread 4 || thread select 4
            p place
            up
            p i";
        let expected = "
            work-item [4,0,0] at barrier rotate.cl:2
            work-item [5,0,0] at barrier rotate.cl:2
            work-item [6,0,0] running
            work-item [7,0,0] not started
            work-item [4,0,0] running
            work-item [5,0,0] leaving barrier rotate.cl:2
            work-item [6,0,0] finished
            = 3
            = 7";
        debugger.batch("rotate.toml", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_thread_that_has_not_started_has_its_arguments_and_steps_alone() {
    for debugger in BOTH {
        let commands = "
            thread 3 || thread select 3
            p in[2]
            next
            next
            p i
            info threads || thread list";
        let expected = "= 102\n= 2\nwork-item [1,0,0] not started\nwork-item [2,0,0] running";
        debugger.batch("rotate.toml", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn printf_output_appears_when_its_line_runs() {
    for debugger in BOTH {
        let commands = "b rotate.cl:12\ncontinue\np 11 + 11\nnext\np 22 + 11";
        let transcript = debugger.batch("rotate.toml", commands);
        transcript
            .shows("= 22\nitem 0 has 101\n= 33")
            .has(0, "item 1 has");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn stepping_off_the_end_says_so_and_continue_runs_the_rest() {
    for debugger in BOTH {
        let commands = "tbreak 14\ncontinue\nnext\np out[0]\nnext\nnext\ncontinue";
        let transcript = debugger.batch("rotate.toml", commands);
        transcript
            .shows("= 1010\nWork-item [0,0,0] has finished\nitem 11 has 108\nexited")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn conditions_pick_one_work_item_of_a_large_launch() {
    let launch =
        "large.cl --kernel scale --global 65536 --local 64 --arg x=range:65536 --arg y=zeros:65536";
    for debugger in BOTH {
        let commands = "
            break 4 if i == 30000 || breakpoint set -l 4 -c 'i == 30000'
            break 4 if value > 32767.2f || breakpoint set -l 4 -c 'value > 32767.2f'
            break 3 if get_global_id(0) == 40000 || breakpoint set -l 3 -c 'get_global_id(0) == 40000'
            cl break 4 if isequal(sqrt(value), 150.0f)
            continue
            p i
            continue
            p i
            continue
            p i
            continue
            p i";
        debugger
            .batch(launch, commands)
            .shows("= 30000\n= 40000\n= 45000\n= 65535")
            .has(0, "error");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn conditions_and_values_with_a_logical_and_are_right() {
    for debugger in BOTH {
        let commands = "
            break 13 if i > 4 && place == 2 || breakpoint set -l 13 -c 'i > 4 && place == 2'
            continue
            p i
            p 10 + (i == 6 && place == 2)
            p 20 + (i == 6 && place == 3)";
        debugger
            .batch("rotate.toml", commands)
            .shows("= 6\n= 11\n= 20");
    }
    let commands = "
        set $n = 8
        break 13 if i > $n && place == 2
        continue
        p/x i
        delete
        watch out[11] if i > 3 && place == 3
        continue
        p i";
    Gdb.batch("rotate.toml", commands).shows("= 0xa\n= 11");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_condition_that_is_no_opencl_stays_with_the_debugger() {
    let commands = "set $wanted = 9\nbreak 13 if i == $wanted\ncontinue\np i";
    Gdb.batch("rotate.toml", commands).shows("= 9");
}

#[test]
#[ignore = "needs gdb and lldb"]
fn quitting_ends_the_launch_unless_results_are_wanted() {
    for debugger in BOTH {
        debugger
            .batch("rotate.toml", "next")
            .has(0, "item 11 has")
            .ends_with_status(0);
        debugger
            .batch("rotate.toml --print out", "next")
            .shows("out = [1010, 1020,")
            .ends_with_status(0);
        debugger
            .batch("rotate.toml", "detach")
            .shows("item 11 has 108")
            .ends_with_status(0);
    }
}

#[test]
fn mistakes_are_named_before_a_debugger_starts() {
    for (arguments, message) in [
        (
            "rotate.toml --item 12",
            "no work-item [12,0,0]: its ids run from [0,0,0] to [11,0,0]",
        ),
        ("rotate.toml --item x", "`x` is no global id"),
        (
            "rotate.toml --debugger no-such-gdb",
            "--debugger no-such-gdb",
        ),
        (
            "rotate.toml --debugger false",
            "the debugger ended before it had connected",
        ),
        ("rotate.toml --listen 99999", "cannot listen at '99999'"),
    ] {
        let mut command = debug();
        command.args(arguments.split(' '));
        Running::start(command)
            .finish()
            .shows(message)
            .ends_with_status(2);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn work_items_run_in_the_order_of_the_schedule() {
    for schedule in ["forward", "reverse", "random:3", "lockstep:2"] {
        let launch = format!(
            "large.cl --kernel queue_up --global 12 --local 4 --arg order=zeros:24 \
             --arg length=zeros:1 --print order --threads 1 --schedule {schedule}"
        );
        let mut run = clstep_tests::clstep();
        run.current_dir(data()).arg("run").args(launch.split(' '));
        let order = Running::start(run).wait_for("order = ");
        let commands = "reverse-continue\nbreak 57 if i == 5\ncontinue\np i\ndelete\ncontinue";
        Gdb.batch(&launch, commands)
            .shows(&format!("= 5\norder = {order}"));
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn running_to_a_line_keeps_to_the_selected_work_item() {
    let commands = "
        cl break 5 if i == 0
        continue
        thread 3 || thread select 3
        advance 6 || next
        p i || next
        p i";
    for debugger in BOTH {
        debugger
            .batch("idioms.toml", commands)
            .shows("thread 3 || thread #3\n= 2");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn the_debugger_opens_in_work_item_0_under_any_schedule() {
    for debugger in BOTH {
        debugger
            .batch("rotate.toml --schedule reverse", "next\np i")
            .shows("= 0");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_work_item_steps_through_a_loop_in_which_its_sub_group_reconverges() {
    for debugger in BOTH {
        let commands = "
            tbreak ballots.cl:4
            continue
            next
            p seen
            next
            next
            continue";
        let launch = "ballots.cl --global 3 --local 3 --arg out=zeros:3 --print out";
        debugger
            .batch(launch, commands)
            .shows("= 7\nout[id] = seen;\nout = [7, 118, 1892]")
            .ends_with_status(0);
    }
}
