//! Within one launch.

use clstep_tests::Scratch;
use serde_json::json;

use crate::{Answer, ask, data, marked};

/// Asks what the comment above a kernel asks, unless there is another `expression`.
fn ask_kernel(status: i32, kernel: &str, expression: Option<&str>, flags: &[&str]) -> Answer {
    let source = data("planted.cl");
    let before = source
        .split_once(&format!("\nkernel void {kernel}("))
        .expect(kernel)
        .0;
    let (asked, launch) = before
        .rsplit_once("// ")
        .unwrap()
        .1
        .split_once(" --global ")
        .unwrap();
    let mut words = vec![
        expression.unwrap_or(asked),
        "planted.cl",
        "--kernel",
        kernel,
        "--build-options=-cl-std=CL3.0",
        "--global",
    ];
    words.extend(launch.split(' ').chain(flags.iter().copied()));
    ask(status, &words)
}

#[test]
fn each_walk_ends_at_its_planted_bug() {
    let source = data("planted.cl");
    let kernels: Vec<_> = source
        .split("\nkernel void ")
        .skip(1)
        .map(|it| it.split_once('(').unwrap().0)
        .collect();
    assert!(kernels.len() >= 20);
    for kernel in kernels {
        let answer = ask_kernel((kernel == "out_of_bounds").into(), kernel, None, &[]);
        let line = marked("planted.cl", kernel);
        assert_eq!(answer.last()["line"], line, "{}", answer.finished.stdout);
        let command = answer.finished.stdout.lines().last().unwrap();
        assert!(
            command.starts_with("debug: clstep debug --item ")
                && command.contains(&format!("planted.cl:{line} ")),
            "{command}"
        );
    }
}

#[test]
fn a_step_has_the_fields_of_the_reference() {
    let answer = ask_kernel(0, "small_operand_stands_out", None, &[]);
    let mut last = answer.last().clone();
    last.as_object_mut().unwrap().remove("process");
    let expected = json!({
        "version": 1, "type": "step", "kernel": "small_operand_stands_out", "launch": 1,
        "work_item": [5, 0, 0], "file": "planted.cl", "line": marked("planted.cl", "small_operand_stands_out"),
        "expression": "small", "value": 40, "notes": ["since i == 5"], "others": [],
    });
    assert_eq!(last, expected);
    assert_eq!(answer.steps[0]["others"][0]["expression"], "large");
}

#[test]
fn it_says_how_a_value_came_about() {
    for (kernel, text) in [
        (
            "tiles",
            "rewritten 32 times; the largest change is number 20 of them",
        ),
        ("tiles", "since y == 5 and t + lx == 19"),
        ("skipped_assignment", "kept since i != 9 is false"),
        (
            "infinity_in_a_function",
            "the infinity is made here, by 1 / 0",
        ),
        ("lanes", "the NaN is made here, by sqrt(-0.5)"),
        ("tree", "repeated 6 times on the way"),
        (
            "atomic_sum",
            "updated by 512 atomics; the largest change is in launch 1, work-item [301]",
        ),
        ("collectives", "work-item [99] gave -140, one of 64"),
        (
            "in_a_macro",
            "since a branch in SCALED_ONCE(in[get_global_id(0)]) chose it",
        ),
        ("structs", "out[6].hits[1] = -4000"),
        ("pixels", "out[5,6].x = 0.9"),
    ] {
        ask_kernel(0, kernel, None, &[]).expect_text(text);
    }
}

#[test]
fn a_sound_value_goes_by_what_contributes_most() {
    let answer = ask_kernel(0, "small_operand_stands_out", Some("out[6]"), &[]);
    assert_eq!(answer.expressions(), ["out[6]", "large", "in[6]"]);
}

#[test]
fn follow_takes_another_way() {
    let follow = |status, name| {
        ask_kernel(
            status,
            "small_operand_stands_out",
            None,
            &["--follow", name],
        )
    };
    assert_eq!(
        follow(0, "large").expressions(),
        ["out[5]", "large", "in[5]"]
    );
    assert_eq!(follow(0, "small").expressions(), ["out[5]", "small"]);
    follow(2, "lar").expect_text("no step has an operand `lar`");
    follow(2, "3:large").expect_text("no step has an operand `3:large`");
    let past_the_end = ask_kernel(0, "rare_branch", None, &["--follow", "11:v"]);
    assert_eq!(past_the_end.last()["expression"], "in[37]");
}

#[test]
fn a_question_that_makes_no_sense_is_refused() {
    for (expression, words) in [
        (
            "nothing[1]",
            "no selected launch has a buffer that `nothing[1]` names; they have in, out",
        ),
        ("out[64]", "out of bounds: the buffer has 64 elements"),
        ("out[-1]", "out of bounds"),
        ("out[1] +", "`out[1] +` in launch 1 of `rare_branch`"),
        ("out[1] + 1", "`out[1] + 1` in launch 1 of `rare_branch`"),
    ] {
        let answer = ask_kernel(2, "rare_branch", Some(expression), &[]);
        answer.expect_text(words);
        assert!(answer.steps.is_empty());
    }
    ask_kernel(2, "pixels", Some("out[16,0]"), &[])
        .expect_text("name a pixel of this 16 x 16 x 1 image");
}

fn ask_source(body: &str, flags: &[&str]) -> (clstep_tests::Finished, usize) {
    let scratch = Scratch::default();
    scratch.write(
        "k.cl",
        format!("kernel void k(global int *out) {{\nint v0 = out[0];\n{body}}}"),
    );
    let finished = scratch.clstep(
        &[
            &[
                "why",
                "out[0]",
                "k.cl",
                "--global=1",
                "--arg=out=[1]",
                "--report=report",
            ],
            flags,
        ]
        .concat(),
    );
    (finished, scratch.report("report").len())
}

#[test]
fn a_long_way_keeps_its_two_ends() {
    let lines: String = (0..100)
        .map(|at| format!("int v{} = v{at} + 1;\n", at + 1))
        .collect();
    let (finished, steps) = ask_source(&(lines + "out[0] = v100;"), &[]);
    let text = finished.clean_stdout();
    assert!((39..=40).contains(&steps), "{text}");
    assert!(
        text.starts_with("out[0] = 101")
            && text.contains("steps are left out")
            && text.contains("\nv0 = 1 "),
        "{text}"
    );
}

#[test]
fn a_work_item_past_the_bound_is_said() {
    let body = "for (int i = 0; i < 100000; i++) v0 += i % 7;\nout[0] = v0;";
    ask_source(body, &["--max-history=8M"])
        .0
        .expect_refusal(&["computes more than", "--max-history"]);
}
