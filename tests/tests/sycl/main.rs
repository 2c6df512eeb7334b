//! SYCL programs, as `scripts/test-sycl` has built them, and dpnp.

#[allow(dead_code, reason = "the debugger's own tests use the rest")]
#[path = "../debugger/support.rs"]
mod debuggers;

use std::path::PathBuf;

use clstep_tests::{Editor, Finished, Scratch, repository};
use serde_json::json;

use crate::debuggers::BOTH;

const LEVELS: [&str; 2] = ["-O0", "-O2"];

fn built(name: &str) -> String {
    let folder = std::env::var("CLSTEP_TEST_SYCL").expect("scripts/test-sycl sets it");
    format!("{folder}/{name}")
}

fn source(name: &str) -> PathBuf {
    repository().join("tests/tests/sycl/data").join(name)
}

fn on_stepped(words: &[&str]) -> Finished {
    Scratch::default().clstep(&[words, &["--", &built("stepped-O0")]].concat())
}

#[test]
fn valid_programs_are_right_and_silent() {
    for level in LEVELS {
        let run =
            |name| Scratch::default().clstep(&["exec", "--", &built(&format!("{name}{level}"))]);
        let stdout = run("valid").clean_stdout();
        assert_eq!(stdout.matches(": right\n").count(), 12, "{stdout}");
        assert!(stdout.contains("stream {1} 1.5 1, 2\n"), "{stdout}");
        assert!(stdout.contains("printf 7 and 2.5\n"), "{stdout}");
        assert_eq!(run("globals").clean_stdout(), "46 6\n");
    }
}

/// Each case of `faulty.cpp`, with its kind, and a part of its message without optimisation.
const FAULTS: [(&str, &str, &str); 16] = [
    ("accessor_overrun", "out-of-bounds", "read of `in[64]`"),
    ("atomic_overrun", "out-of-bounds", "write to `bins[8]`"),
    ("missing_barrier", "data-race", "race on `tile[0]`"),
    ("divergent_barrier", "barrier-divergence", "only 8 of 16"),
    ("plain_sum", "data-race", "race on `total[0]`"),
    ("unset_sum", "uninitialized", "value from `sum`"),
    ("member_overrun", "out-of-bounds", "`cell.weights[4]`"),
    ("unwritten_memory", "uninitialized", "value from `in`"),
    ("failed_assert", "assertion", "`values[i] > 0`"),
    ("freed", "invalid-access", "`values` has been freed"),
    ("host_pointer", "invalid-access", "into no allocation"),
    ("zero_divisor", "division-by-zero", "division by zero"),
    ("joint_overrun", "out-of-bounds", "read of `in[64]`"),
    ("reduction_overrun", "out-of-bounds", "read of `in[64]`"),
    ("rounded_range", "out-of-bounds", "read of `samples[3000]`"),
    ("grid_overrun", "out-of-bounds", "write to `cells[32]`"),
];
/// The optimiser forgets the bounds of a struct's array.
const LOST_BY_OPTIMISING: [&str; 1] = ["member_overrun"];

#[test]
fn each_fault_is_found_at_the_users_line() {
    let text = std::fs::read_to_string(source("faulty.cpp")).unwrap();
    for (name, kind, message) in FAULTS {
        let levels = &LEVELS[..if LOST_BY_OPTIMISING.contains(&name) {
            1
        } else {
            2
        }];
        for level in levels {
            let (folder, program) = (Scratch::default(), built(&format!("faulty{level}")));
            let run = folder.clstep(&["exec", "--report", "report", "--", &program, name]);
            let stderr = run.expect_status(1).stderr;
            let report = folder.report("report");
            let findings = Vec::from_iter(report.iter().filter(|it| it["type"] == "finding"));
            let [finding] = findings[..] else {
                panic!("{name}{level}:\n{stderr}");
            };
            let line = text
                .lines()
                .nth(finding["line"].as_u64().unwrap() as usize - 1);
            let is_right = finding["kind"] == kind
                && line.is_some_and(|it| it.ends_with(&format!("// {name}")))
                && (*level != "-O0" || stderr.contains(message))
                && !stderr.contains("/include/");
            assert!(is_right, "{name}{level}:\n{stderr}");
        }
    }
}

#[test]
fn kernels_are_selected_by_a_name_or_by_a_line() {
    let probes = [
        "exec",
        "--probe=29:weight if i == 2",
        "--probe=42:out[row][column] if row + column == 0",
    ];
    for (pattern, wanted, unwanted) in [
        ("stepped.cpp:24", ":29: weight = 20\n", ":42:"),
        ("Mirror", ":42: out[row][column] = 0\n", ":29:"),
    ] {
        let stdout = on_stepped(&[&probes[..], &["--kernel", pattern]].concat()).clean_stdout();
        assert!(
            stdout.contains(wanted) && !stdout.contains(unwanted),
            "{stdout}"
        );
    }
    let listed = [
        "main::Mirror",
        "main::lambda(id<1>)",
        "main::lambda(id<1>, auto&)",
    ];
    on_stepped(&["exec", "--kernel", "Other"]).expect_refusal(&listed);
}

