//! The commands other than `run`.

use std::fs;

use clstep_tests::{Editor, repository};
use serde_json::json;

use crate::Shader;

fn example() -> Shader {
    let shader = Shader::new("");
    let text = fs::read(repository().join("kernels/shaders/above.comp")).unwrap();
    shader.0.write("s.comp", text);
    let launch = "source = 's.comp'\nglobal = 6\n[spec]\nSCALE = 10\n[args]\nvalues = [3, 9, 1, 7, 2, 5]\n\
        n = 6\nlimit = 4\nfound.count = 0\nfound.items = 'zeros:3'";
    shader.0.write("launch.toml", launch);
    shader
}

#[test]
#[ignore = "needs glslang"]
fn why_follows_a_member_to_its_inputs() {
    let answer = example()
        .clstep("why found.items[1] .")
        .expect_status(0)
        .stdout;
    for part in ["found.items[1] = 70", "s.comp:21", "values[3] = 7"] {
        assert!(answer.contains(part), "{answer}");
    }
}

#[test]
#[ignore = "needs glslang"]
fn an_editor_stops_in_a_shader() {
    let shader = example();
    let mut editor = Editor::start(shader.0.command(&["dap"]));
    editor.ask("initialize", json!({"adapterID": "clstep"}));
    editor.send("launch", json!({"launch": shader.0.path("launch.toml")}));
    editor.receive("event", "initialized");
    let (path, breakpoint) = (
        shader.0.path("s.comp"),
        json!({"line": 21, "condition": "i == 3"}),
    );
    editor.ask(
        "setBreakpoints",
        json!({"source": {"path": path}, "breakpoints": [breakpoint]}),
    );
    editor.ask("configurationDone", json!({}));
    let (thread, frame) = editor.stop();
    assert_eq!(
        (&frame["line"], &frame["source"]["path"]),
        (&json!(21), &json!(path))
    );
    let asked =
        json!({"expression": "values[i] + slot", "frameId": frame["id"], "context": "watch"});
    assert_eq!(editor.ask("evaluate", asked)["result"], "8");
    editor.ask("continue", thread);
    assert_eq!(editor.receive("event", "exited")["exitCode"], 0);
    editor.quit();
}

#[test]
#[ignore = "needs glslang and lavapipe"]
fn a_shader_is_compared_with_a_device() {
    let shader = example();
    shader
        .clstep("compare . --device llvmpipe --arg limit=8 --report report")
        .expect_status(0);
    assert_eq!(shader.0.report("report")[0]["verdict"], "identical");
}
