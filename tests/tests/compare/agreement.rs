//! The benchmark, the valid cases and the examples give PoCL's results.

use std::fs;
use std::path::Path;

use clstep_tests::{Scratch, repository};
use serde_json::Value;

use crate::{Compared, command, compare};

const UNFUSED: &str = "#pragma OPENCL FP_CONTRACT OFF\n";

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// The flags of a launch as the benchmark and the cases describe it, with arguments by position.
fn flags(scratch: &Scratch, source: &str, launch: &Value) -> String {
    let list = |value: &Value| value.to_string().trim_matches(['[', ']']).to_owned();
    let (kernel, options) = (
        launch["kernel"].as_str().unwrap(),
        launch["options"].as_str().unwrap_or_default(),
    );
    let mut flags = format!(
        "--kernel={kernel} --global={} --local={} {options}",
        list(&launch["global"]),
        list(&launch["local"])
    );
    let parameters = source
        .split(&format!("void {kernel}("))
        .nth(1)
        .unwrap()
        .split(',');
    for ((at, arg), parameter) in launch["args"]
        .as_array()
        .unwrap()
        .iter()
        .enumerate()
        .zip(parameters)
    {
        let count =
            arg["count"].as_u64().unwrap_or(0) / if parameter.contains("float4") { 4 } else { 1 };
        let value = match (&arg["init"], arg["buffer"].as_str()) {
            (init, Some(dtype)) => {
                let values = match init.as_str() {
                    Some("range") => format!("numpy.arange({})", arg["count"]),
                    Some(_) => "0".into(),
                    None => init.to_string(),
                };
                let array = format!(
                    "numpy.broadcast_to(numpy.array({values}, '{dtype}'), {})",
                    arg["count"]
                );
                scratch.python(&format!("import numpy; {array}.copy().tofile('{at}.bin')"));
                format!("@{at}.bin")
            }
            _ if arg["scalar"].is_string() => arg["value"].to_string(),
            _ if arg["local"].is_u64() => format!("{{local_bytes={}}}", arg["local"]),
            _ if arg["out"].is_string() => format!("zeros:{count}"),
            _ => format!("random:{count}:0:{}", arg["below"].as_u64().unwrap_or(1)),
        };
        flags += &format!(" --arg={at}={value}");
    }
    flags
}

#[test]
#[ignore = "needs PoCL"]
fn benchmark_kernels_agree_at_full_size() {
    let source = format!("{UNFUSED}{}", read("bench/kernels.cl"));
    for launch in serde_json::from_str::<Vec<Value>>(&read("bench/launches.json")).unwrap() {
        let scratch = Scratch::default();
        let flags = flags(&scratch, &source, &launch) + " --checks=bounds";
        let Compared { line, finished } =
            Compared::of(&scratch, &mut command(&scratch, &source, &flags));
        let has_math = ["nbody", "options"].contains(&launch["kernel"].as_str().unwrap());
        assert!(
            line["verdict"] == "identical" || has_math && line["verdict"] == "close",
            "{finished:?}"
        );
    }
}

#[test]
#[ignore = "needs PoCL"]
fn valid_cases_agree() {
    let mut count = 0;
    for folder in repository()
        .join("tests/suites/cases")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let case: Value = serde_json::from_str(&read(folder.join("case.json"))).unwrap();
        if case["finding"].is_null() {
            let (scratch, source) = (
                Scratch::default(),
                format!("{UNFUSED}{}", read(folder.join("kernel.cl"))),
            );
            let mut command = command(&scratch, &source, &flags(&scratch, &source, &case));
            let printed = Compared::of(&scratch, &mut command)
                .expect("identical", &[])
                .finished
                .clean_stdout();
            assert_eq!(printed, case["stdout"].as_str().unwrap_or_default());
            count += 1;
        }
    }
    assert!(count >= 9, "{count}");
}

#[test]
#[ignore = "needs PoCL"]
fn includes_macros_aliases_and_images_reach_the_device() {
    let scratch = Scratch::default();
    scratch.write("my headers/a.h", "#include \"../b.h\"\n");
    scratch.write("b.h", "#define B 3\n");
    let source = "#include <a.h>
        kernel void k(global int *x, global int *tail, read_only image2d_t in, sampler_t s, write_only image2d_t out) {
            tail[0] = TWICE(B) + __OPENCL_VERSION__ + __LINE__;
            write_imageui(out, (int2)(1, 0), read_imageui(in, s, (int2)(9, 1)));
        }";
    let mut command = command(
        &scratch,
        source,
        "--global=1 --arg=x=range:256 --arg=tail={alias='x',offset=512}",
    );
    command.args([
        "-I",
        "my headers",
        "-D",
        "TWICE(x)=(x + x)",
        "--arg=s={sampler='nearest,clamp-to-edge'}",
    ]);
    command.arg("--arg=in={image=[2,2],format='rgba:unsigned_int8',data='range:4'}");
    command.args([
        "--arg=out={image=[2,1],format='rgba:unsigned_int8'}",
        "--print=out",
    ]);
    let compared = Compared::of(&scratch, &mut command).expect("identical", &[]);
    assert_eq!(
        compared.finished.stdout,
        "out = [0, 0, 0, 0, 12, 13, 14, 15]\n"
    );
}

#[test]
#[ignore = "needs PoCL"]
fn both_sides_get_the_same_local_size_and_the_devices_macros() {
    let source = "kernel void k(global int *x) {
        #if defined(__clang__) && __clang_major__ > 3
            x[get_global_id(0)] = get_local_size(0) * __clang_major__;
        #endif
        }";
    compare(source, "--global=6000 --arg=x=zeros:6000").expect("identical", &[]);
}

#[test]
#[ignore = "needs PoCL"]
fn what_cannot_run_is_skipped_with_a_reason() {
    let compared =
        compare("kernel void k() { __asm__(\"nop\"); }", "--global=1").expect("skipped", &[]);
    assert!(
        compared.line["reason"]
            .as_str()
            .unwrap()
            .contains("assembly"),
        "{}",
        compared.line
    );
    let scratch = Scratch::default();
    scratch.write("k.cl", "kernel void k() {}");
    scratch
        .clstep(&["compare", "k.cl", "--global=1", "--device=clstep"])
        .expect_refusal(&["no device has 'clstep'"]);
}

#[test]
#[ignore = "needs PoCL"]
fn stored_addresses_are_not_held_against_the_device() {
    let flags = "--global=2 --arg=out=zeros:2";
    for source in [
        "kernel void k(global ulong *out) { out[get_global_id(0)] = (ulong)(out + 1); }",
        "struct node { global struct node *next; };
         kernel void k(global struct node *out) { out[get_global_id(0)].next = out; }",
    ] {
        compare(source, flags).expect("skipped", &[]);
    }
    let distance = "kernel void k(global ulong *out) {
        out[get_global_id(0)] = (ulong)(out + 1) - (ulong)out;
    }";
    compare(distance, flags).expect("identical", &[]);
}
