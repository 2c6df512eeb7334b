//! An output replaces its old file whole or not at all, and never replaces an input.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use clstep_tests::{Finished, Scratch, binary, finish};

const KERNEL: &str = r#"#include "step.inc"
kernel void k(global int *a) { printf("%d\n", a[get_global_id(0) + STEP]); }"#;
const LAUNCH: &str = "source = 'k.cl'\nglobal = [2]\n[args]\na = '@in.txt'\n";
const KNOWN: &str = "version = 1\n[[suppress]]\nkernel = \"other\"";

/// A launch that prints, and reads out of bounds.
fn launch() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("k.cl", KERNEL);
    scratch.write("step.inc", "#define STEP 1");
    scratch.write("launch.toml", LAUNCH);
    scratch.write("in.txt", "1 2");
    scratch.write("known.toml", KNOWN);
    scratch
}

fn run(scratch: &Scratch, words: &str) -> Finished {
    scratch.clstep(&Vec::from_iter(words.split(' ')))
}

fn names(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn an_output_that_names_an_input_is_refused() {
    let scratch = launch();
    for input in ["k.cl", "step.inc", "launch.toml", "in.txt", "known.toml"] {
        let before = scratch.read(input);
        symlink(input, scratch.path("soft.txt")).unwrap();
        fs::hard_link(scratch.path(input), scratch.path("hard.txt")).unwrap();
        let outputs = [
            format!("--report=./{input}"),
            "--log=soft.txt".into(),
            "--printf-json=hard.txt".into(),
            "--save=a=soft.txt".into(),
        ];
        for output in outputs {
            run(
                &scratch,
                &format!("run . --suppressions=known.toml {output}"),
            )
            .expect_refusal(&["would overwrite"]);
            assert_eq!(scratch.read(input), before, "{output}");
        }
        fs::remove_file(scratch.path("soft.txt")).unwrap();
        fs::remove_file(scratch.path("hard.txt")).unwrap();
    }
    for words in [
        "run . --gen-suppressions=launch.toml",
        "exec --report=in.txt -- cat ./in.txt",
        "exec --trace-output=k.cl -- true",
        "trace --chrome=in.txt -- sort --random-source=in.txt",
    ] {
        run(&scratch, words).expect_refusal(&["would overwrite"]);
    }
    assert_eq!(scratch.read("in.txt"), "1 2");
}

#[test]
fn two_outputs_cannot_share_a_file_but_can_share_a_stream() {
    let scratch = launch();
    run(&scratch, "run . --report=new.txt --save=a=./new.txt")
        .expect_refusal(&["--report and --save both name"]);
    let streamed = run(
        &scratch,
        "run . --report=/dev/stdout --printf-json=/dev/stdout",
    );
    let stdout = streamed.expect_status(1).stdout;
    assert!(
        stdout.contains("out-of-bounds") && stdout.contains("\"values\""),
        "{stdout}"
    );
}

#[test]
fn a_job_that_cannot_be_done_leaves_the_old_files() {
    let scratch = launch();
    scratch.write("old", "precious");
    let before = names(&scratch);
    for flag in ["--report", "--log", "--printf-json", "--gen-suppressions"] {
        run(&scratch, &format!("run . -DSTEP=( -Dint=( {flag}=old")).expect_status(2);
        run(&scratch, &format!("exec {flag}=old -- ./missing")).expect_status(2);
        run(&scratch, &format!("exec {flag}=old -- true")).expect_status(2);
        assert_eq!(scratch.read("old"), "precious", "{flag}");
    }
    assert_eq!(names(&scratch), before);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_short_one() {
    let scratch = launch();
    // This also unpacks the library, which the limit below would not allow.
    run(&scratch, "run . --save=a=old.txt").expect_status(1);
    let (before, old) = (names(&scratch), scratch.read("old.txt"));
    for output in [
        "--save=a=old.txt",
        "--printf-json=old.txt",
        "--printf-json=new",
        "--save=a=new.txt",
    ] {
        let mut shell = Command::new("sh");
        shell.current_dir(scratch.path(""));
        shell.args(["-c", "trap '' XFSZ; ulimit -f 8; exec \"$@\"", "sh"]);
        shell.arg(binary());
        shell.args(["run", ".", "--global=9000", "--arg=a=range:9001", output]);
        finish(&mut shell).expect_refusal(&["cannot write", "too large"]);
        assert_eq!(
            (&names(&scratch), &scratch.read("old.txt")),
            (&before, &old)
        );
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_links() {
    let scratch = launch();
    scratch.write("private", "old");
    fs::set_permissions(scratch.path("private"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("private", scratch.path("link")).unwrap();
    run(&scratch, "run . --report=link").expect_status(1);
    assert_eq!(scratch.report("private")[0]["kind"], "out-of-bounds");
    let mode = scratch
        .path("private")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn generated_suppressions_extend_the_file_that_is_read() {
    let scratch = launch();
    run(
        &scratch,
        "run . --suppressions=./known.toml --gen-suppressions=known.toml",
    )
    .expect_status(1);
    assert!(scratch.read("known.toml").starts_with(KNOWN));
    run(&scratch, "run . --suppressions=known.toml").expect_status(0);
}
