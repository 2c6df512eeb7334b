//! `build`, `init`, `devices`, help, and mistakes on the command line.

use clstep_tests::{Scratch, finish};
use serde_json::json;

const EVERY_PARAMETER: &str = "
typedef struct { int count; float2 at[2]; union { int i; float f; }; } options;
kernel void all(global const float4 *in, global float4 *out, local int *scratch, constant int *table,
                uint n, float2 v, options o, read_only image2d_t picture, sampler_t how) {
    out[get_global_id(0)].x = in[get_global_id(0)].x + N * get_global_id(1) * 0;
}";

#[test]
fn build_lists_kernels_and_goes_on_after_an_error() {
    let scratch = Scratch::default();
    scratch.write(
        "good.cl",
        "kernel void a(global T *x, int n) {}\nkernel void b() {}",
    );
    scratch.write("bad.cl", "kernel void c() {\n    missing = 1;\n}");
    let listed = scratch
        .clstep(&["build", "good.cl", "-DT=float"])
        .clean_stdout();
    assert_eq!(
        listed,
        "kernel void a(global float *x, int n)\nkernel void b()\n"
    );

    let both = scratch.clstep(&["build", "bad.cl", "good.cl", "--build-options", "-D T=int"]);
    assert!(
        both.stdout
            .starts_with("good.cl: kernel void a(global int *x"),
        "{both:?}"
    );
    both.expect_refusal(&["bad.cl:2:5", "missing = 1;"]);
    scratch
        .clstep(&["build", "good.cl", "--build-options=-cl-fast"])
        .expect_refusal(&["-cl-fast"]);
}

#[test]
fn build_reports_messages_and_kernels_with_their_places() {
    let scratch = Scratch::default();
    let source = "#define TWICE(x) (x + N)\nkernel void k(global int *a) {\n    *a = TWICE(1);\n}";
    scratch.write("k.cl", source);
    scratch
        .clstep(&["build", "k.cl", "--report", "r.json"])
        .expect_status(2);
    let [error] = &scratch.report("r.json")[..] else {
        panic!("one error is due");
    };
    let fields = ["type", "severity", "file", "line", "column", "width"].map(|key| &error[key]);
    assert_eq!(
        json!(fields),
        json!(["diagnostic", "error", "k.cl", 3, 10, 8])
    );
    let message = "expanded from macro 'TWICE'";
    assert_eq!(
        error["related"],
        json!([{"message": message, "file": "k.cl", "line": 1, "column": 23, "width": 1}])
    );

    scratch.write("k.toml", "source = 'k.cl'\noptions = '-DN=2'");
    scratch
        .clstep(&["build", "k.toml", "--report", "r.json"])
        .clean_stdout();
    let [kernel] = &scratch.report("r.json")[..] else {
        panic!("one kernel is due");
    };
    let fields = ["type", "kernel", "signature", "line"].map(|key| &kernel[key]);
    assert_eq!(
        json!(fields),
        json!(["kernel", "k", "kernel void k(global int *a)", 2])
    );

    scratch
        .clstep(&["build", "k.toml", "--report", "k.toml"])
        .expect_refusal(&["would overwrite"]);
    assert!(scratch.read("k.toml").starts_with("source"));
}

#[test]
fn init_writes_a_launch_that_runs_and_overwrites_nothing() {
    let scratch = Scratch::default();
    scratch.write("source/all.cl", EVERY_PARAMETER);
    scratch.write("jobs/.keep", "");
    for (flags, launch) in [
        (&[][..], "."),
        (&["--output=jobs/all.toml"], "jobs/all.toml"),
    ] {
        let init = [&["init", "source/all.cl", "-DN=2"], flags].concat();
        scratch.clstep(&init).clean_stdout();
        scratch.clstep(&["run", launch]).clean_stdout();
        scratch.clstep(&init).expect_refusal(&["exists already"]);
    }
}

#[test]
fn mistakes_in_a_launch_say_what_to_do() {
    let scratch = Scratch::default();
    scratch.write(
        "two.cl",
        "kernel void a(int n) {}\nkernel void b() { local int l[64]; l[0] = 0; }",
    );
    for (flags, cause) in [
        (&["--global=1"][..], "choose with --kernel: a, b"),
        (&["--global=1", "--kernel=c"], "no kernel 'c'"),
        (&["--kernel=b"], "--global 1024"),
        (&["--kernel=b", "--global=0"], "cannot be 0"),
        (
            &["--kernel=b", "--global=10", "--local=4"],
            "does not divide",
        ),
        (
            &[
                "--kernel=b",
                "--global=8",
                "--local=8",
                "--max-work-group-size=4",
            ],
            "allows 4",
        ),
        (
            &["--kernel=b", "--global=1", "--local-mem-size=128"],
            "uses 256 bytes of local memory",
        ),
        (
            &["--kernel=a", "--global=1", "--arg=n=1", "--print=n"],
            "'n' is not a buffer",
        ),
        (
            &["--kernel=b", "--global=1", "--probe=40:n"],
            "--probe 40:n",
        ),
        (
            &["--kernel=b", "--global=1", "--report=no/such/folder"],
            "cannot write",
        ),
        (&["--checks=races"], "data-race"),
    ] {
        scratch
            .clstep(&[&["run", "two.cl"], flags].concat())
            .expect_refusal(&[cause]);
    }
    scratch
        .clstep(&["run", "missing.cl"])
        .expect_refusal(&["cannot read 'missing.cl'"]);
    scratch
        .clstep(&["run", "."])
        .expect_refusal(&["no launch.toml"]);
}

