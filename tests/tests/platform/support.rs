//! Compiles the host programs and mock drivers, and runs them in folders of their own.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use clstep_tests::{Finished, binary, clstep, finish, repository};
use serde_json::Value;
use tempfile::TempDir;

pub fn here(path: &str) -> PathBuf {
    repository().join("tests/tests/platform").join(path)
}

/// Compiles a C file once, to a file of this name.
fn compile(source: &str, name: &str, options: &[&str]) -> String {
    static DONE: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let output = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("platform")
        .join(name);
    let mut done = DONE.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if !done.contains(name) {
        fs::create_dir_all(output.parent().unwrap()).unwrap();
        let mut compiler = Command::new("cc");
        finish(
            compiler
                .arg(here(source))
                .arg("-o")
                .arg(&output)
                .args(options),
        )
        .expect_status(0);
        done.insert(name.into());
    }
    output.to_str().unwrap().into()
}

/// A program of `hosts/` that links the loader.
pub fn host(name: &str) -> String {
    compile(&format!("hosts/{name}.c"), name, &["-lOpenCL", "-pthread"])
}

/// The program that opens OpenCL at run time.
pub fn opener() -> String {
    compile("hosts/opener.c", "opener", &["-ldl"])
}

/// The mock vendor's library, under a name of this path.
pub fn vendor(name: &str) -> String {
    compile("mocks/vendor.c", name, &["-shared", "-fPIC"])
}

/// The same, linked so that its calls to itself stay within it.
pub fn sealed_vendor() -> String {
    compile(
        "mocks/vendor.c",
        "libsealed.so",
        &["-shared", "-fPIC", "-Wl,-Bsymbolic"],
    )
}

/// The program that links the mock vendor's library, and no loader.
pub fn board() -> String {
    compile("hosts/board.c", "board", &[&vendor("libmock.so"), "-ldl"])
}

/// The path of the system's loader.
pub fn loader() -> String {
    let found = finish(Command::new("cc").arg("-print-file-name=libOpenCL.so.1"));
    found.expect_status(0).stdout.trim().into()
}

/// A working folder that holds `pipeline.cl` and its header.
pub struct Place(TempDir);

impl Place {
    pub fn new() -> Place {
        let place = Place(
            tempfile::Builder::new()
                .prefix("a pl\u{e4}ce")
                .tempdir()
                .unwrap(),
        );
        for name in ["pipeline.cl", "pipeline.h"] {
            fs::copy(here("data").join(name), place.path(name)).unwrap();
        }
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in one of its folders, in order.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("CLSTEP", binary());
        command
    }

    /// `clstep` with these words, of which each `@NAME` stands for that host program.
    pub fn clstep(&self, words: &str) -> Command {
        let mut command = clstep();
        command.current_dir(self.0.path()).env("CLSTEP", binary());
        for word in words.split(' ') {
            command.arg(word.strip_prefix('@').map_or(word.into(), host));
        }
        command
    }

    pub fn run(&self, words: &str) -> Finished {
        finish(&mut self.clstep(words))
    }

    /// The lines of `report.jsonl`.
    pub fn report(&self) -> Vec<Value> {
        self.read("report.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Some fields of each line of the report, joined by spaces.
    pub fn reported(&self, fields: &[&str]) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
        let line = |line: &Value| {
            fields
                .iter()
                .map(|field| text(&line[field]))
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.report().iter().map(line).collect()
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
