//! `--print`, `--save` and `--view` under `exec`.

use std::fs;

use clstep_tests::{Finished, Scratch};

/// Launches `fill`, which leaves the last of four elements unwritten, and then `twice` three times.
const PROGRAM: &str = r#"
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
program = cl.Program(context, """
    kernel void fill(global int *data) { data[get_global_id(0)] = get_global_id(0) + 1; }
    kernel void twice(global int *data, global float *out) {
        int i = get_global_id(0);
        out[i] = (data[i] *= 2) / 4.0f;
    }""").build()
data, out = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for size in (16, 12))
program.fill(queue, (3,), None, data)
twice = program.twice
for _ in range(3):
    twice(queue, (3,), None, data, out)
queue.finish()
"#;

fn exec(scratch: &Scratch, flags: &str) -> Finished {
    scratch.write("app.py", PROGRAM);
    let words = format!("exec {flags} -- /usr/bin/python3 app.py app-0003.txt");
    let mut command = scratch.command(&Vec::from_iter(words.split_whitespace()));
    clstep_tests::finish(command.env("PYOPENCL_NO_CACHE", "1"))
}

fn files(scratch: &Scratch) -> String {
    let entries = fs::read_dir(scratch.path("")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names.join(" ")
}

#[test]
#[ignore = "needs pyopencl"]
fn one_launch_gets_the_name_that_was_given() {
    let scratch = Scratch::default();
    let flags = "--launch twice:2 --print out,data --save out=3.txt --view data=data.png";
    let printed = exec(&scratch, flags).clean_stdout();
    assert_eq!(
        printed,
        "launch 3, twice:\nout = [1, 2, 3]\ndata = [4, 8, 12, 0]\n"
    );
    assert_eq!(files(&scratch), "3.txt app.py data.png");
    assert_eq!(scratch.read("3.txt"), "1\n2\n3\n");
    // The gap was left by a launch that is not selected.
    let picture = fs::read(scratch.path("data.png")).unwrap();
    assert!(String::from_utf8_lossy(&picture).contains("1 unwritten: data[3]"));
}

#[test]
#[ignore = "needs pyopencl"]
fn several_launches_get_a_file_each() {
    let scratch = Scratch::default();
    let finished = exec(&scratch, "--save out=out.txt").expect_status(0);
    assert!(
        finished.stderr.contains("3 launches have a file each"),
        "{}",
        finished.stderr
    );
    assert_eq!(
        files(&scratch),
        "app.py out-0002.txt out-0003.txt out-0004.txt out.txt"
    );
    let contents = ["out-0002.txt", "out-0004.txt", "out.txt"].map(|name| scratch.read(name));
    assert_eq!(contents, ["0.5\n1\n1.5\n", "2\n4\n6\n", "2\n4\n6\n"]);
}

#[test]
#[ignore = "needs pyopencl"]
fn what_no_launch_has_is_said_and_replaces_nothing() {
    let scratch = Scratch::default();
    scratch.write("old.txt", "old");
    let flags = "--kernel fill --print dta --save out=old.txt --view data.x=x.png";
    exec(&scratch, flags).expect_refusal(&[
        "--print dta: no selected launch has that buffer\n  fill: data\n",
        "--save out: no selected launch has that buffer",
        "fill: 'data' has no member '.x'",
    ]);
    assert_eq!(files(&scratch), "app.py old.txt");
    assert_eq!(scratch.read("old.txt"), "old");
}

#[test]
#[ignore = "needs pyopencl"]
fn a_numbered_file_does_not_replace_an_input() {
    let scratch = Scratch::default();
    scratch.write("app-0003.txt", "input");
    exec(&scratch, "--save out=app.txt").expect_refusal(&["would overwrite 'app-0003.txt'"]);
    assert_eq!(scratch.read("app-0003.txt"), "input");
}
