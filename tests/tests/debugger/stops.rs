//! Watchpoints, findings and Ctrl-C.

use std::os::unix::process::CommandExt;

use crate::support::{BOTH, Debugger::Gdb, Debugger::Lldb, Running, signal};

const OVERRUN: &str =
    "large.cl --kernel overrun --global 4096 --local 64 --arg out=zeros:4096 --arg shift=2";

#[test]
#[ignore = "needs gdb and lldb"]
fn a_write_stops_in_the_work_item_that_makes_it() {
    for debugger in BOTH {
        let commands = "
            watch ring[2] || watchpoint set expression -s 4 -- &ring[2]
            continue
            p i
            delete || watchpoint delete 1
            watch out[9] || watchpoint set expression -s 4 -- &out[9]
            continue
            p i
            p out[9]";
        let expected = "rotate.cl:10\n= 2\nrotate.cl:14\n= 9\n= 1100";
        debugger.batch("rotate.toml", commands).shows(expected);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_read_stops_in_the_work_item_that_makes_it() {
    for debugger in BOTH {
        let commands = "
            rwatch table[1] || watchpoint set expression -w read -s 4 -- &table[1]
            rwatch primes[3] || watchpoint set expression -w read -s 4 -- &primes[3]
            continue
            p i
            continue
            p i";
        debugger
            .batch("values.toml", commands)
            .shows("values.cl:21\n= 1\nvalues.cl:21\n= 3");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_private_variable_is_watched_in_its_own_work_item() {
    for debugger in BOTH {
        let commands = "
            watch value || watchpoint set variable value
            continue
            p value
            continue
            p value
            p i";
        debugger
            .batch("rotate.toml --item 6", commands)
            .shows("= 107\n= 1070\n= 6");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_write_through_an_alias_is_seen() {
    let launch =
        r#"large.cl --kernel scale --global 8 --arg x=range:16 --arg y={alias="x",offset=32}"#;
    for debugger in BOTH {
        let commands = "watch x[13] || watchpoint set expression -s 4 -- &x[13]\ncontinue\np i";
        debugger.batch(launch, commands).shows("= 5");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_finding_stops_once_with_the_locals_intact() {
    for debugger in BOTH {
        let transcript = debugger.batch(
            OVERRUN,
            "continue\np target\np get_global_id(0)\ncl findings\ncontinue",
        );
        let expected = "
            error[out-of-bounds]
            = 4096
            = 4094
            error[out-of-bounds]
            work-item [4094,0,0], the first of 2 times";
        transcript
            .shows(expected)
            .shows("overrun...large.cl:10\n= 4096\nexited")
            .ends_with_status(1);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_faulting_statement_runs_with_what_the_user_has_changed() {
    for debugger in BOTH {
        let commands = "continue\nset var target = 0 || expr target = 0\nnext\np out[0]";
        debugger.batch(OVERRUN, commands).shows("= 4095");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn races_and_divergence_stop_too() {
    for debugger in BOTH {
        let launch =
            |kernel| format!("large.cl --kernel {kernel} --global 4 --local 4 --arg out=zeros:4");
        let transcript = debugger.batch(&launch("race"), "continue\np i\ncontinue");
        transcript
            .shows("error[data-race]\n= 1\nexited")
            .ends_with_status(1);
        let transcript =
            debugger.batch(&launch("diverge"), "continue\ninfo threads || thread list");
        transcript
            .shows("error[barrier-divergence]\n[1,0,0] at barrier large.cl:40\n[2,0,0] finished");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn the_command_that_a_finding_gives_opens_at_it() {
    for debugger in BOTH {
        let transcript = debugger.batch(
            &format!("--item 4095 --at large.cl:10 {OVERRUN}"),
            "p target",
        );
        transcript.shows("error[out-of-bounds]\n= 4097");
        debugger
            .batch("rotate.toml --at other.cl:8", "")
            .shows("no file of this program, which has rotate.cl");
        let transcript = debugger.batch("rotate.toml --item 6 --at 13", "p value");
        transcript
            .shows("item 6 has 107\n= 107")
            .has(1, "item 5 has 106")
            .has(0, "item 7 has");
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn ctrl_c_stops_an_endless_loop_and_shows_where() {
    let launch = "--batch large.cl --kernel spin --global 256 --local 8 --arg out=zeros:256";
    for debugger in BOTH {
        let mut command = debugger.command(launch, "continue\nbt\np i\np 10 + (turns > 0)");
        command.process_group(0);
        let mut running = Running::start(command);
        running.wait_for("item 70 spins");
        signal("INT", &format!("-- -{}", running.child.id()));
        running
            .finish()
            .shows("spin...large.cl:18\n= 70\n= 11")
            .has(1, "item 70 spins")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_race_between_groups_is_gone_back_to() {
    let launch = "large.cl --kernel collide --global 8 --local 4 --arg out=zeros:1 --print out";
    for debugger in BOTH {
        let transcript = debugger.batch(launch, "continue\np get_local_id(0)\ncontinue");
        transcript
            .shows("error[data-race]")
            .shows("collide...large.cl:51\n= 1\nout = [1]")
            .ends_with_status(1);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_neighbours_finding_stops_a_step_across_a_barrier() {
    for debugger in BOTH {
        let launch = "rotate.toml --arg in=range:3";
        let transcript = debugger.batch(launch, "next\nnext\nnext\nnext\ncl item 3\np place");
        transcript
            .shows("error[out-of-bounds]")
            .shows("rotate.cl:10\n= 3")
            .ends_with_status(1);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_condition_may_read_any_memory_unseen_by_the_checks() {
    for debugger in BOTH {
        let commands = "
            cl break 8 if i > 0 && in[i] + unset[i % 2] == 65001 && out[i - 1] == 6 * 65000
            continue
            p i
            continue";
        debugger
            .batch("idioms.toml", commands)
            .shows("= 65001")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb and lldb"]
fn a_condition_hides_no_other_stop_on_its_line() {
    let commands = r#"
        break 8 if INSIDE(i)
        advance 8
        p i
        dprintf 8,"passing %d\n",i
        continue
        p i"#;
    Gdb.batch("idioms.toml", commands)
        .shows("= 0\npassing 1\npassing 2\n= 3");
}

#[test]
#[ignore = "needs gdb"]
fn each_debug_line_opens_its_own_finding() {
    let launch =
        "run crowded.cl --global 8 --local 4 --arg a=zeros:12 --arg b=zeros:4 --arg c=zeros:2";
    let run = clstep_tests::finish(
        clstep_tests::clstep()
            .current_dir(crate::support::data())
            .args(launch.split(' ')),
    );
    let findings: Vec<&str> = run.stderr.split_terminator("\n\n").collect();
    assert!(findings.len() >= 5, "{}", run.stderr);
    for finding in findings {
        let (_, arguments) = finding.split_once("= debug: clstep debug ").unwrap();
        // The report at the end has every finding, so this one must come before the command's output.
        let heading = finding.lines().next().unwrap();
        let opened = Gdb.batch(arguments.trim(), "echo opened\\n");
        opened.shows(&format!("{heading}\nWork-item [\nopened"));
    }
}

#[test]
#[ignore = "needs lldb"]
fn lldb_takes_a_changed_condition_on_floats() {
    let commands = "
        breakpoint set -l 5 -c 'i * 0.5f > 0.7f'
        continue
        p i
        breakpoint modify -c 'i * 0.5f > 1.2f && round > 0.5f' 1
        continue
        p i + 10
        breakpoint modify -c 'i * 0.5f > 2.7f' 1.1
        continue
        p i + 20";
    let launch =
        "crowded.cl --global 8 --local 4 --arg a=zeros:12 --arg b=zeros:200 --arg c=zeros:2";
    let quiet = format!("{launch} --suppressions crowded.toml");
    Lldb.batch(&quiet, commands)
        .shows("= 2\n= 13\n= 26")
        .has(0, "error");
}
