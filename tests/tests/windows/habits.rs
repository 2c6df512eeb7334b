//! Paths, files, the console and the cache.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use clstep_tests::{finish, repository};

use crate::support::{Place, assert_has, installed, on_drive};

#[test]
fn sources_and_paths_are_taken_as_windows_writes_them() {
    let place = Place::new();
    let source = "\u{feff}#include \"sub\\\u{e4}.h\"\r\nkernel void k(global int *out) {\r\n    out[1] = \\\r\n N;\r\n}\r\n";
    let utf_16 = Vec::from_iter(source.encode_utf16().flat_map(u16::to_le_bytes));
    place.files.write("my kernels/k.cl", utf_16);
    place
        .files
        .write("my headers/sub/\u{e4}.h", "\u{feff}#define N 7\r\n");
    let headers = on_drive(place.files.path("my headers/"));
    let run = |count: &str, flags: &[&str]| {
        let words = [
            "run",
            "my kernels\\k.cl",
            "--global=1",
            "--print=out",
            "--arg",
            count,
        ];
        place.finish(place.clstep(&words).args(flags))
    };
    let options = format!("--build-options=-I \"{headers}\" -w");
    for flags in [&["-I", &headers][..], &[&options]] {
        assert_has(&run("out=zeros:2", flags).clean_stdout(), "7");
    }
    let faulty = run("out=zeros:1", &["-I", "my headers"]).expect_status(1);
    assert_has(&faulty.stderr, "my kernels/k.cl:3:");
    assert_has(&faulty.stderr, " \"my kernels\\k.cl\" ");
}

#[test]
fn outputs_replace_old_files_and_spare_inputs() {
    let place = Place::new();
    let launch = "run pipeline.cl -DOFFSET=1 --kernel overrun --global 4 --arg values=zeros:4";
    for _ in 0..2 {
        place
            .run(&format!(
                "{launch} --report r.jsonl --save values=v.npy --log NUL"
            ))
            .expect_status(1);
        assert_eq!(place.files.report("r.jsonl").len(), 1);
    }
    place
        .run(&format!("{launch} --report .\\PIPELINE.H"))
        .expect_refusal(&["overwrite"]);
    let files = fs::read_dir(place.files.path("")).unwrap();
    let mut names = Vec::from_iter(files.map(|it| it.unwrap().file_name()));
    names.sort();
    assert_eq!(names, ["pipeline.cl", "pipeline.h", "r.jsonl", "v.npy"]);
}

#[test]
fn examples_give_the_same_bits_and_words_as_on_linux() {
    let place = Place::new();
    let entries = repository().join("kernels").read_dir().unwrap();
    for folder in entries
        .map(|it| it.unwrap().path())
        .filter(|it| it.is_dir())
    {
        let words = ["run", folder.to_str().unwrap()];
        let (ours, linux) = (
            finish(&mut place.clstep(&words)),
            place.files.clstep(&words),
        );
        assert_eq!(
            (ours.status, ours.stdout, ours.stderr),
            (linux.status, linux.stdout, linux.stderr)
        );
    }
}

#[test]
fn faulty_kernels_get_linuxs_reports_but_for_the_shells_quotes() {
    let unquoted = |report: &str| {
        let line = |line: &str| match line.contains("= debug: ") {
            true => line.replace(['\'', '"', '\\'], ""),
            false => line.into(),
        };
        Vec::from_iter(report.lines().map(line))
    };
    let (place, folder) = (
        Place::new(),
        repository().join("tests/tests/findings/faulty"),
    );
    let files = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    for kernel in files.filter(|it| it.extension().is_some_and(|end| end == "cl")) {
        let source = fs::read_to_string(&kernel).unwrap();
        let flags = source.lines().next().unwrap().trim_start_matches("//");
        let mut command = place.clstep(&["run"]);
        command
            .current_dir(&folder)
            .arg(kernel.file_name().unwrap());
        let report = finish(command.args(flags.split_whitespace()))
            .expect_status(1)
            .stderr;
        let expected = fs::read_to_string(kernel.with_extension("stderr")).unwrap();
        assert_eq!(unquoted(&report), unquoted(&expected));
    }
}

#[test]
fn ctrl_c_stops_a_kernel_and_keeps_its_findings() {
    let place = Place::new();
    let source = "kernel void k(volatile global int *v) { v[1] = 0; printf(\"in\\n\"); for (ulong i = 0; ++i;) v[0] = i; }";
    place.files.write("k.cl", source);
    let mut command = place.clstep(&["run", "k.cl", "--global=1", "--arg=v=zeros:1"]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(child.stdout.take().unwrap());
    printed.read_line(&mut String::new()).unwrap();
    // Wine makes a console's event of the signal.
    finish(Command::new("kill").args(["-INT", &child.id().to_string()])).expect_status(0);
    let mut said = String::new();
    child
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut said)
        .unwrap();
    assert_has(&said, "out-of-bounds");
    // The low byte of STATUS_CONTROL_C_EXIT.
    assert_eq!(child.wait().unwrap().code(), Some(0x3a));
}

#[test]
fn the_cache_is_the_users_own_and_drops_old_copies() {
    let place = Place::new();
    for old in 0..6 {
        place
            .files
            .write(&format!("my cache/clstep/{old}/clstep.dll"), "");
    }
    let [cache, clstep] = [place.files.path("my cache"), installed("bin/clstep.exe")].map(on_drive);
    place.files.write(
        "run.cmd",
        format!("@set LOCALAPPDATA={cache}\r\n@{clstep} env --format json\r\n"),
    );
    let variables = place
        .finish(place.command("cmd").args(["/c", "run.cmd"]))
        .stdout;
    assert_has(&variables, "my cache\\\\clstep\\\\");
    let copies = place
        .files
        .path("my cache/clstep")
        .read_dir()
        .unwrap()
        .flatten();
    assert_eq!(copies.filter(|it| it.path().is_dir()).count(), 4);
}
