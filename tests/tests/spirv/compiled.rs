//! What clang makes of kernels, with and without optimisation.

use clstep_tests::{Scratch, ran_in_lanes};

use crate::{Module, here};

const LEVELS: [&str; 2] = ["-O0", "-O2"];

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn operations_give_what_they_give_from_source() {
    let launches = [
        "--kernel integers --global 1 --arg in=range:8",
        "--kernel floats --global 1 --arg in=range:8 --arg halves=zeros:8",
        "--kernel memory --global 1 --arg in=range:8",
        "--kernel images --global 1 --arg in={image=[3,2],format=\"rgba:float\",data=\"range:6\"}",
        "--kernel groups --global 4 --local 4 --arg in=range:8",
    ];
    let modules =
        LEVELS.map(|level| Module::compiled("operations.cl", &format!("-cl-std=CL2.0 {level}")));
    let source = here("operations.cl");
    for launch in launches {
        let command = [
            "run",
            source.to_str().unwrap(),
            "--build-options=-cl-std=CL2.0",
        ];
        let words: Vec<_> = command.into_iter().chain(launch.split(' ')).collect();
        let expected = Scratch::default().clstep(&words).clean_stdout();
        assert!(expected.lines().count() > 1);
        for module in &modules {
            assert_eq!(module.run(launch).clean_stdout(), expected, "{launch}");
        }
    }
}

fn run_rewritten(module: &Module, kernel: &str) -> clstep_tests::Finished {
    let global = if kernel.contains("_group") { 16 } else { 8 };
    module.run(&format!(
        "--kernel {kernel} --global {global} --local 8 --arg out=zeros:64 --checks all"
    ))
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn a_compilers_rewriting_gives_no_finding() {
    let source = std::fs::read_to_string(here("rewritten.cl")).unwrap();
    let names = source
        .split("kernel void ")
        .skip(1)
        .filter_map(|it| it.split('(').next());
    let modules =
        LEVELS.map(|level| Module::compiled("rewritten.cl", &format!("-cl-std=CL2.0 {level}")));
    for kernel in names {
        for module in &modules {
            assert_eq!(run_rewritten(module, kernel).clean_stdout(), "", "{kernel}");
        }
    }
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn true_races_in_rewritten_code_are_found_and_say_if_it_is_optimised() {
    for level in LEVELS {
        let module = Module::compiled("rewritten.cl", &format!("-DFAULTY {level}"));
        for kernel in ["one_lane_each", "chosen_load", "load_in_loop"] {
            let stderr = run_rewritten(&module, kernel).expect_status(1).stderr;
            assert!(stderr.contains("error[data-race]"), "{kernel}: {stderr}");
            assert_eq!(stderr.contains("`-g -O0`"), level == "-O2", "{stderr}");
        }
    }
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn kernels_run_in_lanes() {
    for level in LEVELS {
        let launch = "--kernel unwritten_array --global 1024 --arg out=zeros:1024 --show-lanes";
        let ran = Module::compiled("rewritten.cl", level).run(launch);
        assert!(ran_in_lanes(&ran.expect_status(0)), "{level}");
    }
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn constructors_run_before_the_first_launch() {
    let module = Module::compiled("objects.clcpp", "-cl-std=clc++2021 -O0");
    let ran = module.run("--kernel objects --global 1 --arg out=zeros:1 --print out");
    assert_eq!(ran.clean_stdout(), "out = [73]\n");
}

#[test]
#[ignore = "needs clang and llvm-spirv"]
fn a_module_is_listed_and_gets_a_launch_file() {
    let Module(scratch) = Module::compiled("rewritten.cl", "-O2");
    let listed = scratch.clstep(&["build", "k.spv"]).clean_stdout();
    assert!(
        listed.contains("kernel void padding(global int *out)"),
        "{listed}"
    );
    scratch
        .clstep(&["init", "k.spv", "--kernel", "counter_of_all_groups"])
        .expect_status(0);
    assert!(scratch.read("launch.toml").contains("source = \"k.spv\""));
    scratch.clstep(&["run", "."]).expect_status(0);
}
