//! `--probe`, `--table`, `--summary` and `--printf-json`, in one launch and in a program.

use clstep_tests::{Finished, Scratch};
use serde_json::json;

const KERNEL: &str = "\
typedef struct { float2 pos; int age; } Particle;
kernel void ramp(global float *out, int step) {
    int i = get_global_id(0) + get_global_size(0) * get_global_id(1);
    float v = i == 5 ? NAN : (i - 2) * 0.5f + step;
    Particle p = {(float2)(v, 0.1f), i};
    out[i] = v;
}
kernel void other(global float *out, int step) {
    printf(\"step %d\\n\", step);
}";

/// Launches `ramp` with the steps 10 and 30, and `other` between them. It ends unannounced.
const PROGRAM: &str = "\
import os, numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, open('k.cl').read()).build(cache_dir=False)
out = cl.Buffer(context, 0, 32)
for name, size, step in ('ramp', 8, 10), ('other', 1, 20), ('ramp', 8, 30):
    cl.Kernel(program, name)(queue, (size,), None, out, np.int32(step))
queue.finish()
os._exit(0)
";

fn scratch() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("k.cl", KERNEL);
    scratch.write("app.py", PROGRAM);
    scratch
}

fn run(scratch: &Scratch, flags: &[&str]) -> Finished {
    let launch = "run k.cl --kernel=ramp --global=4,2 --arg=out=zeros:8 --arg=step=0";
    scratch.clstep(&[&Vec::from_iter(launch.split(' ')), flags].concat())
}

fn exec(scratch: &Scratch, flags: &[&str]) -> Finished {
    scratch.clstep(&[&["exec"], flags, &["--", "/usr/bin/python3", "app.py"]].concat())
}

#[test]
fn a_probe_prints_its_expressions_where_its_condition_holds() {
    assert_eq!(
        run(&scratch(), &["--probe=6:i,fmin(v, 2.0f) if i > 5"]).clean_stdout(),
        "[2,1,0] k.cl:6: i = 6, fmin(v, 2.0f) = 2\n[3,1,0] k.cl:6: i = 7, fmin(v, 2.0f) = 2\n"
    );
}

#[test]
fn a_condition_guards_the_expressions() {
    let scratch = scratch();
    let guarded = run(&scratch, &["--probe=6:out[i * 8] if i < 1"]);
    assert_eq!(guarded.clean_stdout(), "[0,0,0] k.cl:6: out[i * 8] = 0\n");
    let overrun = run(&scratch, &["--probe=6:out[i * 8] if i < 2"]).expect_status(1);
    assert!(overrun.stderr.contains("may come from --probe"));
    let own = run(&scratch, &["--probe=6:v", "--arg=out=zeros:7"]).expect_status(1);
    assert!(!own.stderr.contains("may come from --probe"));
    assert_eq!(run(&scratch, &["--probe=6:v if i > 9"]).clean_stdout(), "");
}

#[test]
fn a_faulty_probe_is_refused_and_keeps_the_old_table() {
    let scratch = scratch();
    scratch.write("t.csv", "old");
    for (flag, words) in [
        ("--probe=6:v,w", "`w` is not declared"),
        ("--probe=6:v if w", "`w` is not declared"),
        ("--probe=6:v if i = 3", "compare with `==`"),
        ("--probe=6:v,", "an expression is missing"),
        ("--probe=6:v if", "a condition must follow"),
        ("--tag", "need a --probe"),
    ] {
        run(&scratch, &[flag, "--table=t.csv"]).expect_refusal(&[words]);
        assert_eq!(scratch.read("t.csv"), "old");
    }
    run(&scratch, &["--probe=6:v", "--table=k.cl"]).expect_refusal(&["would overwrite"]);
}

#[test]
fn a_table_has_a_column_for_each_expression() {
    let scratch = scratch();
    let flags = [
        "--probe=4:i if i == 5",
        "--probe=6:v,p.pos,i if i > 4 && i < 7",
        "--table=t.csv",
    ];
    assert_eq!(run(&scratch, &flags).clean_stdout(), "");
    let expected = "\
launch,kernel,x,y,z,line,i,v,p.pos
1,ramp,1,1,0,4,5,,
1,ramp,1,1,0,6,5,nan,\"{nan, 0.1}\"
1,ramp,2,1,0,6,6,2,\"{2, 0.1}\"
";
    assert_eq!(scratch.read("t.csv"), expected);
}

