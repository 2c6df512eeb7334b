//! A temporary folder to run clstep in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::{Finished, clstep, finish};

pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Scratch {
        Scratch(tempfile::tempdir().expect("a temporary folder can be made"))
    }
}

impl Scratch {
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("it lies in the folder"))
            .expect("its folder can be made");
        fs::write(path, contents).expect("the file can be written");
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("the file exists")
    }

    /// The lines of a report.
    #[track_caller]
    pub fn report(&self, name: &str) -> Vec<Value> {
        self.read(name)
            .lines()
            .map(|line| serde_json::from_str(line).expect("each line is JSON"))
            .collect()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = clstep();
        command.current_dir(&self.0).args(args);
        command
    }

    pub fn clstep(&self, args: &[&str]) -> Finished {
        finish(&mut self.command(args))
    }

    /// Runs Debian's Python here, and gives what it prints.
    #[track_caller]
    pub fn python(&self, code: &str) -> String {
        finish(
            Command::new("/usr/bin/python3")
                .current_dir(&self.0)
                .args(["-c", code]),
        )
        .expect_status(0)
        .stdout
    }
}

impl Finished {
    /// The output of a run that had nothing to complain of.
    #[track_caller]
    pub fn clean_stdout(self) -> String {
        let finished = self.expect_status(0);
        assert_eq!(finished.stderr, "");
        finished.stdout
    }

    /// Checks that the job could not be done, and that the message has these parts.
    #[track_caller]
    pub fn expect_refusal(self, parts: &[&str]) {
        let stderr = self.expect_status(2).stderr;
        for part in parts {
            assert!(stderr.contains(part), "no {part:?} in:\n{stderr}");
        }
    }
}
