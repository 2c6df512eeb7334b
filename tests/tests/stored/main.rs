//! Files that a released clstep stored must open, whole, in every later version.
//!
//! Each folder is named after the release that wrote its files, or that read them where users write
//! such files by hand. Never edit them: add a folder for a new release.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use clstep_tests::{Finished, Scratch, clstep, finish, repository};

fn here(path: &str) -> PathBuf {
    repository().join("tests/tests/stored").join(path)
}

fn command(words: &str) -> Command {
    let mut command = clstep();
    command.current_dir(here("0.1.0")).args(words.split(' '));
    command
}

fn run(words: &str) -> Finished {
    finish(&mut command(words))
}

/// Runs a scenario of `host.c` under a command.
fn run_host(words: &str, scenario: &str) -> Finished {
    static HOST: LazyLock<PathBuf> = LazyLock::new(|| {
        let host = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stored-host");
        let mut compiler = Command::new("cc");
        compiler.arg(here("host.c")).arg("-o").arg(&host);
        finish(compiler.arg("-lOpenCL")).expect_status(0);
        host
    });
    let mut command = command(words);
    finish(command.arg("--").arg(&*HOST).args(scenario.split(' ')))
}

#[test]
fn the_launch_file_of_init() {
    let printed = run("run init --print=out").clean_stdout();
    assert_eq!(printed, "out = [17, 19, 21, 23]\n");
}

#[test]
fn a_launch_file_with_every_key_and_kind_of_value() {
    let expected = [
        ("out", "342, 269, 55, 20"),
        ("list", "1, 2, 3"),
        ("fill", "1, 0.5, 1, 0.5"),
        ("range", "10, 8, 6"),
        ("random", "453, 953, 309, 485"),
        ("uninit", "0, 0"),
        ("bytes", "0, 255"),
        ("records", "{size = 1, grey = 0.25}, {size = 2, grey = nan}"),
        ("host", "0, 1, 2"),
        ("alias", "1, 2"),
        ("text", "5, -6"),
        ("csv", "0.5, 1, 1.5, 2"),
        ("tsv", "7, 8"),
        ("raw", "5, -6"),
        ("npy", "0.25, 4"),
        ("picture", "10, 30"),
        ("png", "1, 2, 3, 4"),
    ];
    let flags = expected.map(|(name, _)| format!("--print={name}"));
    let lines = expected.map(|(name, values)| format!("{name} = [{values}]\n"));
    let printed = finish(command("run keys").args(flags)).clean_stdout();
    assert_eq!(printed, lines.concat());

    // With other options, the file's `[expect]` fails.
    let stderr = run("run keys -DN=5").expect_status(1).stderr;
    assert!(stderr.contains("got 270, expected 269"), "{stderr}");
}

#[test]
fn a_capture_of_buffers_values_and_an_include() {
    assert_eq!(
        run("run captures/0001-buffers --print=out --print=tail").clean_stdout(),
        "first 1114\nout = [1114, 1112, 1118, 1116]\ntail = [28, 29, 30, 31]\n"
    );
}

#[test]
fn a_capture_of_images_and_a_sampler() {
    assert_eq!(
        run("run captures/0002-images --print=out").clean_stdout(),
        "out = [5, 6, 7, 8, 5, 6, 7, 8, 13, 14, 15, 16, 13, 14, 15, 16]\n"
    );
}

#[test]
fn a_capture_keeps_its_number_and_its_unwritten_bytes() {
    let scratch = Scratch::default();
    let mut command = command("run captures/0003-unwritten --report");
    finish(command.arg(scratch.path("report"))).expect_status(1);
    let [finding] = &scratch.report("report")[..] else {
        panic!("{}", scratch.read("report"));
    };
    assert_eq!(finding["kind"], "uninitialized");
    assert_eq!(finding["launch"], 3);
    assert_eq!(finding["work_item"], serde_json::json!([1, 0, 0]));
}

#[test]
fn a_capture_of_a_linked_program() {
    let printed = run("run captures/0004-apply --print=x").clean_stdout();
    assert_eq!(printed, "x = [116]\n");
}

#[test]
fn captures_keep_the_device_and_its_outputs() {
    for name in ["0001-buffers", "0002-images", "0004-apply"] {
        let scratch = Scratch::default();
        let mut command = command(&format!("compare --recorded captures/{name} --report"));
        finish(command.arg(scratch.path("report"))).expect_status(0);
        let comparison = &scratch.report("report")[0];
        assert_eq!(comparison["verdict"], "identical", "{name}");
        assert_eq!(comparison["device"], "pthread-haswell-AMD EPYC", "{name}");
    }
}

#[test]
fn suppressions_of_a_kernel() {
    let stderr = run("run suppressions").expect_status(1).stderr;
    assert_eq!(stderr.matches("error[").count(), 4, "{stderr}");
    // `--gen-suppressions` wrote the first; the second has every key.
    for name in ["kernel", "keys"] {
        let words = format!("run suppressions --suppressions=suppressions/{name}.toml");
        assert_eq!(run(&words).clean_stdout(), "");
    }
}

#[test]
#[ignore = "needs cc with OpenCL headers"]
fn suppressions_of_a_call() {
    run_host("exec", "empty_buffer").expect_status(1);
    let words = "exec --suppressions=suppressions/calls.toml";
    assert_eq!(run_host(words, "empty_buffer").clean_stdout(), "");
}

#[test]
#[ignore = "needs cc with OpenCL headers"]
fn a_program_binary() {
    let ran = run_host("exec", "executable binaries/executable.bin");
    assert_eq!(ran.clean_stdout(), "24\n");
}

#[test]
#[ignore = "needs cc with OpenCL headers"]
fn a_compiled_object_and_a_library() {
    let ran = run_host("exec", "linked binaries/object.bin binaries/library.bin");
    assert_eq!(ran.clean_stdout(), "116\n");
}
