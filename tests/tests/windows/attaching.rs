//! Reaching unmodified programs. Under Wine each is elevated, so the loader's variables do not count.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use clstep_tests::{finish, repository};

use crate::support::{Place, assert_has, installed, on_drive, python};

const ONLY_CLSTEP: &str = "1 platform, clstep;";

#[test]
fn a_program_that_imports_the_loader_is_reached_wherever_that_is() {
    let beside = Place::with_loader();
    let loader = installed("intel/Library/bin/OpenCL.dll");
    fs::copy(loader, beside.files.path("OpenCL.dll")).unwrap();
    for place in [Place::new(), beside].map(Place::with_pipeline) {
        assert_has(
            &place.run("exec -- pipeline describe").clean_stdout(),
            ONLY_CLSTEP,
        );
        assert_eq!(
            place.run("exec -- pipeline kernels scale").clean_stdout(),
            "3 6 9 12\n"
        );
        let faulty = place
            .run("exec -- .\\pipeline.exe kernels overrun")
            .expect_status(1);
        assert_has(&faulty.stderr, "pipeline.cl:13:");
        assert!(!faulty.stderr.contains("redirected"), "{}", faulty.stderr);
    }
}

#[test]
fn a_program_that_loads_opencl_is_reached_under_any_name() {
    let place = Place::new();
    place.compile("windows/opener.c", &[]);
    let loader = installed("intel/Library/bin/OpenCL.dll");
    fs::copy(&loader, place.files.path("renamed.dll")).unwrap();
    for name in ["OpenCL.dll", "opencl", &on_drive(loader), "renamed.dll"] {
        let finished = place.finish(&mut place.clstep(&["exec", "--", "opener", name]));
        assert_eq!(finished.clean_stdout(), "clstep\n", "{name}");
    }
}

#[test]
fn children_are_reached_and_share_the_report() {
    let place = Place::with_loader().with_pipeline();
    place.files.write(
        "parent.py",
        "import os, subprocess\n\
         subprocess.run(['pipeline', 'kernels', 'racy'], stderr=subprocess.DEVNULL)\n\
         os.system('pipeline kernels overrun')\n",
    );
    place.files.write(
        "script.cmd",
        format!("@{} parent.py\r\n", on_drive(python())),
    );
    let finished = place.run("exec --report report -- script").expect_status(1);
    assert_has(&finished.stderr, "a stderr that the program had redirected");
    let report = place.files.report("report");
    let found = report
        .iter()
        .map(|it| (it["launch"].as_u64(), it["kind"].as_str()));
    assert!(found.eq([
        (Some(1), Some("data-race")),
        (Some(2), Some("out-of-bounds"))
    ]));
}

#[test]
fn a_32_bit_program_is_refused_with_the_reason() {
    let place = Place::new().with_pipeline();
    let mut compiler = Command::new("clang-15");
    compiler.arg(repository().join("tests/tests/windows/thirty_two.c"));
    compiler.args([
        "--target=i686-w64-mingw32",
        "-fuse-ld=lld-15",
        "-nostdlib",
        "-Wl,-e,_start",
        "-o",
    ]);
    finish(compiler.arg(place.files.path("old.exe"))).expect_status(0);
    place
        .run("exec -- old.exe")
        .expect_refusal(&["old.exe", "a 32-bit program"]);
    place
        .files
        .write("both.cmd", "@old\r\n@pipeline kernels scale\r\n");
    place
        .run("exec -- both.cmd")
        .expect_refusal(&["old.exe", "a 32-bit program"]);
    place
        .run("exec -- cmd /c exit")
        .expect_refusal(&["never reached clstep"]);
}

#[test]
fn a_programs_status_wins_and_the_summary_comes_at_its_exit() {
    let place = Place::new().with_pipeline();
    place
        .run("exec -- pipeline no-such-scenario")
        .expect_status(70);
    let counted = place.run("exec --gen-suppressions known.toml -- pipeline kernels racy");
    counted.expect_status(1);
    place
        .run("exec --suppressions known.toml -- pipeline kernels racy")
        .expect_status(0);
    let stopped = place.run("exec --launch 1 --stop-after -- pipeline kernels scale overrun");
    assert_eq!(stopped.clean_stdout(), "");
}

