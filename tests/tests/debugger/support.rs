//! Runs `clstep debug`, and reads what it and the debugger have written.

use std::io::{BufRead, BufReader, PipeReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use clstep_tests::{clstep, repository};

/// Only a session that hangs takes this long, on however busy a machine.
pub const PATIENCE: Duration = Duration::from_secs(240);
pub const PROGRAM: &str = "-- /usr/bin/python3 pipeline.py";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Debugger {
    Gdb,
    Lldb,
}

pub const BOTH: [Debugger; 2] = [Debugger::Gdb, Debugger::Lldb];

impl Debugger {
    pub fn program(self) -> String {
        let (variable, default) =
            self.pick(("CLSTEP_TEST_GDB", "gdb"), ("CLSTEP_TEST_LLDB", "lldb"));
        std::env::var(variable).unwrap_or(default.into())
    }

    pub fn pick<T>(self, for_gdb: T, for_lldb: T) -> T {
        if self == Debugger::Gdb {
            for_gdb
        } else {
            for_lldb
        }
    }

    /// `commands` has one on each line, or `GDB'S || LLDB'S` where the two differ.
    pub fn command(self, arguments: &str, commands: &str) -> Command {
        let mut command = debug();
        command.args(["--debugger", &self.program()]);
        for line in commands
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            let own = line
                .split_once(" || ")
                .map_or(line, |(gdb, lldb)| self.pick(gdb, lldb));
            command.args(["--ex", own]);
        }
        command.args(arguments.split_whitespace());
        command
    }

    pub fn batch(self, arguments: &str, commands: &str) -> Transcript {
        Running::start(self.command(&format!("--batch {arguments}"), commands)).finish()
    }
}

pub fn data() -> PathBuf {
    repository().join("tests/tests/debugger/data")
}

/// `clstep debug` in the folder of the tests' kernels, with no user's settings.
pub fn debug() -> Command {
    let mut command = clstep();
    command
        .current_dir(data())
        .arg("debug")
        .env("PYOPENCL_NO_CACHE", "1");
    command
}

/// A process whose stdout and stderr are read together, as on a terminal.
pub struct Running {
    pub child: Child,
    lines: Receiver<String>,
    text: String,
}

impl Running {
    pub fn start(mut command: Command) -> Running {
        let (reader, writer): (PipeReader, _) = std::io::pipe().unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            let lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
            lines
                .map(|line| String::from_utf8_lossy(&line).into_owned())
                .try_for_each(|line| sender.send(line))
        });
        Running {
            child,
            lines,
            text: String::new(),
        }
    }

    pub fn send(&mut self, text: &str) {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    /// The rest of the next line that holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        while let Some(line) = self.next_line() {
            if let Some((_, rest)) = line.split_once(text) {
                return rest.trim_end().into();
            }
        }
        panic!("no `{text}` in:\n{}", self.text);
    }

    pub fn finish(mut self) -> Transcript {
        drop(self.child.stdin.take());
        while self.next_line().is_some() {}
        Transcript {
            status: self.child.wait().unwrap().code(),
            text: std::mem::take(&mut self.text),
        }
    }

    fn next_line(&mut self) -> Option<String> {
        let line = match self.lines.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => panic!("it hangs after:\n{}", self.text),
            line => line.ok()?,
        };
        self.text += &format!("{line}\n");
        Some(line)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

pub struct Transcript {
    pub status: Option<i32>,
    pub text: String,
}

impl Transcript {
    /// Each line of `expected` must come after the one before. In it, `...` stands for any text
    /// within a line, and ` || ` parts what may come instead. lldb's echoes of commands never count.
    #[track_caller]
    pub fn shows(&self, expected: &str) -> &Self {
        let mut lines = self
            .text
            .lines()
            .filter(|line| !line.starts_with("(lldb) "));
        for wanted in expected
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            // Newer lldbs print a value straight after its type.
            let bare = wanted.strip_prefix("= ").map(|value| format!(") {value}"));
            let patterns = wanted.split(" || ").chain(bare.as_deref());
            let is_found = lines.any(|line| patterns.clone().any(|pattern| matches(line, pattern)));
            assert!(is_found, "no `{wanted}` in its place in:\n{}", self.text);
        }
        self
    }

    #[track_caller]
    pub fn has(&self, count: usize, text: &str) -> &Self {
        assert_eq!(
            self.text.matches(text).count(),
            count,
            "`{text}` in:\n{}",
            self.text
        );
        self
    }

    #[track_caller]
    pub fn ends_with_status(&self, status: i32) {
        assert_eq!(self.status, Some(status), "\n{}", self.text);
    }
}

/// A pattern that ends in a digit does not match the start of a longer number.
fn matches(line: &str, pattern: &str) -> bool {
    let (first, rest) = pattern
        .split_once("...")
        .map_or((pattern, None), |(a, b)| (a, Some(b)));
    line.match_indices(first).any(|(at, _)| {
        let after = &line[at + first.len()..];
        let is_digit = |it: char| it.is_ascii_digit();
        let is_cut = first.ends_with(is_digit) && after.starts_with(is_digit);
        !is_cut && rest.is_none_or(|rest| matches(after, rest))
    })
}

pub fn signal(name: &str, process: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} {process}")])
            .status()
            .unwrap()
            .success()
    );
}
