//! `--save`, `--expect`, `--report`, suppressions and exit statuses.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use clstep_tests::{Scratch, finish, repository};
use serde_json::json;

use crate::passed;

fn example(name: &str) -> String {
    repository()
        .join("kernels")
        .join(name)
        .display()
        .to_string()
}

#[test]
#[ignore = "needs Python with NumPy"]
fn saved_files_read_back() {
    let scratch = Scratch::default();
    for name in ["x.npy", "x.bin", "x.txt", "x.csv"] {
        let flags = ["--arg=x=random:5:-1e9:1e9", &format!("--save=x={name}")];
        let first = passed(&scratch, "", "global float3 *x", &flags).clean_stdout();
        assert_eq!(
            passed(
                &scratch,
                "",
                "global float3 *x",
                &[&format!("--arg=x=@{name}")]
            )
            .clean_stdout(),
            first
        );
    }
    assert_eq!(
        scratch.python("import numpy; a = numpy.load('x.npy'); print(a.shape, a.dtype)"),
        "(5, 3) float32\n"
    );
}

#[test]
fn pictures_read_back_as_images_and_as_buffers() {
    let scratch = Scratch::default();
    let image =
        "--arg=x={ image = [2, 1], format = 'rgba:float', data = [0, 0.2, 1, 1, 2, -1, 0.6, 1] }";
    passed(&scratch, "", "image2d_t x", &[image, "--save=x=x.png"]).clean_stdout();
    passed(
        &scratch,
        "",
        "global uchar *x",
        &["--arg=x=[1]", "--save=x=y.png"],
    )
    .expect_refusal(&["two dimensions"]);
    for parameter in ["image2d_t x", "global uchar4 *x"] {
        let printed = passed(&scratch, "", parameter, &["--arg=x=@x.png"]).clean_stdout();
        assert_eq!(printed, "x = [0, 51, 255, 255, 255, 0, 153, 255]\n");
    }
}

#[test]
fn expectations_have_the_tolerances_of_compare() {
    let scratch = Scratch::default();
    let expect = |flags: &[&str]| {
        passed(
            &scratch,
            "",
            "global float *x",
            &[&["--arg=x=1,2"], flags].concat(),
        )
    };
    expect(&["--expect=x=1.0000002,2"]).clean_stdout();
    expect(&["--expect=x=1.0000002,2", "--exact"]).expect_status(1);
    expect(&["--expect=x=1.0000002,2", "--ulp=1", "--error-exitcode=7"]).expect_status(7);
    expect(&["--expect=x=1,2.1", "--rel=0.05"]).clean_stdout();
    expect(&["--expect=x=1,2.1", "--abs=0.11"]).clean_stdout();
    expect(&["--expect=x=1,nan", "--abs=1e30"]).expect_status(1);
    expect(&["--expect=x=zeros:3"]).expect_refusal(&["it has 3 elements, but the buffer has 2"]);
    assert_eq!(
        expect(&["--expect=x=1,2.5"]).expect_status(1).stderr,
        "error: 'x' is not as expected in 1 of 2 elements\n  x[1]: got 2, expected 2.5 (2097152 ulp)\n"
    );
}

#[test]
fn a_report_is_empty_or_has_a_line_for_each_finding() {
    let scratch = Scratch::default();
    scratch.write("report", "stale");
    scratch
        .clstep(&["run", &example("saxpy"), "--report=report"])
        .clean_stdout();
    assert_eq!(scratch.read("report"), "");

    let stderr = scratch
        .clstep(&["run", &example("bug-blur"), "--report=report"])
        .expect_status(1)
        .stderr;
    assert!(stderr.contains("clstep debug --item 7 --at "), "{stderr}");
    let [line] = &scratch.report("report")[..] else {
        panic!("{}", scratch.read("report"))
    };
    let fields = [
        "version",
        "type",
        "kernel",
        "launch",
        "kind",
        "line",
        "work_item",
        "count",
    ];
    assert_eq!(
        json!(fields.map(|key| &line[key])),
        json!([1, "finding", "blur", 1, "out-of-bounds", 6, [7, 0, 0], 1])
    );
    assert!(line["process"].is_u64() && line["related"].is_array());
}