#[test]
fn a_summary_is_the_same_in_any_order_and_on_any_threads() {
    let expected = "\
k.cl:6: v if i != 7
  count     7
  least     -1  [0,0,0] in launch 1
  greatest  2   [2,1,0] in launch 1
  NaNs      1   [1,1,0] in launch 1
k.cl:6: i / 4 if i != 7
  count     7
  least     0  [0,0,0] in launch 1
  greatest  1  [0,1,0] in launch 1
3:step if step
  count  0
";
    for order in ["--threads=1", "--threads=3", "--schedule=reverse"] {
        let probes = ["--probe=6:v,i / 4 if i != 7", "--probe=3:step if step"];
        let flags = [&probes[..], &["--summary", "--local=2,1", order]].concat();
        assert_eq!(run(&scratch(), &flags).clean_stdout(), expected, "{order}");
    }
}

#[test]
fn a_probes_json_has_typed_values() {
    let scratch = scratch();
    run(
        &scratch,
        &["--probe=6:i,p if i == 5", "--printf-json=p.jsonl"],
    )
    .clean_stdout();
    let text = "{pos = {nan, 0.1}, age = 5}";
    let expected = json!({
        "version": 1, "type": "probe", "launch": 1, "kernel": "ramp", "work_item": [1, 1, 0],
        "file": "k.cl", "line": 6, "text": format!("i = 5, p = {text}\n"),
        "values": [
            {"expression": "i", "type": "int", "value": 5, "text": "5"},
            {"expression": "p", "type": "Particle", "value": {"pos": ["nan", 0.1], "age": 5}, "text": text},
        ],
    });
    assert_eq!(scratch.report("p.jsonl"), [expected]);
}

#[test]
#[ignore = "needs pyopencl"]
fn probes_obey_the_selection() {
    let scratch = scratch();
    let probes = ["--probe=6:v if i == 2", "--probe=9:step", "--table=t.csv"];
    for (selection, rows) in [
        ("--launch=3", "3,ramp,2,0,0,6,30,\n"),
        ("--kernel=ramp", "1,ramp,2,0,0,6,10,\n3,ramp,2,0,0,6,30,\n"),
        ("--kernel=other", "2,other,0,0,0,9,,20\n"),
    ] {
        let flags = [&probes[..], &[selection, "--printf-json=p.jsonl"]].concat();
        assert_eq!(exec(&scratch, &flags).clean_stdout(), "step 20\n");
        let header = "launch,kernel,x,y,z,line,v,step\n";
        assert_eq!(scratch.read("t.csv"), format!("{header}{rows}"));
        let mut lines = scratch.report("p.jsonl").into_iter();
        let printf = lines.find(|line| line["type"] == "printf").unwrap();
        assert_eq!(
            (&printf["launch"], &printf["kernel"]),
            (&json!(2), &json!("other"))
        );
    }
}

#[test]
#[ignore = "needs pyopencl"]
fn a_launch_that_is_not_selected_evaluates_no_probe() {
    // The probe would read past the buffer's end in the first launch.
    let flags = ["--probe=6:out[30 - step] if i == 0", "--launch=3"];
    assert_eq!(
        exec(&scratch(), &flags).clean_stdout(),
        "step 20\n[0,0,0] k.cl:6: out[30 - step] = 9\n"
    );
}

#[test]
#[ignore = "needs pyopencl"]
fn one_summary_and_one_table_span_all_processes() {
    let scratch = scratch();
    let twice = "/usr/bin/python3 app.py; /usr/bin/python3 app.py";
    let flags = ["--probe=6:v", "--summary", "--table=t.csv", "--launch=3-6"];
    let finished = scratch.clstep(&[&["exec"], &flags[..], &["sh", "-c", twice]].concat());
    let expected = "\
step 20
step 20
k.cl:6: v
  count     24
  least     9     [0,0,0] in launch 4
  greatest  32.5  [7,0,0] in launch 3
  NaNs      3     [5,0,0] in launch 3, [5,0,0] in launch 4, [5,0,0] in launch 6
";
    assert_eq!(finished.clean_stdout(), expected);
    assert_eq!(scratch.read("t.csv").lines().count(), 25);
}
