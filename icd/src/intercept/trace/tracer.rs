//! Writes the log and the journal.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;

use super::objects::Objects;
use super::{Entry, TraceFlags, journal};
use crate::abi::*;
use crate::core::{Device, Program};
use crate::host::host;
use crate::intercept::query;
use crate::settings;

pub struct Tracer {
    log: Box<dyn Write + Send>,
    journal: Option<File>,
    /// Whether the journal is to hold every call.
    pub wants_calls: bool,
    has_failed: bool,
    pub objects: Objects,
}

impl Tracer {
    pub fn open() -> anyhow::Result<Tracer> {
        let flags: TraceFlags = settings::flags()?;
        let append = |path: &Path| {
            let file = File::options().append(true).create(true).open(path);
            file.with_context(|| format!("cannot write '{}'", path.display()))
        };
        let log: Box<dyn Write + Send> = match &flags.trace_output {
            Some(path) => Box::new(append(path)?),
            None => Box::new(io::stderr()),
        };
        let journal = host()
            .board
            .path(journal::JOURNAL_FILE)
            .as_deref()
            .map(append)
            .transpose()?;
        let wants_calls = flags.trace_chrome.is_some();
        Ok(Tracer {
            log,
            journal,
            wants_calls,
            has_failed: false,
            objects: Objects::default(),
        })
    }

    pub fn log_build(&mut self, thread: u32, program: usize) {
        let program = Id::<Program>::new(program);
        for device in query::list::<_, Id<Device>>(program, CL_PROGRAM_DEVICES) {
            let log = query::text((program, device), CL_PROGRAM_BUILD_LOG);
            if !log.trim().is_empty() {
                let (program, device) = (self.objects.name(program), self.objects.name(device));
                let log = log.trim_end().replace('\n', "\n    ");
                self.write_log(
                    thread,
                    &format!("  build log of {program} on {device}:\n    {log}"),
                );
            }
        }
    }

    /// Lines of any thread but the program's first say whose they are.
    pub fn write_log(&mut self, thread: u32, text: &str) {
        let first = host()
            .board
            .first_thread
            .compare_exchange(0, thread, Relaxed, Relaxed);
        let line = match std::process::id() {
            _ if first.is_ok() || first == Err(thread) => format!("{text}\n"),
            process if process == thread => format!("[{process}] {text}\n"),
            process => format!("[{process}/{thread}] {text}\n"),
        };
        let written = self.log.write_all(line.as_bytes());
        self.check(written);
    }

    pub fn write_journal(&mut self, thread: u32) {
        let records = std::mem::take(&mut self.objects.records);
        if let Some(journal) = self.journal.as_mut().filter(|_| !records.is_empty()) {
            let entry = Entry {
                process: std::process::id(),
                thread,
                records,
            };
            let line = serde_json::to_string(&entry).expect("an entry is plain data") + "\n";
            let written = journal.write_all(line.as_bytes());
            self.check(written);
        }
    }

    fn check(&mut self, written: io::Result<()>) {
        if let Err(error) = written
            && !std::mem::replace(&mut self.has_failed, true)
        {
            host()
                .board
                .fail(format_args!("cannot write the trace: {error}"));
        }
    }
}
