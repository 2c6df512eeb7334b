//! Writes the log and the records.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use clstep_os::{self as os, Appender};
use parking_lot::{Mutex, MutexGuard};

use super::records::RECORDS_FILE;
use super::{Call, Entry, KernelRun, Objects, Record, TraceFlags};
use crate::process;
use crate::settings::{from_environment, or_exit};

pub struct Tracer {
    /// `None` for stderr.
    log: Option<Appender>,
    /// `None` if there is no command to read it.
    records_file: Option<Appender>,
    records_every_call: bool,
    has_failed: bool,
    pub objects: Objects,
}

/// Locks this process's tracer. The first call opens its files.
pub fn tracer() -> MutexGuard<'static, Tracer> {
    static TRACER: LazyLock<Mutex<Tracer>> = LazyLock::new(|| or_exit(Tracer::open()).into());
    TRACER.lock()
}

fn run_text(run: &KernelRun) -> String {
    let KernelRun { launch, kernel, .. } = run;
    let time = Duration::from_nanos(run.duration);
    format!("  launch {launch}, {kernel}, ran for {time:.1?}")
}

impl Tracer {
    fn open() -> Result<Tracer> {
        let flags: TraceFlags = from_environment()?;
        let records_path = process().shared.path(RECORDS_FILE);
        Ok(Tracer {
            log: (flags.trace_output.as_deref().map(Appender::open)).transpose()?,
            records_file: records_path.as_deref().map(Appender::open).transpose()?,
            records_every_call: flags.trace_chrome.is_some(),
            has_failed: false,
            objects: Objects::default(),
        })
    }

    /// Logs a call, followed by the text of its `results`, unless it is an unselected launch.
    pub fn log_call(&mut self, call: Call, results: &str) {
        let mut text = call.text + results;
        if let Some(launch) = call.launch {
            text += &format!("; launch {}", launch.number);
        }
        if call.launch.is_none_or(|launch| launch.is_selected) {
            self.log(&text);
        }
        if self.records_every_call {
            self.record(Record::Call {
                name: call.name.into(),
                text,
                start: call.start,
                duration: call.duration,
            });
        }
    }

    pub fn log_run(&mut self, run: KernelRun) {
        self.log(&run_text(&run));
        self.record(Record::Ran(run));
    }

    /// The same from a thread of our own, which the log does not name.
    pub fn log_run_for_device(&mut self, run: KernelRun) {
        self.log_for_device(&run_text(&run));
        self.record(Record::Ran(run));
    }

    pub fn log_for_device(&mut self, text: &str) {
        self.write(&format!("{text}\n"));
    }

    /// Writes a line. That of any thread but the program's first says whose it is.
    pub fn log(&mut self, text: &str) {
        let (thread, first_thread) = (os::thread_id(), &process().shared.first_thread);
        let first = first_thread.compare_exchange(0, thread, Relaxed, Relaxed);
        let line = match std::process::id() {
            _ if first.is_ok() || first == Err(thread) => format!("{text}\n"),
            process if process == thread => format!("[{process}] {text}\n"),
            process => format!("[{process}/{thread}] {text}\n"),
        };
        self.write(&line);
    }

    fn write(&mut self, line: &str) {
        let written = match &self.log {
            Some(log) => log.append(line.as_bytes()).map(drop),
            None => io::stderr().write_all(clstep_ir::encoding::printable(line).as_bytes()),
        };
        self.check(written);
    }

    pub fn record(&mut self, record: Record) {
        self.objects.records.push(record);
    }

    /// Writes the records that have gathered. A layer does so at the end of each call.
    pub fn flush_records(&mut self) {
        let records = std::mem::take(&mut self.objects.records);
        if let Some(file) = self.records_file.as_ref().filter(|_| !records.is_empty()) {
            let entry = Entry {
                process: std::process::id(),
                thread: os::thread_id(),
                records,
            };
            let line = serde_json::to_string(&entry).expect("an entry is plain data") + "\n";
            let written = file.append(line.as_bytes()).map(drop);
            self.check(written);
        }
    }

    fn check(&mut self, written: io::Result<()>) {
        if let Err(error) = written
            && !std::mem::replace(&mut self.has_failed, true)
        {
            let message = format!("the trace is not whole: {error}");
            process().shared.fail(message);
        }
    }
}