#[test]
fn why_follows_a_value_through_an_accessor_and_shared_memory() {
    let answer = on_stepped(&["why", "out[1][2]"]).expect_status(0).stdout;
    let steps = [
        "stepped.cpp:42",
        "local[1] = nan",
        "weights[5] = nan",
        "since weight < 0",
    ];
    assert!(steps.iter().all(|it| answer.contains(it)), "{answer}");
    assert!(
        !answer.contains(".hpp") && !answer.contains("extent"),
        "{answer}"
    );
}

#[test]
fn debuggers_stop_in_a_lambda_and_step_over_the_headers() {
    for debugger in BOTH {
        let commands = "
            break 26 if i == 5 || breakpoint set -l 26 -c 'i == 5'
            continue
            print bodies[i].mass
            print gravity
            step
            bt
            finish
            next
            step
            step
            delete || breakpoint delete 1
            break 42 if row == 1 || breakpoint set -l 42 -c 'row == 1'
            continue
            print local[0]
            cl print item.get_global_id(0)
            delete || breakpoint delete 2
            continue";
        let expected = "
            main::lambda...i=0) at stepped.cpp:25
            main::lambda...i=5) at stepped.cpp:26
            = -2
            = 10
            #0...Body::weigh...at stepped.cpp:10
            #1...main::lambda...at stepped.cpp:26
            weight = sycl::sqrt(weight);
            weights[i] = weight;
            at stepped.cpp:42
            = 40
            item.get_global_id(0) = 1
            total 113, mirrored 30";
        let transcript = debugger.batch(&format!("-- {}", built("stepped-O0")), commands);
        transcript
            .shows(expected)
            .has(0, ".hpp")
            .ends_with_status(0);
    }
}

#[test]
fn an_editor_shows_a_lambdas_captures() {
    let folder = Scratch::default();
    let mut editor = Editor::start(folder.command(&["dap"]));
    editor.ask("initialize", json!({"adapterID": "clstep"}));
    editor.send(
        "launch",
        json!({"program": built("stepped-O0"), "cwd": folder.path("")}),
    );
    editor.receive("event", "initialized");
    let breakpoints = json!([{"line": 28}]);
    editor.ask(
        "setBreakpoints",
        json!({"source": {"path": source("stepped.cpp")}, "breakpoints": breakpoints}),
    );
    editor.ask("configurationDone", json!({}));
    let (thread, frame) = editor.stop();
    assert_eq!(frame["name"], "main::lambda");
    let scopes = editor.ask("scopes", json!({"frameId": frame["id"]}));
    let mut shown = Vec::new();
    for scope in scopes["scopes"].as_array().unwrap() {
        let listed = editor.ask(
            "variables",
            json!({"variablesReference": scope["variablesReference"]}),
        );
        let variables = listed["variables"].as_array().unwrap().iter();
        shown.extend(variables.map(|it| json!([it["name"], it["value"]])));
    }
    for wanted in [["i", "5"], ["weight", "-20"], ["gravity", "10"]] {
        assert!(shown.contains(&json!(wanted)), "{shown:?}");
    }
    editor.ask("stepIn", thread);
    let (thread, frame) = editor.stop();
    assert_eq!(frame["line"], 29);
    editor.ask("continue", thread);
    assert_eq!(editor.receive("event", "exited")["exitCode"], 0);
    editor.quit();
}

#[test]
fn costs_and_coverage_are_at_the_users_lines() {
    let folder = Scratch::default();
    let run = |name: String| {
        let stdout = folder
            .clstep(&["profile", "--coverage=info", "--", &built(&name)])
            .clean_stdout();
        let coverage = folder.read("info");
        assert!(!coverage.contains("/include/"), "{coverage}");
        (stdout, coverage)
    };
    for level in LEVELS {
        let (stdout, coverage) = run(format!("costly{level}"));
        for part in [
            "costly.cpp:8: uncoalesced, factor 8: neighbouring work-items write `cells`",
            "costly.cpp:16: bank-conflict, factor 32",
            "pad each row of `tile` from 32 to 33 elements",
        ] {
            assert!(stdout.contains(part), "{stdout}");
        }
        for part in [
            "DA:8,1024\n",
            "DA:16,1024\n",
            "DA:21,0\n",
            "FNDA:0,main::lambda:21\n",
        ] {
            assert!(coverage.contains(part), "{coverage}");
        }
        run(format!("valid{level}"));
    }
}

#[test]
fn dpnp_agrees_with_numpy() {
    let (python, script) = (built("python/bin/python"), source("against_numpy.py"));
    let run = Scratch::default().clstep(&["exec", "--", &python, script.to_str().unwrap()]);
    let stdout = run.clean_stdout();
    assert!(stdout.ends_with(" agree, 0 differ\n"), "{stdout}");
}
