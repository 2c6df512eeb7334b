//! Support for the tests that drive the `clstep` binary as a user would.

mod editor;
mod scratch;
mod spirv;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

pub use editor::Editor;
pub use scratch::Scratch;
pub use spirv::{assemble, compile_to_spirv, try_compile_to_spirv};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("the tests lie inside the checkout")
}

/// The binary that `CLSTEP_TEST_BINARY` names, or else one built from the checkout in the profile of
/// the running test.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(given) = std::env::var_os("CLSTEP_TEST_BINARY") {
            return given.into();
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository());
        cargo.args(["build", "--bin", "clstep", "--message-format=json"]);
        if !cfg!(debug_assertions) {
            cargo.arg("--release");
        }
        let built = Finished::from(cargo.output().expect("cargo runs"));
        assert_eq!(built.status, Some(0), "{}", built.stderr);
        let executable = built.stdout.lines().rev().find_map(|line| {
            let message: serde_json::Value = serde_json::from_str(line).ok()?;
            message["executable"].as_str().map(PathBuf::from)
        });
        executable.expect("cargo names the binary")
    });
    &BINARY
}

/// A command that runs `clstep` in the root of the checkout.
pub fn clstep() -> Command {
    let mut command = Command::new(binary());
    command.current_dir(repository());
    let heed_ctrl_c = || {
        // SAFETY: the call has no preconditions.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: the closure makes one system call. Tests in a background job would inherit deafness.
    unsafe { command.pre_exec(heed_ctrl_c) };
    command
}

/// Runs a command to its end.
pub fn finish(command: &mut Command) -> Finished {
    match command.output() {
        Ok(output) => output.into(),
        Err(error) => panic!("cannot run {command:?}: {error}"),
    }
}

/// What a process left behind. `status` is `None` if a signal ended it.
#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert_eq!(self.status, Some(status), "\n{stdout}\n{stderr}");
        self
    }
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// Whether `--show-lanes` has said that the run's launch took several work-items at a time.
pub fn ran_in_lanes(run: &Finished) -> bool {
    let note = run.stderr.lines().find(|line| line.ends_with(" at a time"));
    !note.expect(&run.stderr).ends_with(" ran 1 at a time")
}

/// Compares a text with the file that holds what is expected. `UPDATE_EXPECTED` rewrites that file.
#[track_caller]
pub fn expect_text(twin: &Path, found: &str) {
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        std::fs::write(twin, found).unwrap();
    }
    let expected = std::fs::read_to_string(twin).unwrap();
    assert!(
        found == expected,
        "{} differs from:\n{found}",
        twin.display()
    );
}
