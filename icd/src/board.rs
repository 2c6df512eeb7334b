//! What a command shares with every process of the program that it runs.
//!
//! The counters lie in a mapped file, so they cost no system call and survive any crash. A process
//! that no command watches, as under `clstep env`, has counters of its own.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use clstep_os as os;
use memmap2::{MmapOptions, MmapRaw};

use crate::intercept::trace::OpenCall;

/// Names the folder of the board.
pub const BOARD_VARIABLE: &str = "CLSTEP_BOARD";

/// How many kernels a selection can name.
pub const MAX_NAMED_KERNELS: usize = 256;

const COUNTERS_FILE: &str = "counters";
const ECHOES_FILE: &str = "echoes";

#[repr(C)]
pub struct Counters {
    /// Whether any process has called into clstep.
    pub is_reached: AtomicBool,
    /// Whether `--stop-after` has ended the program.
    pub is_stopped: AtomicBool,
    /// Whether no more captures can be saved.
    pub is_full: AtomicBool,
    /// The process that the command started.
    pub program: AtomicU32,
    pub launches: AtomicU64,
    pub selected: AtomicU64,
    /// Findings and differences.
    pub faults: AtomicU64,
    /// What clstep itself could not do.
    pub failures: AtomicU64,
    /// The launches that were captured.
    pub saved: AtomicU64,
    /// The bytes that captures take.
    pub stored: AtomicU64,
    /// The launches of each kernel that the selection names.
    pub(crate) named: [AtomicU64; MAX_NAMED_KERNELS],
    /// Stands for the command's stderr.
    stderr: AtomicU64,
    /// The thread that a trace has first heard from.
    pub(crate) first_thread: AtomicU32,
    /// For a trace, by thread.
    pub(crate) open_calls: [OpenCall; 32],
}

pub struct Board {
    map: MmapRaw,
    folder: Option<PathBuf>,
}

impl Board {
    /// Sets up a board in an empty private folder.
    pub fn create(folder: &Path) -> io::Result<Board> {
        // Written out, since a hole in the file would be a crash once the disk is full.
        fs::write(folder.join(COUNTERS_FILE), [0; size_of::<Counters>()])?;
        let board = Board::open(folder)?;
        board.stderr.store(os::stderr_identity(), Ordering::Relaxed);
        Ok(board)
    }

    /// The board of the command that runs this process or, if there is none, a new one.
    pub(crate) fn join() -> io::Result<Board> {
        let shared = std::env::var_os(BOARD_VARIABLE).and_then(|it| Board::open(it.as_ref()).ok());
        let board = match shared {
            Some(board) => board,
            None => {
                let map = MmapOptions::new().len(size_of::<Counters>()).map_anon()?;
                Board {
                    map: map.into(),
                    folder: None,
                }
            }
        };
        board.is_reached.store(true, Ordering::Relaxed);
        Ok(board)
    }

    fn open(folder: &Path) -> io::Result<Board> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(folder.join(COUNTERS_FILE))?;
        let map = MmapRaw::map_raw(&file)?;
        if map.len() != size_of::<Counters>() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Board {
            map,
            folder: Some(folder.into()),
        })
    }

    /// The place of a file that the processes leave for the command, if there is a command.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(name))
    }

    /// Adds a line to such a file. It only serves a message, so a failure is let pass.
    pub(crate) fn note(&self, name: &str, line: &str) {
        if let Some(path) = self.path(name) {
            let file = File::options().append(true).create(true).open(path);
            let _ = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
        }
    }

    /// The different lines of such a file, in order.
    pub(crate) fn notes(&self, name: &str) -> Vec<String> {
        let text = self
            .path(name)
            .and_then(|path| fs::read_to_string(path).ok());
        let mut lines: Vec<_> = text
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect();
        lines.sort();
        lines.dedup();
        lines
    }

    /// Tells the user of something that clstep could not do, which makes the command fail.
    pub(crate) fn fail(&self, message: impl std::fmt::Display) {
        self.failures.fetch_add(1, Ordering::Relaxed);
        let line = format!("clstep: error: {message:#}");
        let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
        self.echo(&line);
    }

    /// Leaves the command a line about what this process has just said on stderr, if that is not
    /// the command's stderr. Test runners and scripts often throw it away.
    pub(crate) fn echo(&self, line: &str) {
        if self.stderr.load(Ordering::Relaxed) != os::stderr_identity() {
            self.note(ECHOES_FILE, line);
        }
    }

    /// What processes have said that the user may not have seen.
    pub fn echoes(&self) -> Vec<String> {
        self.notes(ECHOES_FILE)
    }
}

impl Deref for Board {
    type Target = Counters;

    fn deref(&self) -> &Counters {
        // SAFETY: the mapping is aligned, as long as the struct, and began as zeros; it holds only
        // atomics, which other processes may change.
        unsafe { &*self.map.as_ptr().cast() }
    }
}
