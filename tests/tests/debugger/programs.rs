//! `clstep debug -- PROGRAM`, on a pyopencl script.

use std::os::unix::process::CommandExt;

use crate::support::{BOTH, Debugger::Gdb, Debugger::Lldb, PROGRAM, Running, signal};

const RESULTS: &str = "sums: [1001, 1002, 1003, 1004]\nsums: [1010, 1020, 1030, 1040]";

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn breakpoints_wait_for_their_program_and_hold_across_rebuilds() {
    for debugger in BOTH {
        let commands = "
            list || source list -n fill
            cl break 3 if i == 2
            break add if get_global_id(0) == 3 || breakpoint set -n add -c 'get_global_id(0) == 3'
            continue
            next
            p data[i]
            continue
            cl item
            continue
            next
            p data[i]
            continue
            cl item
            continue";
        let expected = "
            data[i] = STEP * (i + 1);
            = 3
            Work-item [3,0,0]...launch 2 of add
            sums: [1001, 1002, 1003, 1004]
            = 30
            Work-item [3,0,0]...launch 4 of add
            sums: [1010, 1020, 1030, 1040]
            exited";
        debugger
            .batch(PROGRAM, commands)
            .shows(expected)
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn cl_who_knows_earlier_launches_and_host_calls() {
    for debugger in BOTH {
        let commands = "cl who data[1]\ncl who data[5]\ncl who sums[1]\np get_global_id(0)";
        let expected = "
            data[1] was last written by work-item [1,0,0] of group [0,0,0] in launch 1 of fill, at ...:3
            data[i] = STEP * (i + 1);
            data[5] was last written by the host's clEnqueueWriteBuffer at pipeline.py:31.
            sums[1] was never written
            = 1";
        debugger
            .batch(&format!("--kernel add --item 1 {PROGRAM}"), commands)
            .shows(expected)
            .shows(RESULTS);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn cl_who_knows_launches_that_ran_under_the_debugger() {
    let commands = "break add\ncontinue\ncl who data[1]\ncl who data[5]";
    Gdb.batch(PROGRAM, commands)
        .shows("work-item [1,0,0]...in launch 1 of fill\nthe host's clEnqueueWriteBuffer");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_watchpoint_follows_its_memory_into_other_kernels() {
    for debugger in BOTH {
        let commands = "
            awatch -l data[1] || watchpoint set expression -w read_write -s 4 -- &data[1]
            continue
            p data[1]
            continue
            cl item
            continue
            p data[1]
            cl item";
        debugger
            .batch(PROGRAM, commands)
            .shows("= 2\nWork-item [1,0,0]...launch 2 of add\n= 20\nlaunch 3 of fill");
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_bare_line_holds_across_rebuilds_that_defeat_the_cache() {
    for debugger in BOTH {
        let cache = tempfile::tempdir().unwrap();
        let mut command = debugger.command(
            &format!("--batch {PROGRAM}"),
            "cl break 3 if i == 2\ncontinue\ncontinue\ncl item",
        );
        command
            .env_remove("PYOPENCL_NO_CACHE")
            .env("XDG_CACHE_HOME", cache.path());
        Running::start(command)
            .finish()
            .shows("sums: [1001\nWork-item [2,0,0]...launch 3 of fill");
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn the_program_keeps_its_stdin_and_its_status() {
    for debugger in BOTH {
        for commands in ["next", "detach", "continue"] {
            let mut running =
                Running::start(debugger.command(&format!("--batch {PROGRAM} 7"), commands));
            running.send("a line for the program\n");
            running
                .finish()
                .shows(RESULTS)
                .shows("stdin: a line for the program")
                .ends_with_status(7);
        }
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_debugger_that_dies_lets_the_program_finish() {
    for debugger in BOTH {
        let commands = "python import os; os.kill(os.getpid(), 9) || script import os; os.kill(os.getpid(), 9)";
        debugger
            .batch(PROGRAM, commands)
            .shows(RESULTS)
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn kill_ends_the_program() {
    for debugger in BOTH {
        debugger
            .batch(PROGRAM, "kill")
            .has(0, "sums: [")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn ctrl_c_between_launches_goes_to_the_debugger_alone() {
    let mut command = Gdb.command(
        &format!("--batch {PROGRAM} 0"),
        "continue\nbt\necho resuming\\n\ncontinue",
    );
    command.process_group(0);
    let mut running = Running::start(command);
    running.wait_for("sums: [1010");
    signal("INT", &format!("-- -{}", running.child.id()));
    running.wait_for("resuming");
    running.send("still here\n");
    running
        .finish()
        .shows("clstep_host_program\nstdin: still here")
        .ends_with_status(0);
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_string_that_equals_a_file_gets_its_name() {
    let script = "import pyopencl as cl; context = cl.create_some_context(False); \
        out = cl.Buffer(context, 1, 16); program = cl.Program(context, open('large.cl').read()).build(); \
        program.spin(cl.CommandQueue(context), (4,), None, out).wait()";
    let mut command = Gdb.command(
        "--batch -- /usr/bin/python3 -c",
        "break large.cl:19\ncontinue\ninfo source",
    );
    command.arg(script);
    Running::start(command)
        .finish()
        .shows("large.cl:19\nLocated in /...debugger/data/large.cl");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_program_without_a_selected_launch_starts_no_debugger() {
    let transcript = Gdb.batch(&format!("--kernel absent {PROGRAM}"), "p 6 * 7");
    transcript
        .shows(RESULTS)
        .shows("no launch matches")
        .has(0, "= 42")
        .ends_with_status(2);
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn lldb_works_inside_a_virtual_environment() {
    let folder = tempfile::tempdir().unwrap();
    let mut venv = std::process::Command::new("/usr/bin/python3");
    venv.args(["-m", "venv", "--without-pip"])
        .arg(folder.path());
    Running::start(venv).finish().ends_with_status(0);
    let mut command = Lldb.command("--batch rotate.toml", "cl print in[2]");
    command.env(
        "PATH",
        format!(
            "{}/bin:{}",
            folder.path().display(),
            std::env::var("PATH").unwrap()
        ),
    );
    Running::start(command).finish().shows("in[2] = 102");
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_pointer_from_an_earlier_launch_can_be_followed_and_watched() {
    for debugger in BOTH {
        let commands = "
            cl break 8
            continue
            p *cell
            p (int)(cell - cells) + 10 * (step == &steps[1])
            watch -l *cell || watchpoint set expression -w write -s 4 -- cell
            continue
            cl who cells[1]";
        let expected = "
            0
            11
            cells[1] was last written by work-item [0,0,0]
            *cell = *step;";
        debugger
            .batch("--kernel use -- /usr/bin/python3 kept.py", commands)
            .shows(expected);
    }
}

#[test]
#[ignore = "needs gdb, lldb and pyopencl"]
fn a_program_that_closes_the_connection_goes_on_with_its_files_untouched() {
    Gdb.batch("-- /usr/bin/python3 closing.py", "continue")
        .shows("own bytes: 0")
        .ends_with_status(0);
}
