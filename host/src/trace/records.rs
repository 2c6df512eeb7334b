//! What the processes of a traced program leave for the command, which sums it up at the end.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use serde::{Deserialize, Serialize};

use crate::SharedState;

pub(super) const RECORDS_FILE: &str = "trace";

/// One line of the file of records.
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
    Ran(KernelRun),
    Moved {
        transfer: Transfer,
        bytes: u64,
    },
    /// The program holds a reference to the object of this name.
    Created(String),
    /// It has released its last one.
    Released(String),
}

/// When a launch ran on the device.
#[derive(Serialize, Deserialize)]
pub struct KernelRun {
    pub kernel: String,
    pub launch: u64,
    pub queue: String,
    pub start: u64,
    pub duration: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Transfer {
    ToDevice,
    ToHost,
    WithinDevice,
    Mapped,
}

impl SharedState {
    /// The entries of all processes, except one that a crash has cut short.
    pub fn trace_entries(&self) -> io::Result<impl Iterator<Item = Entry>> {
        let path = self.path(RECORDS_FILE).filter(|path| path.exists());
        let file = path.map(File::open).transpose()?.map(BufReader::new);
        let lines = file.into_iter().flat_map(BufRead::lines);
        let lines = lines.map_while(Result::ok);
        Ok(lines.filter_map(|line| serde_json::from_str(&line).ok()))
    }
}
