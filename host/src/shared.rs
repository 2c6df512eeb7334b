//! The state that a command shares with every process of the program that it runs.
//!
//! It is a private folder. The counters lie in a mapped file there, so they cost no system call and
//! survive any crash; processes append lines to the other files. A process that no command started,
//! as under `clstep env`, has counters of its own and no files.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use clstep_os as os;
use memmap2::{MmapOptions, MmapRaw};

use crate::trace::PendingCall;

/// Names the folder.
pub const SHARED_STATE_VARIABLE: &str = "CLSTEP_SHARED_STATE";

/// How many kernels a selection can name.
pub(crate) const MAX_NAMED_KERNELS: usize = 256;

const COUNTERS_FILE: &str = "counters";
const STRICTNESS_FILE: &str = "strictness";
const REDIRECTED_FILE: &str = "redirected";

#[repr(C)]
pub struct Counters {
    /// Whether any process has called into clstep.
    pub is_reached: AtomicBool,
    /// Whether any has made a Vulkan instance.
    pub uses_vulkan: AtomicBool,
    /// Whether `--stop-after` has ended the program.
    pub is_stopped: AtomicBool,
    /// Whether no more captures can be saved.
    pub(crate) is_full: AtomicBool,
    /// The id of the process that the command started.
    pub program: AtomicU32,
    pub launches: AtomicU64,
    /// The launches that the selection picked.
    pub selected: AtomicU64,
    /// The launches that a Vulkan device has been given, and whose check has not ended.
    pub unfinished: AtomicU64,
    /// Names the one of them that the device is at.
    current_launch: PendingCall,
    /// Findings and differences.
    pub faults: AtomicU64,
    /// What clstep itself could not do.
    pub failures: AtomicU64,
    /// The launches that ran on a device, but could not be checked.
    pub unchecked: AtomicU64,
    /// The launches that were captured.
    pub saved: AtomicU64,
    pub(crate) saved_bytes: AtomicU64,
    /// The launches of each kernel that the selection names.
    pub(crate) launches_by_kernel: [AtomicU64; MAX_NAMED_KERNELS],
    /// Identifies the command's stderr.
    stderr: AtomicU64,
    /// The thread that wrote the first line of the trace.
    pub(crate) first_thread: AtomicU32,
    /// Indexed by a thread's id, modulo the length.
    pub(crate) pending_calls: [PendingCall; 32],
}

pub struct SharedState {
    map: MmapRaw,
    folder: Option<PathBuf>,
}

impl SharedState {
    /// Sets the state up in an empty private folder.
    pub fn create(folder: &Path) -> io::Result<Self> {
        // Written out, since storing to a hole in a mapped file crashes once the disk is full.
        fs::write(folder.join(COUNTERS_FILE), [0; size_of::<Counters>()])?;
        let shared = Self::open(folder)?;
        shared.stderr.store(os::stderr_identity(), Relaxed);
        Ok(shared)
    }

    /// The state of the command that runs this process or, if there is none, a new one.
    pub(crate) fn join() -> io::Result<Self> {
        let folder = crate::settings::variable(SHARED_STATE_VARIABLE);
        let shared = match folder.and_then(|folder| Self::open(folder.as_ref()).ok()) {
            Some(shared) => shared,
            None => {
                let map = MmapOptions::new().len(size_of::<Counters>()).map_anon()?;
                Self {
                    map: map.into(),
                    folder: None,
                }
            }
        };
        shared.is_reached.store(true, Relaxed);
        Ok(shared)
    }

    /// The state in a folder that has been set up.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(folder.join(COUNTERS_FILE))?;
        let map = MmapRaw::map_raw(&file)?;
        if map.len() != size_of::<Counters>() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self {
            map,
            folder: Some(folder.into()),
        })
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The path of a file in the folder, if there is a folder.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(name))
    }

    /// Appends to a file that only serves the command's messages, so a failure is ignored.
    pub fn append_line(&self, name: &str, line: &str) {
        if let Some(path) = self.path(name) {
            let file = File::options().append(true).create(true).open(path);
            let _ = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
        }
    }

    /// The distinct lines of such a file, sorted.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let text = self.path(name).map(fs::read_to_string);
        let text = text.and_then(Result::ok).unwrap_or_default();
        let lines = BTreeSet::from_iter(text.lines());
        lines.into_iter().map(str::to_owned).collect()
    }

    /// Tells the user of something that clstep could not do, which makes the command fail.
    pub fn fail(&self, message: impl Display) {
        self.failures.fetch_add(1, Relaxed);
        let line = format!("clstep: error: {message:#}");
        let _ =
            io::stderr().write_all(clstep_ir::encoding::printable(&format!("{line}\n")).as_bytes());
        self.keep_if_redirected(&line);
    }

    /// Keeps a message for the command to repeat, if this process's stderr is not the command's.
    /// Test runners and scripts often throw stderr away.
    pub fn keep_if_redirected(&self, line: &str) {
        if !os::is_own_stderr(self.stderr.load(Relaxed)) {
            self.append_line(REDIRECTED_FILE, line);
        }
    }

    /// Records something that the emulator did, legally, and that a faulty program may fail on.
    pub fn note_strictness(&self, line: &str) {
        self.append_line(STRICTNESS_FILE, line);
    }

    pub fn strictness(&self) -> Vec<String> {
        self.lines(STRICTNESS_FILE)
    }

    pub fn set_current_launch(&self, text: &str) {
        self.current_launch.set(text);
    }

    /// The first of the unfinished launches, in words, and how many they are.
    pub fn unfinished_launches(&self) -> Option<(String, u64)> {
        let count = self.unfinished.load(Relaxed);
        (count > 0).then(|| (self.current_launch.get(), count))
    }

    /// The messages that the user may not have seen.
    pub fn redirected_messages(&self) -> Vec<String> {
        self.lines(REDIRECTED_FILE)
    }
}

impl Deref for SharedState {
    type Target = Counters;

    fn deref(&self) -> &Counters {
        // SAFETY: the mapping is aligned, as long as the struct, and began as zeros; it holds only
        // atomics, which other processes may change.
        unsafe { &*self.map.as_ptr().cast() }
    }
}
