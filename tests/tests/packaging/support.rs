//! Building a package, and what every installation must do.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clstep_tests::{Scratch, binary, finish, repository};

pub const PYTHON: &str = "/usr/bin/python3";

/// Runs a script of `packaging/`, and gives the one file that it makes.
pub fn build(script: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(script);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    let mut command = Command::new(repository().join("packaging").join(script));
    finish(command.arg("-b").arg(binary()).arg("-o").arg(&folder)).expect_status(0);
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files.remove(0).unwrap().path()
}

/// A user's folder, with a home that they can write to.
pub fn project() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("host.py", include_str!("data/host.py"));
    scratch.write("suite.py", include_str!("data/suite.py"));
    scratch.write(
        "twice.cl",
        "kernel void twice(global int* x) { x[get_global_id(0)] *= 2; }",
    );
    scratch
}

/// A command that has none of our variables. `program` may be relative to the project.
pub fn command(project: &Scratch, program: &str) -> Command {
    let mut command = Command::new(project.path(program));
    command.current_dir(project.path("")).env_clear();
    command.env("PATH", "/usr/bin:/bin");
    command.env("HOME", project.path("home"));
    command.env("TMPDIR", project.path(""));
    command
}

/// Runs a kernel and a host program with what is installed under `prefix`.
pub fn check_installation(project: &Scratch, prefix: &str) {
    // Not even root can make a folder in /proc.
    for home in [project.path("home"), "/proc".into()] {
        let clstep = |args: &str| {
            let mut command = command(project, &format!("{prefix}/bin/clstep"));
            finish(command.env("HOME", &home).args(args.split(' ')))
        };
        let run = clstep("run twice.cl --global 3 --arg x=1,2,3 --print x");
        assert_eq!(run.clean_stdout(), "x = [2, 4, 6]\n");
        // pyopencl itself cannot do without a home to write to.
        let host = |items| clstep(&format!("exec -- env HOME=. {PYTHON} host.py {items}"));
        let clean = host(4).expect_status(0);
        assert_eq!(clean.stdout, "[0, 1, 4, 9]\n");
        let faulty = host(5).expect_status(1);
        assert!(faulty.stderr.contains("out-of-bounds"), "{faulty:?}");
    }
    let script = format!(
        ". {prefix}/share/bash-completion/completions/clstep
         COMP_WORDS=(clstep cap) COMP_CWORD=1; _clstep clstep cap clstep; echo $COMPREPLY"
    );
    let completed = finish(command(project, "/bin/bash").args(["-c", &script]));
    assert_eq!(completed.clean_stdout(), "capture\n");
}

pub fn check_licences(project: &Scratch, folder: &str) {
    for (name, part) in [
        ("LICENSE-MIT", "MIT License"),
        ("LICENSE-APACHE", "Apache License"),
        ("THIRD-PARTY", "cranelift-codegen"),
    ] {
        let text = project.read(&format!("{folder}/{name}"));
        assert!(text.contains(part), "no {part:?} in {name}");
    }
}
