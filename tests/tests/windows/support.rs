//! Compiles programs for Windows, and runs them in folders of their own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clstep_tests::{Finished, Scratch, finish, repository};

/// A file under `target/windows`.
pub fn installed(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("CLSTEP_TEST_WINDOWS").expect("scripts/test-windows sets it"))
        .join(path)
}

pub fn python() -> String {
    installed("python/python.exe").to_str().unwrap().into()
}

/// The name that a path has under Wine.
pub fn on_drive(path: impl AsRef<Path>) -> String {
    format!("Z:{}", path.as_ref().display()).replace('/', "\\")
}

/// A working folder that holds `pipeline.cl` and its header.
pub struct Place {
    pub files: Scratch,
    has_loader: bool,
}

impl Place {
    /// On a machine without `OpenCL.dll`.
    pub fn new() -> Place {
        let files = Scratch::default();
        for name in ["pipeline.cl", "pipeline.h"] {
            let original = repository().join("tests/tests/platform/data").join(name);
            files.write(name, fs::read(original).unwrap());
        }
        Place {
            files,
            has_loader: false,
        }
    }

    /// With Khronos' loader, and Intel's driver behind it.
    pub fn with_loader() -> Place {
        Place {
            has_loader: true,
            ..Place::new()
        }
    }

    /// Compiles a file under `tests/tests` to a program of the same name.
    pub fn compile(&self, source: &str, options: &[&str]) {
        let tests = repository().join("tests/tests");
        let name = Path::new(source).with_extension("exe");
        let mut compiler = Command::new("x86_64-w64-mingw32-gcc");
        compiler.arg(tests.join(source)).args(options);
        compiler.arg("-I").arg(tests.join("windows/include"));
        compiler.args(["-g", "-idirafter", "/usr/include", "-L"]);
        compiler.arg(installed("intel/Library/bin"));
        finish(
            compiler
                .arg("-o")
                .arg(self.files.path(name.file_name().unwrap())),
        )
        .expect_status(0);
    }

    pub fn with_pipeline(self) -> Place {
        self.compile("platform/hosts/pipeline.c", &["-lOpenCL"]);
        self
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(repository().join("scripts/wine"));
        command.arg(program).current_dir(self.files.path(""));
        let mut path = on_drive(installed("bin"));
        if self.has_loader {
            path += &format!(";{}", on_drive(installed("intel/Library/bin")));
        }
        command.env("WINEPATH", path);
        command
    }

    pub fn clstep(&self, words: &[&str]) -> Command {
        let mut command = self.command(installed("bin/clstep.exe"));
        command.args(words);
        command
    }

    /// Runs clstep with the words of a line, in which `@python` is Windows' Python.
    pub fn run(&self, line: &str) -> Finished {
        let words = line
            .split(' ')
            .map(|word| word.replace("@python", &python()));
        self.finish(self.clstep(&[]).args(words))
    }

    /// The C library ends a program's own lines with CRLF.
    pub fn finish(&self, command: &mut Command) -> Finished {
        let mut finished = finish(command);
        finished.stdout = finished.stdout.replace("\r\n", "\n");
        finished
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
