//! gdb, lldb and an editor step through modules.

use clstep_tests::Editor;
use serde_json::{Value, json};

use crate::debuggers::{BOTH, Debugger, Running, Transcript};
use crate::{BODIES, Built, TILES};

const SHIFT: &str = "--global 1 --arg in=range:4 --arg out=zeros:4 --arg by=1";

impl Built {
    fn debug(&self, debugger: Debugger, flags: &str, commands: &str) -> Transcript {
        let mut command = debugger.command(&format!("--batch module.spv {flags}"), commands);
        command.current_dir(self.0.path(""));
        Running::start(command).finish()
    }
}

#[test]
#[ignore = "needs clang, llvm-spirv, gdb and lldb"]
fn a_lambda_shows_its_captures_and_a_library_is_stepped_over() {
    let built = Built::new("bodies.clcpp", "-g -O0");
    for debugger in BOTH {
        let commands = "
            break 29 if part == 1 && body.id == 1 || breakpoint set -l 29 -c 'part == 1 && body.id == 1'
            continue
            bt
            print scale
            print total
            print body.phase
            next
            step
            print calls
            delete || breakpoint delete 1
            break 32 || breakpoint set -l 32
            continue
            step
            continue";
        let transcript = built.debug(debugger, BODIES, commands);
        let expected = "
            lambda...part=1) at bodies.clcpp:29
            #1...weigh...at bodies.clcpp:27
            = 2
            = 2
            = Liquid
            count...at bodies.clcpp:16
            = 1
            32...put(out, i, total);
            33...}";
        transcript
            .shows(expected)
            .has(0, "each.h")
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs clang, llvm-spirv, gdb and lldb"]
fn optimised_code_has_its_inlined_frames_and_its_values() {
    let built = Built::new("inlined.cl", "-g -O2");
    for debugger in BOTH {
        let commands =
            "next \n step \n next \n bt \n print value \n next \n print moved \n continue";
        let expected = "
            shift...by=1) at inlined.cl:7
            #0...at...index=1) at inlined.cl:3
            #1...shift...at inlined.cl:8
            = 1
            out[i] = moved;
            = 2";
        built
            .debug(debugger, SHIFT, commands)
            .shows(expected)
            .ends_with_status(0);
    }
}

#[test]
#[ignore = "needs glslang, gdb and lldb"]
fn a_shader_is_stepped_with_its_bindings() {
    for (flags, debugger) in ["-g", "-gVS"].into_iter().zip(BOTH) {
        let commands = "
            break 25 if gl_GlobalInvocationID.x == 2 || breakpoint set -l 25 -c 'gl_GlobalInvocationID.x == 2'
            continue
            print values[i]
            next
            next
            step
            print x
            print calls
            print scale
            delete || breakpoint delete 1
            continue";
        let expected = "
            main...at tiles.comp:17
            main...at tiles.comp:25
            = 2
            22...for (uint k
            twice...at tiles.comp:11
            = 2
            = 2
            = 1";
        let transcript = Built::new("tiles.comp", flags).debug(debugger, TILES, commands);
        transcript.shows(expected).ends_with_status(0);
    }
}

#[test]
#[ignore = "needs glslang and gdb"]
fn without_lines_each_instruction_is_a_step() {
    let commands = "next \n next \n next \n next \n print i \n continue";
    let flags = format!("{TILES} --item 3");
    let transcript = Built::new("tiles.comp", "").debug(Debugger::Gdb, &flags, commands);
    let expected = "at module.spv.dis: \n OpLoad \n OpStore %i \n = 3";
    transcript.shows(expected).ends_with_status(0);
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn an_editor_lists_inlined_frames_and_steps_out_of_them() {
    let built = Built::new("inlined.cl", "-g -O2");
    let mut editor = Editor::start(built.0.command(&["dap"]));
    editor.ask("initialize", json!({"adapterID": "clstep"}));
    let flags = Vec::from_iter(SHIFT.split(' '));
    let cwd = built.0.path("");
    editor.send(
        "launch",
        json!({"launch": built.0.path("module.spv"), "cwd": cwd, "flags": flags}),
    );
    editor.receive("event", "initialized");
    let source = json!({"path": built.0.path("inlined.cl")});
    editor.ask(
        "setBreakpoints",
        json!({"source": source, "breakpoints": [{"line": 3}]}),
    );
    editor.ask("configurationDone", json!({}));
    let (thread, _) = editor.stop();
    let frames = editor.ask("stackTrace", thread.clone())["stackFrames"].take();
    let place = |frame: &Value| json!([frame["name"], frame["line"]]);
    assert_eq!(
        [place(&frames[0]), place(&frames[1])],
        [json!(["at", 3]), json!(["shift", 8])]
    );
    for (frame, expression, wanted) in [(0, "value + index", "2"), (1, "by", "1")] {
        let asked = json!({"expression": expression, "frameId": frames[frame]["id"]});
        assert_eq!(editor.ask("evaluate", asked)["result"], wanted);
    }
    editor.ask("stepOut", thread);
    let (thread, frame) = editor.stop();
    assert_eq!(place(&frame), json!(["shift", 9]));
    editor.ask("continue", thread);
    assert_eq!(editor.receive("event", "exited")["exitCode"], 0);
    editor.quit();
}