#[test]
fn env_attaches_cmd() {
    let place = Place::new().with_pipeline();
    let variables = place
        .run("env --format cmd --report r&%x%.jsonl")
        .expect_status(0);
    assert_has(&variables.stderr, "administrator");
    let script = variables.stdout + "@pipeline kernels overrun\n";
    place
        .files
        .write("attached.cmd", script.replace('\n', "\r\n"));
    place
        .finish(place.command("cmd").args(["/c", "attached.cmd"]))
        .expect_status(0);
    assert_eq!(
        place.files.report("r&%x%.jsonl")[0]["kind"],
        "out-of-bounds"
    );
    assert_has(&place.run("env").stdout, "$env:OCL_ICD_FILENAMES = \"C:\\");
}

#[test]
fn env_attaches_python_and_keeps_its_own_customisation() {
    let place = Place::new();
    place.files.write("mine/sitecustomize.py", "print('mine')");
    place.files.write(
        "app.py",
        "import pyopencl\nprint([it.name for it in pyopencl.get_platforms()])",
    );
    let mut env = place.clstep(&["env", "--format=json"]);
    let variables = place.finish(env.env("PYTHONPATH", "mine")).stdout;
    let variables: BTreeMap<String, String> = serde_json::from_str(&variables).unwrap();
    let mut python = place.command(python());
    python
        .arg("app.py")
        .envs(variables.iter().filter(|(name, _)| *name != "PATH"));
    assert_eq!(
        place.finish(&mut python).clean_stdout(),
        "mine\n['clstep']\n"
    );
}

#[test]
fn an_attached_shell_cannot_watch_a_device() {
    let place = Place::with_loader().with_pipeline();
    let mut trace = place.clstep(&["trace", "--", "pipeline", "describe"]);
    trace.env("CLSTEP_PRELOAD", "C:\\cache\\OpenCL.dll");
    place
        .finish(&mut trace)
        .expect_refusal(&["attached to the emulator"]);
}

#[test]
fn the_host_must_wait_for_its_memory() {
    let place = Place::new();
    place.compile("host_races/twins.c", &["-lOpenCL"]);
    let names = "two_queues early_read early_rectangle changed_source changed_small_source \
                 freed_source returned_source early_mapping late_mapping lent_read lent_write";
    for name in names.split(' ') {
        assert_eq!(
            place
                .run(&format!("exec -- twins {name} valid"))
                .clean_stdout(),
            ""
        );
        let faulty = place.run(&format!("exec --report report -- twins {name} faulty"));
        assert_has(&faulty.expect_status(1).stderr, "twins.c:");
        assert_eq!(
            place.files.report("report")[0]["kind"],
            "host-race",
            "{name}"
        );
    }
}

#[test]
fn a_finding_names_the_lines_in_a_pdb() {
    let place = Place::new();
    let mut clang = Command::new("clang-15");
    clang.current_dir(place.files.path(""));
    clang.arg(repository().join("tests/tests/host_races/twins.c"));
    clang.args([
        "--target=x86_64-w64-mingw32",
        "-g",
        "-gcodeview",
        "-c",
        "-idirafter",
        "/usr/include",
    ]);
    finish(
        clang
            .arg("-I")
            .arg(repository().join("tests/tests/windows/include")),
    )
    .expect_status(0);
    let runtime =
        finish(Command::new("x86_64-w64-mingw32-gcc").arg("-print-libgcc-file-name")).stdout;
    let mut linker = Command::new("clang-15");
    linker.current_dir(place.files.path(""));
    linker.args([
        "--target=x86_64-w64-mingw32",
        "-fuse-ld=lld-15",
        "-Wl,--pdb=",
        "-otwins.exe",
        "twins.o",
    ]);
    linker
        .arg("-L")
        .arg(std::path::Path::new(&runtime).parent().unwrap());
    finish(linker.arg(installed("intel/Library/lib/OpenCL.lib"))).expect_status(0);
    let faulty = place
        .run("exec -- twins early_read faulty")
        .expect_status(1);
    assert_has(&faulty.stderr, "// early_read");
}

#[test]
fn a_finding_names_the_lines_of_python() {
    let place = Place::new();
    let script = repository().join("tests/tests/host_races/early.py");
    place.files.write("early.py", fs::read(script).unwrap());
    assert_eq!(
        place.run("exec -- @python early.py valid").clean_stdout(),
        "8001\n"
    );
    place
        .run("exec --report report -- @python early.py faulty")
        .expect_status(1);
    let finding = &place.files.report("report")[0];
    assert_eq!(finding["file"], "early.py");
    assert_eq!([&finding["line"], &finding["related"][0]["line"]], [17, 14]);
}
