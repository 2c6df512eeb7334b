//! What the processes of a traced program leave for the command, which sums it up at the end.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::Board;

pub(super) const JOURNAL_FILE: &str = "trace";

/// One line of the journal.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub process: u32,
    pub thread: u32,
    pub records: Vec<Record>,
}

/// Times are nanoseconds on a clock that all processes share.
#[derive(Serialize, Deserialize)]
pub enum Record {
    /// Written only where a Chrome trace is wanted.
    Call {
        name: String,
        text: String,
        start: u64,
        duration: u64,
    },
    Failed {
        name: String,
        error: String,
    },
    Ran {
        kernel: String,
        launch: u64,
        queue: String,
        start: u64,
        duration: u64,
    },
    Moved {
        route: Route,
        bytes: u64,
    },
    Made(String),
    Released(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Route {
    ToDevice,
    ToHost,
    WithinDevice,
    Mapped,
}

/// The call that a thread is in, kept where it outlasts a crash.
#[repr(C)]
pub(crate) struct OpenCall {
    length: AtomicUsize,
    text: [AtomicU8; 504],
}

impl OpenCall {
    /// An empty text means none.
    pub(super) fn set(&self, text: &str) {
        self.text
            .iter()
            .zip(text.bytes())
            .for_each(|(cell, byte)| cell.store(byte, Relaxed));
        self.length.store(text.len(), Relaxed);
    }

    fn get(&self) -> String {
        let bytes = self
            .text
            .iter()
            .take(self.length.load(Relaxed))
            .map(|cell| cell.load(Relaxed));
        String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
    }
}

impl Board {
    /// The entries of the journal, but for one that a crash has cut short.
    pub fn trace_entries(&self) -> io::Result<impl Iterator<Item = Entry>> {
        let path = self.path(JOURNAL_FILE).filter(|path| path.exists());
        let lines = path
            .map(File::open)
            .transpose()?
            .map(|file| BufReader::new(file).lines());
        let lines = lines.into_iter().flatten().map_while(Result::ok);
        Ok(lines.filter_map(|line| serde_json::from_str(&line).ok()))
    }

    /// The calls that began and never returned.
    pub fn open_calls(&self) -> impl Iterator<Item = String> {
        self.open_calls
            .iter()
            .map(OpenCall::get)
            .filter(|call| !call.is_empty())
    }
}
