//! Debuggers and editors, which run on Linux and connect to `clstep.exe`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use clstep_tests::{Editor, finish};
use serde_json::json;

use crate::support::{Place, assert_has, on_drive};

#[test]
fn gdb_steps_a_launch_and_a_program_through_a_port() {
    let place = Place::new().with_pipeline();
    for target in [
        "pipeline.cl -DOFFSET=1 --kernel report --global 4 --arg values=range:4:1",
        "-- pipeline kernels report",
    ] {
        let mut command =
            place.clstep(&["debug", "--listen=0", "--support-dir=support", "--item=2"]);
        command
            .args(target.split(' '))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
        let line = said.nth(1).unwrap().unwrap();
        let connect = line.rsplit('"').nth(1).unwrap();
        let mut gdb = Command::new("gdb");
        gdb.current_dir(place.files.path(""));
        gdb.args([
            "-q",
            "-batch",
            "-x",
            "support/clstep_gdb.py",
            "-ex",
            connect,
        ]);
        let shown = finish(gdb.args(["-ex", "p values[2]", "-ex", "next", "-ex", "continue"]));
        assert_has(&shown.stdout, "$1 = 3\n");
        let ended = child.wait_with_output().unwrap();
        assert_has(&String::from_utf8_lossy(&ended.stdout), "values[2] is 3\n");
        assert!(ended.status.success());
    }
    place
        .run("debug -- pipeline kernels report")
        .expect_refusal(&["clstep dap", "--listen"]);
}

#[test]
fn an_editor_steps_a_kernel_with_printf() {
    let place = Place::new().with_pipeline();
    let source = "kernel void report(global int *values) {\r\n    int twice = 2 * values[get_global_id(0)];\r\n    \
                  printf(\"twice is %d\\n\", twice);\r\n    values[get_global_id(0)] = twice;\r\n}\r\n";
    place.files.write("pipeline.cl", source);
    // VS Code writes a drive in lower case.
    let path = on_drive(place.files.path("pipeline.cl")).replace("Z:", "z:");
    let cwd = on_drive(place.files.path(""));
    let launch =
        json!({"launch": path, "cwd": cwd, "flags": ["--global=4", "--arg=values=range:4:1"]});
    let program = json!({"program": ".\\pipeline.exe", "args": ["kernels", "report"], "cwd": cwd});
    for configuration in [launch, program] {
        let mut editor = Editor::start(place.clstep(&["dap"]));
        editor.ask("initialize", json!({"adapterID": "clstep"}));
        editor.send("launch", configuration);
        editor.receive("event", "initialized");
        let breakpoint = json!({"line": 3, "condition": "get_global_id(0) == 2"});
        editor.ask(
            "setBreakpoints",
            json!({"source": {"path": path}, "breakpoints": [breakpoint]}),
        );
        editor.ask("configurationDone", json!({}));
        let (thread, frame) = editor.stop();
        assert_eq!(
            (&frame["line"], &frame["source"]["path"]),
            (&json!(3), &json!(path))
        );
        let asked = json!({"expression": "twice", "frameId": frame["id"], "context": "watch"});
        assert_eq!(editor.ask("evaluate", asked)["result"], "6");
        assert!(!editor.console.contains("twice is 6"));
        editor.ask("next", thread);
        let (thread, frame) = editor.stop();
        assert_eq!(frame["line"], 4);
        assert_has(&editor.console, "twice is 6\n");
        editor.ask("continue", thread);
        assert_eq!(editor.receive("event", "exited")["exitCode"], 0);
        assert_has(&editor.console, "twice is 8\n");
        editor.quit();
    }
}

#[test]
fn why_follows_a_value_through_a_programs_launches() {
    let place = Place::new().with_pipeline();
    let answer = place
        .run("why values[2] -- pipeline kernels scale scale")
        .expect_status(0);
    assert_has(&answer.stdout, "values[2] = 27");
    assert_has(&answer.stdout, "values[2] = 9");
}
