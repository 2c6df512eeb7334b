//! `.sim` files against the real Oclgrind, and its flags.

use std::process::Command;

use clstep_tests::{Scratch, finish};

const SOURCE: &str = r#"
typedef struct { int a; int b; } pair;
kernel void floats(global float4 *v, global double *d, float k) { v[0].x *= k; d[0] /= 3; printf("k = %g\n", k); }
kernel void bytes(global char *c, global uchar *u, global short *s, global ulong *l) {}
kernel void mixed(global pair *p, constant int *c, local int *l, global int *none, global void *raw, int2 v) {
    l[0] = c[0] + v.y;
    p[get_global_id(1)].b = l[0] + (none == 0);
}
"#;

fn simulation(rest: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("k.cl", SOURCE);
    scratch.write("folder/k.sim", format!("# A comment.\nk.cl {rest}\n"));
    scratch
}

#[test]
#[ignore = "needs Oclgrind"]
fn dumps_are_those_of_oclgrind() {
    for rest in [
        "floats 1 1 1 1 1 1\n<size=32 range=1:0.5:4.5 dump>\n<size=24 dump> 1 1e-5\n123456789\n<size=4> 3",
        "floats 1 1 1 1 1 1\n<size=64 range=0:0.1:1.5 dump>\n<dump hex size=8 fill=4.5>\n<size=4 fill=-1e10>",
        "floats 1 1 1 1 1 1\n<size=16 hex uint dump> 3f800000 0x0 1 ffffffff\n<size=16 range=9:-4:5 dump>\n<size=4> 2 extra",
        "bytes 1 1 1 1 1 1\n<size=3 dump> -128 010 127\n<size=2 dump fill=255>\n<size=6 range=1:-2:-3 dump>\n<size=8 dump> -1",
        "bytes 1 1 1 1 1 1\n<size=2 hex dump> -1 7f\n<size=3 hex dump range=a:1:c>\n<size=2 hex dump> -2\n<size=8 noinit hex dump>",
        "mixed 1 2 1 1 1 1\n<size=16 int fill=1 dump>\n<size=4 dump> 5\n<size=4>\n<null>\n<size=2 ro dump> 1 2\n<size=8> 1 2",
    ] {
        let scratch = simulation(rest);
        let theirs = finish(
            Command::new("oclgrind-kernel")
                .current_dir(scratch.path(""))
                .arg("folder/k.sim"),
        );
        assert_eq!(
            scratch.clstep(&["run", "folder/k.sim"]).clean_stdout(),
            theirs.clean_stdout(),
            "{rest}"
        );
    }
}

#[test]
fn mistakes_name_their_line() {
    for (headers, cause) in [
        (
            "<size=16> 1 2 3\n<size=8 fill=0>",
            "k.sim:3: argument 'v': expected 4 values, but found 3",
        ),
        (
            "<size=16 range=1:1:9>",
            "gives 9 values, but the size needs 4",
        ),
        ("<size=16 range=1e999:1:9>", "the range gives"),
        ("<size=15 fill=0>", "not a multiple"),
        ("<fill=0>", "needs size=BYTES"),
        ("<size=16 fill=0 noinit>", "only one of"),
        ("<size=16 zero>", "unknown attribute 'zero'"),
        ("<size=16 fill=0>", "no header for 'd'"),
        (
            "<size=16 fill=0>\n<size=8 fill=0>\n<size=4 dump> 1",
            "for global and constant pointers",
        ),
        (
            "<size=16 fill=0>\n<size=8 fill=0>\n<size=4> 1\n2",
            "k.sim:6: '2' follows the last argument",
        ),
    ] {
        let scratch = simulation(&format!("floats 1 1 1 1 1 1\n{headers}"));
        scratch
            .clstep(&["run", "folder/k.sim"])
            .expect_refusal(&[cause]);
    }
}

#[test]
fn access_and_noinit_are_checked() {
    for (attributes, kind) in [("ro fill=0", "invalid-access"), ("noinit", "uninitialized")] {
        let scratch = simulation(&format!(
            "floats 1 1 1 1 1 1\n<size=16 {attributes}>\n<size=8> 1\n<size=4> 1"
        ));
        scratch
            .clstep(&["run", "folder/k.sim", "--report=report"])
            .expect_status(1);
        assert_eq!(scratch.report("report")[0]["kind"], kind);
    }
}

#[test]
fn long_flags_work_or_say_what_to_use() {
    let scratch = simulation("floats 1 1 1 1 1 1\n<size=16 noinit>\n<size=8> 1\n<size=4> 1");
    let run = |flags: &str| {
        scratch.clstep(
            &[
                &["run", "folder/k.sim"][..],
                &flags.split(' ').collect::<Vec<_>>(),
            ]
            .concat(),
        )
    };
    run("--checks bounds --data-races --check-api --num-threads 1 --max-wgsize 64 --compute-units 2").clean_stdout();
    assert_eq!(
        run("--checks bounds --uninitialized --log log --max-errors 5")
            .expect_status(1)
            .stderr,
        ""
    );
    assert!(scratch.read("log").contains("uninitialized"));

    let counts = run("--checks bounds --inst-counts").clean_stdout();
    assert!(
        counts.contains("bytes written") && counts.contains("k.cl:3: kernel void floats"),
        "{counts}"
    );
    run("--interactive").expect_refusal(&["clstep debug"]);
    run("--quick").expect_refusal(&["--checks bounds"]);
    run("--plugins a.so").expect_refusal(&["--report"]);
    run("-q").expect_refusal(&["unexpected argument"]);
}
