//! The binaries for ARM boards, under qemu. `scripts/test-arm` builds them and sets up the boards.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clstep_tests::{Scratch, clstep, finish, repository};

/// A file of a board: `run`, a script that starts `clstep` or a debugger, or one under `root/`.
fn on_board(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("CLSTEP_TEST_BOARDS").expect("scripts/test-arm sets it")).join(path)
}

fn board_clstep(board: &str) -> Command {
    let mut command = Command::new(on_board(board).join("clstep"));
    command.current_dir(repository());
    command
}

/// Steps through the launch of `blend` that the host program `pipeline` makes.
fn assert_opens_and_steps(capture: &Path) {
    finish(
        clstep()
            .args(["compare", "--recorded", "--exact"])
            .arg(capture),
    )
    .expect_status(0);
    let commands = ["next", "next", "p scratch[0]", "p terms", "p part[0]"];
    let mut debug = clstep();
    debug.args(["debug", "--batch"]).arg(capture);
    let said = finish(debug.args(commands.map(|it| format!("--ex={it}")))).stdout;
    for value in ["$1 = 200\n", "$2 = {add = 3, times = 2}\n", "$3 = 224\n"] {
        assert!(said.contains(value), "no {value:?} in:\n{said}");
    }
}

#[test]
fn a_capture_from_armv7_opens_and_steps() {
    assert_opens_and_steps(&repository().join("tests/tests/arm/armv7-capture"));
}

#[test]
#[ignore = "needs the boards of scripts/test-arm"]
fn armv7_traces_and_captures_a_program_that_links_its_driver() {
    let scratch = Scratch::default();
    let driver = on_board("armv7/root/usr/lib/oclgrind");
    let mut compiler = Command::new("arm-linux-gnueabihf-gcc");
    compiler.arg(repository().join("tests/tests/platform/hosts/pipeline.c"));
    compiler.args(["-idirafter", "/usr/include", "-Wl,--allow-shlib-undefined"]);
    // The driver calls itself by the loader's name, as Mali's does.
    fs::copy(
        driver.join("liboclgrind-rt.so"),
        scratch.path("libOpenCL.so"),
    )
    .unwrap();
    compiler
        .arg(scratch.path("libOpenCL.so"))
        .arg("-Wl,-rpath,$ORIGIN");
    finish(compiler.arg("-o").arg(scratch.path("host"))).expect_status(0);
    let watch = |words: &[&str]| {
        let mut command = board_clstep("armv7");
        // qemu does not redirect the calls with which Oclgrind looks for its precompiled header.
        command.env("OCLGRIND_DISABLE_PCH", "1");
        command.current_dir(scratch.path("")).args(words).arg("--");
        command
            .args(["qemu-arm-static", "-L"])
            .arg(on_board("armv7/root"));
        finish(command.args(["./host", "everything"])).expect_status(0)
    };

    let trace = watch(&["trace"]).stderr;
    for part in [
        "clSetKernelArg(kernel=kernel1:blend, index=1, size=4, value=buffer2) = CL_SUCCESS",
        "launch 1, blend, ran for",
    ] {
        assert!(trace.contains(part), "no {part:?} in:\n{trace}");
    }
    watch(&["capture", "--output=out"]);
    assert_opens_and_steps(&scratch.path("out/0001-blend"));
}

#[test]
#[ignore = "needs the boards of scripts/test-arm"]
fn armv7_says_that_it_has_no_emulator() {
    for words in ["run kernels/reduce", "debug kernels/reduce", "exec -- true"] {
        finish(board_clstep("armv7").args(words.split(' '))).expect_refusal(&["clstep capture"]);
    }
}

#[test]
#[ignore = "needs the boards of scripts/test-arm"]
fn aarch64_runs_the_examples_as_this_machine_does() {
    let examples = fs::read_dir(repository().join("kernels")).unwrap();
    for example in examples
        .map(|it| it.unwrap().path())
        .filter(|it| it.join("launch.toml").exists())
    {
        let [ours, theirs] = [clstep(), board_clstep("aarch64")].map(|mut command| {
            let done = finish(command.arg("run").arg(&example));
            (done.status, done.stdout, done.stderr)
        });
        assert_eq!(ours, theirs, "{}", example.display());
    }
}

#[test]
#[ignore = "needs the boards of scripts/test-arm"]
fn aarch64_steps_in_its_own_gdb() {
    let mut path = on_board("aarch64").into_os_string();
    path.push(":/usr/bin");
    let debug = |flags: &[&str]| {
        let mut command = board_clstep("aarch64");
        command.args(["debug", "kernels/matmul", "--batch", "--print=c"]);
        finish(command.args(flags).env("PATH", &path))
    };
    let commands = [
        "tbreak 12",
        "continue",
        "next",
        "p tile_a[0][1]",
        "set var sum = 1000",
        "continue",
    ]
    .map(|it| format!("--ex={it}"));
    let said = debug(&commands.each_ref().map(String::as_str)).stdout;
    for part in ["$1 = 1\n", "c = [2148, 1176,"] {
        assert!(said.contains(part), "no {part:?} in:\n{said}");
    }
    let plain = on_board("aarch64/gdb");
    debug(&["--debugger", plain.to_str().unwrap()]).expect_refusal(&["use gdb-multiarch"]);
}
