//! Across the launches of a program, and through its host.

use crate::{Answer, ask, marked};

fn ask_program(status: i32, name: &str, expression: &str, flags: &[&str]) -> Answer {
    ask(
        status,
        &[
            &[expression],
            flags,
            &["--", "/usr/bin/python3", "host.py", name],
        ]
        .concat(),
    )
}

#[test]
#[ignore = "needs pyopencl"]
fn each_walk_ends_in_the_launch_of_its_planted_bug() {
    for (name, expression, mark, launch, text) in [
        (
            "copies",
            "out[8]",
            "made",
            1,
            "copied by the host's clEnqueueCopyBuffer",
        ),
        ("argument", "out[3]", "made", 1, "given as an argument"),
        (
            "ping_pong",
            "new",
            "made",
            27,
            "rewritten 40 times; the largest change is in launch 28",
        ),
        (
            "stencil",
            "new[46]",
            "spread",
            11,
            "since step == 9 and i == 40",
        ),
        (
            "diffusion",
            "new[46]",
            "conducted",
            11,
            "since step == 9 and i == 40",
        ),
        ("atomics", "total[0]", "made", 27, "updated by 1280 atomics"),
        ("images", "out[40]", "made", 1, "image[0,5].y = 75"),
    ] {
        let answer = ask_program(0, name, expression, &[]);
        let last = answer.last();
        assert_eq!(
            last["line"],
            marked("programs.cl", mark),
            "{name}: {}",
            answer.finished.stdout
        );
        assert_eq!(
            (&last["launch"], &last["work_item"][0]),
            (&launch.into(), &40.into()),
            "{name}"
        );
        answer.expect_text(text);
        answer.expect_text(&format!(
            "--launch {launch} -- /usr/bin/python3 host.py {name}\n"
        ));
    }
}

#[test]
#[ignore = "needs pyopencl"]
fn the_host_can_be_the_origin() {
    let data = ask_program(0, "host_data", "out[5]", &[]);
    assert_eq!(data.last()["line"], marked("host.py", "wrote"));
    assert!(data.last()["launch"].is_null());

    let argument = ask_program(0, "odd_argument", "out[2]", &[]);
    assert_eq!(argument.expressions(), ["out[2]", "out[2]", "factor"]);
    assert_eq!(
        (&argument.last()["launch"], &argument.last()["value"]),
        (&12.into(), &3.into())
    );

    ask_program(1, "unwritten", "out[1]", &[])
        .expect_text("never written, by a kernel or by the host");
}

#[test]
#[ignore = "needs pyopencl"]
fn the_selection_says_when() {
    let answer = ask_program(0, "ping_pong", "made[40]", &["--launch", "make:14"]);
    assert_eq!(
        (&answer.steps[0]["launch"], &answer.steps[0]["value"]),
        (&27.into(), &75.into())
    );
    ask_program(2, "ping_pong", "new[0]", &["--kernel", "make"]).expect_text("they have made");
}

#[test]
#[ignore = "needs pyopencl"]
fn a_program_that_aborts_or_races_is_explained() {
    assert_eq!(
        ask_program(134, "aborts", "made[40]", &[]).last()["line"],
        marked("programs.cl", "made")
    );
    assert_eq!(
        ask_program(1, "race", "out[0]", &["--threads=1"]).last()["kernel"],
        "racy"
    );
}

#[test]
#[ignore = "needs pyopencl"]
fn reaching_the_bound_is_said() {
    ask_program(2, "forgetful", "out[40]", &["--max-history=1M"])
        .expect_text("has reached `--max-history`");
    assert_eq!(
        ask_program(0, "forgetful", "out[40]", &[]).last()["line"],
        marked("programs.cl", "made")
    );
}