#[test]
fn generated_suppressions_silence_only_their_findings() {
    let scratch = Scratch::default();
    scratch
        .clstep(&["run", &example("bug-blur"), "--gen-suppressions=known"])
        .expect_status(1);
    scratch
        .clstep(&["run", &example("bug-blur"), "--suppressions=known"])
        .clean_stdout();
    scratch
        .clstep(&["run", &example("bug-nearest"), "--suppressions=known"])
        .expect_status(1);

    scratch.write(
        "known",
        "[[suppress]]\nkernel = 'near*'\nfile = 'bug-nearest.cl'",
    );
    scratch
        .clstep(&["run", &example("bug-nearest"), "--suppressions=known"])
        .clean_stdout();
    scratch.write("known", "[[suppress]]\nkind = 'race'");
    scratch
        .clstep(&["run", &example("saxpy"), "--suppressions=known"])
        .expect_refusal(&["'race' is no kind"]);
}

#[test]
fn variables_stand_for_flags() {
    let scratch = Scratch::default();
    let mut command = scratch.command(&["run", &example("collatz")]);
    let printed = finish(
        command
            .env("CLSTEP_ONLY_ITEMS", "0\n3")
            .env("CLSTEP_TAG", "0"),
    )
    .clean_stdout();
    assert_eq!(printed, " 1: (0 steps)\n 4: 2 1 (2 steps)\n");
}

const ENDLESS: &str = r#"kernel void endless(volatile global int *x) {
    for (int line = 0; line < 100001; line++) printf("line %d\n", line);
    for (ulong n = 1; n && !x[0]; n++) {}
}"#;

#[test]
fn ctrl_c_loses_no_print() {
    let scratch = Scratch::default();
    scratch.write("endless.cl", ENDLESS);
    let mut command = scratch.command(&["run", "endless.cl", "--global=1", "--arg=x=[0]"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut printed) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    stdout.read_line(&mut printed).unwrap();
    finish(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())])).expect_status(0);
    stdout.read_to_string(&mut printed).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert!(
        printed
            .lines()
            .enumerate()
            .all(|(at, line)| line == format!("line {at}"))
            && printed.ends_with('\n')
    );
}

#[test]
fn a_timeout_is_a_finding_and_loses_no_print() {
    let scratch = Scratch::default();
    scratch.write("endless.cl", ENDLESS.replace("100001", "3"));
    let flags = [
        "run",
        "endless.cl",
        "--global=1",
        "--arg=x=[0]",
        "--timeout=1",
        "--report=report",
    ];
    assert_eq!(
        scratch.clstep(&flags).expect_status(1).stdout,
        "line 0\nline 1\nline 2\n"
    );
    assert_eq!(scratch.report("report")[0]["kind"], "timeout");
}

#[test]
#[ignore = "needs Python"]
fn a_terminal_gets_a_progress_bar_and_short_buffers() {
    let scratch = Scratch::default();
    scratch.write(
        "endless.cl",
        "kernel void endless(volatile global int *x) { for (ulong n = 1; n && !x[0]; n++) {} }",
    );
    let on_terminal = |flags: &str| {
        let words = format!(
            "{:?} run endless.cl --global=256 {flags}",
            clstep_tests::binary()
        );
        scratch.python(&format!(
            "import pty, shlex; pty.spawn(shlex.split({words:?}))"
        ))
    };
    let shown = on_terminal("--arg=x=[0] --timeout=2");
    assert!(
        shown.contains("\rendless [      ") && shown.contains("] 0%, 1 s"),
        "{shown:?}"
    );
    let shown = on_terminal("--arg=x=range:1000:1 --print=x");
    assert!(shown.contains(", 32, ... 936 more ..., 969, "), "{shown:?}");
}