#[test]
#[ignore = "needs PoCL"]
fn devices_lists_pocl_and_says_why_a_driver_is_missing() {
    let scratch = Scratch::default();
    scratch.write(
        "vendors/pocl.icd",
        std::fs::read("/etc/OpenCL/vendors/pocl.icd").unwrap(),
    );
    scratch.write("vendors/gone.icd", "libgone.so\n");
    let listed = finish(
        scratch
            .command(&["devices"])
            .env("OCL_ICD_VENDORS", scratch.path("vendors")),
    )
    .clean_stdout();
    for part in [
        "Loader: /",
        "Portable Computing Language",
        "gone.icd names libgone.so, which cannot be loaded",
    ] {
        assert!(listed.contains(part), "{listed}");
    }
    assert!(!listed.contains("pocl.icd"), "{listed}");
}

#[test]
fn without_opencl_only_devices_and_compare_ask_for_it() {
    let scratch = Scratch::default();
    scratch.write("k.cl", "kernel void k() {}");
    for (variable, value) in [
        ("OCL_ICD_VENDORS", scratch.path("")),
        ("OPENCL_DYLIB_PATH", scratch.path("gone.so")),
    ] {
        let without = |args: &[&str]| finish(scratch.command(args).env(variable, &value));
        without(&["devices"]).expect_refusal(&["pocl-opencl-icd"]);
        without(&["compare", "k.cl", "--global=1"]).expect_refusal(&["pocl-opencl-icd"]);
        without(&["run", "k.cl", "--global=1"]).clean_stdout();
    }
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let scratch = Scratch::default();
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            scratch
                .clstep(&["completions", shell])
                .clean_stdout()
                .contains("only-items"),
            "{shell}"
        );
    }
    assert!(
        scratch
            .clstep(&["man"])
            .clean_stdout()
            .contains(".TH clstep")
    );
    scratch.clstep(&["man", "--output=pages"]).clean_stdout();
    assert!(scratch.read("pages/clstep-compare.1").contains("recorded"));
}

#[test]
fn a_launch_is_held_to_the_memory_in_the_flags() {
    let scratch = Scratch::default();
    scratch.write(
        "k.cl",
        "kernel void k(global int *a, global int *b, constant int *c) {}",
    );
    let launch = "run k.cl --global=1 --arg=a=zeros:256 --arg=b={alias='a'} --arg=c=zeros:256";
    let run = |flag| scratch.clstep(&launch.split(' ').chain([flag]).collect::<Vec<_>>());
    run("--global-mem-size=2K").clean_stdout();
    run("--global-mem-size=2047").expect_refusal(&["take 2048 bytes of global memory"]);
    run("--constant-mem-size=1KiB").clean_stdout();
    run("--constant-mem-size=1023").expect_refusal(&["`c` takes 1024 bytes of constant memory"]);
}

#[test]
fn what_doubles_forty_times_still_runs() {
    let scratch = Scratch::default();
    let mut source = String::from("typedef struct {} S0;\nint f0(int x) { return x; }\n");
    for (last, next) in (0..40).zip(1..) {
        source += &format!("typedef struct {{ S{last} a, b; }} S{next};\n");
        source += &format!("int f{next}(int x) {{ return f{last}(f{last}(x)); }}\n");
    }
    source += "kernel void k(global int *x) { S40 a, b; b = a; x[0] = x[0] ? f40(1) : 7; }";
    scratch.write("k.cl", source);
    let finished = scratch.clstep(&["run", "k.cl", "--global=1", "--arg=x=[0]", "--print=x"]);
    assert_eq!(finished.clean_stdout(), "x = [7]\n");
}

#[test]
fn a_kernel_that_is_too_large_to_compile_is_refused() {
    let scratch = Scratch::default();
    let body = "v += v;".repeat(50_000);
    scratch.write("k.cl", format!("kernel void k(int16 v) {{ {body} }}"));
    scratch
        .clstep(&["run", "k.cl", "--global=1", "--arg=v=1"])
        .expect_refusal(&["operations, but the limit is"]);
}
