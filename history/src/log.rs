//! The log's format. It is private to one run of clstep, and may change freely.
//!
//! Each process writes its own segments. An entry is a line of JSON, followed by its data, if it has
//! any. A segment stands alone: it has each program and buffer again before its first use.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clstep_builtins::image::{Image, VulkanSampler};
use clstep_compiler::Recipe;
use clstep_ir::types::Permission;
use clstep_ir::{TypeId, VarId};
use clstep_runtime::{Buffer, Checks, Kind, NdRange, ProbeSettings, Schedule, Settings};
use serde::{Deserialize, Serialize};

use crate::{BufferId, Result};

/// Data is moved in pieces of this size, so that no buffer is held twice.
pub const PIECE: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Program(u64, Recipe),
    /// A buffer's first mention in the segment.
    Buffer(Contents),
    /// Its data is the bytes of the runs.
    Write(Transfer),
    Read(Transfer),
    /// A device has run the launch with this number too, and the program goes on with its results.
    /// The data is as for a write, but most of it is what the launch has left.
    Replace(Transfer, u64),
    Fill {
        buffer: BufferId,
        runs: Vec<Range<u64>>,
        /// Empty if the bytes count as unwritten again.
        pattern: Vec<u8>,
        call: HostCall,
    },
    Copy {
        buffer: BufferId,
        source: BufferId,
        /// Each with its start in the source.
        runs: Vec<(Range<u64>, u64)>,
        /// `None` if the program made no copy, and the buffer only takes over from the source.
        call: Option<HostCall>,
    },
    Launch(RecordedLaunch),
    /// The running launch has come to a shared allocation, with whether it may write that. The
    /// entries that give the allocation its contents count as earlier than the launch.
    Reached(RecordedShared, bool),
    /// What the last launch left in a buffer, where a replay might give something else.
    Output(Contents),
    /// With whether the launch had findings.
    End(Course, bool),
}

/// Its data is all of the buffer's bytes, and then the two ends of each unwritten run. A blank buffer
/// has none.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Contents {
    pub buffer: BufferId,
    pub size: u64,
    /// How many runs are unwritten; `None` if the buffer is blank.
    pub gaps: Option<u64>,
    /// Whether an earlier segment has the calls and launches that made them.
    pub has_past: bool,
}

/// Bytes that go between the host's memory and a buffer.
#[derive(Serialize, Deserialize)]
pub struct Transfer {
    pub buffer: BufferId,
    /// Each with its address in the host.
    pub runs: Vec<(Range<u64>, u64)>,
    pub call: HostCall,
}

/// A call of the host program to its API.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostCall {
    pub function: String,
    /// The host's own file and line, where its stack gives them.
    pub place: Option<(String, u32)>,
}

impl std::fmt::Display for HostCall {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the host's {}", self.function)?;
        let mut place = self.place.iter();
        place.try_for_each(|(file, line)| write!(formatter, " at {file}:{line}"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedLaunch {
    pub number: u64,
    pub kernel_name: String,
    pub is_selected: bool,
    pub range: NdRange,
    pub sub_group_size: u32,
    /// `None` until it has ended.
    #[serde(skip)]
    pub course: Option<Course>,
    #[serde(skip)]
    pub has_findings: bool,
    /// Whether the program went on with a device's results, which are not the same.
    #[serde(skip)]
    pub is_replaced: bool,
    pub(crate) program: u64,
    pub(crate) kernel: usize,
    pub(crate) args: Vec<RecordedArgument>,
    /// `None` if it could reach no shared memory.
    pub(crate) shared: Option<Vec<RecordedShared>>,
    /// The program's `global` variables, by number.
    pub(crate) variables: Vec<(u32, BufferId)>,
    pub(crate) outputs: Vec<BufferId>,
    pub(crate) tags: Vec<u32>,
    pub(crate) schedule: Schedule,
    pub(crate) follows_unwritten: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RecordedArgument {
    Value(Vec<u8>),
    View {
        buffer: BufferId,
        bytes: Range<u64>,
        permission: Permission,
        image: Option<Image>,
        address: Option<u64>,
    },
    Null,
    Local(u64),
    Sampler(u32),
    VulkanSampler(VulkanSampler),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedShared {
    pub own_name: String,
    /// What the kernel calls it.
    pub name: String,
    pub(crate) element: Option<u32>,
    pub address: u64,
    /// `None` if it was freed.
    pub(crate) buffer: Option<BufferId>,
    pub(crate) bytes: Range<u64>,
    pub(crate) permission: Permission,
}

impl RecordedShared {
    pub fn element(&self) -> Option<TypeId> {
        self.element.map(TypeId::from_u32)
    }

    pub fn memory(&self) -> Option<crate::Memory> {
        Some(crate::Memory {
            buffer: self.buffer?,
            bytes: self.bytes.clone(),
        })
    }
}

/// How a launch went, as far as that matters to a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Course {
    /// No group depended on another, so each can be replayed alone.
    Independent,
    /// Its groups may depend on those before them.
    Ordered,
    /// It had a race, so a replay may give other values.
    Raced,
    /// A debugger changed its memory or the order of its work-items.
    Edited,
    /// It was stopped before its end, and a replay might never end.
    CutShort,
}

impl Course {
    pub fn is_repeatable(self) -> bool {
        matches!(self, Course::Independent | Course::Ordered)
    }
}

impl RecordedLaunch {
    /// The buffer of an argument, and the part of it that the argument stands for.
    pub fn argument(&self, index: usize) -> Option<crate::Memory> {
        let RecordedArgument::View { buffer, bytes, .. } = self.args.get(index)? else {
            return None;
        };
        let (buffer, bytes) = (*buffer, bytes.clone());
        Some(crate::Memory { buffer, bytes })
    }

    /// The shared allocations that it came to, in order.
    pub fn shared(&self) -> &[RecordedShared] {
        self.shared.as_deref().unwrap_or_default()
    }

    /// The bytes of an argument that is passed by value.
    pub fn value(&self, index: usize) -> Option<&[u8]> {
        match self.args.get(index)? {
            RecordedArgument::Value(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn image(&self, index: usize) -> Option<Image> {
        match self.args.get(index)? {
            RecordedArgument::View { image, .. } => *image,
            _ => None,
        }
    }

    /// The buffer of a `global` variable of the program.
    pub fn variable(&self, variable: VarId) -> Option<BufferId> {
        let found = self.variables.iter().find(|it| it.0 == variable.as_u32());
        found.map(|&(_, buffer)| buffer)
    }

    /// Its program's number in the log, and the kernel's index in that program.
    pub fn kernel_id(&self) -> (u64, usize) {
        (self.program, self.kernel)
    }

    /// The buffers that it may write, each once.
    pub fn outputs(&self) -> &[BufferId] {
        &self.outputs
    }

    /// Every buffer that it can reach, each once.
    pub fn buffers(&self) -> Vec<BufferId> {
        let args = (0..self.args.len()).filter_map(|index| Some(self.argument(index)?.buffer));
        let mut all: Vec<_> = args
            .chain(self.variables.iter().map(|it| it.1))
            .chain(self.shared().iter().filter_map(|it| it.buffer))
            .collect();
        all.sort();
        all.dedup();
        all
    }

    /// Whether it can reach any of some memory.
    pub fn reaches(&self, memory: &crate::Memory) -> bool {
        !crate::writers::places(self, memory).is_empty()
    }

    pub fn may_write(&self, memory: &crate::Memory) -> bool {
        self.outputs.contains(&memory.buffer) && self.reaches(memory)
    }

    /// Those that make it leave the same bytes again, with no check that is not needed for that.
    pub fn settings(&self) -> Settings {
        let checks = Checks::BOUNDS.with(Kind::Deadlock);
        Settings {
            checks: match self.follows_unwritten {
                true => checks.with(Kind::Uninitialized),
                false => checks,
            },
            schedule: self.schedule,
            sub_group_size: self.sub_group_size,
            is_repeatable: true,
            is_serial: self.course != Some(Course::Independent),
            probes: ProbeSettings {
                is_on: self.is_selected,
                ..ProbeSettings::default()
            },
            ..Settings::default()
        }
    }
}

impl Entry {
    pub fn data_size(&self) -> u64 {
        match self {
            Entry::Buffer(contents) | Entry::Output(contents) => {
                contents.gaps.map_or(0, |gaps| contents.size + 16 * gaps)
            }
            Entry::Write(transfer) | Entry::Replace(transfer, _) => {
                transfer.runs.iter().map(|(it, _)| it.end - it.start).sum()
            }
            _ => 0,
        }
    }
}

/// One file of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub process: u32,
    pub index: u64,
}

impl Segment {
    pub fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("history-{}-{}", self.process, self.index))
    }

    /// All that a folder holds, in order.
    pub fn list(folder: &Path) -> io::Result<Vec<Segment>> {
        let parse = |name: &str| {
            let (process, index) = name.strip_prefix("history-")?.split_once('-')?;
            let (process, index) = (process.parse().ok()?, index.parse().ok()?);
            Some(Segment { process, index })
        };
        let mut segments = Vec::new();
        for file in folder.read_dir()? {
            segments.extend(file?.file_name().to_str().and_then(parse));
        }
        segments.sort();
        Ok(segments)
    }
}

/// Where an entry's data, or the next entry, starts.
#[derive(Clone)]
pub struct Position {
    pub path: Arc<Path>,
    pub offset: u64,
}

impl Position {
    /// Reads the entries that are whole from here on, each with its data's position.
    pub fn read_entries(&mut self, mut take: impl FnMut(Entry, Position)) -> io::Result<()> {
        let (mut file, mut line) = (self.open()?, Vec::new());
        let length = file.get_ref().metadata()?.len();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let entry: Entry = serde_json::from_slice(&line)?;
            let (start, size) = (self.offset + line.len() as u64, entry.data_size());
            if start + size > length {
                break;
            }
            file.seek_relative(size as i64)?;
            self.offset = start;
            take(entry, self.clone());
            self.offset += size;
            line.clear();
        }
        Ok(())
    }

    fn open(&self) -> io::Result<BufReader<File>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(BufReader::new(file))
    }

    /// Writes the data here into runs of a buffer.
    pub fn load_runs(
        &self,
        buffer: &Buffer,
        runs: impl IntoIterator<Item = Range<u64>>,
    ) -> io::Result<BufReader<File>> {
        let (mut file, mut bytes) = (self.open()?, Vec::new());
        for piece in runs.into_iter().flat_map(pieces) {
            bytes.resize((piece.end - piece.start) as usize, 0);
            file.read_exact(&mut bytes)?;
            buffer.write(piece.start, &bytes);
        }
        Ok(file)
    }

    pub fn load_contents(&self, contents: Contents) -> Result<Arc<Buffer>> {
        let buffer = Buffer::uninitialized(contents.size)?;
        let Some(gaps) = contents.gaps else {
            return Ok(buffer);
        };
        buffer.mark_written(0..contents.size);
        let mut file = self.load_runs(&buffer, Some(0..contents.size))?;
        let mut number = || {
            let mut bytes = [0; 8];
            file.read_exact(&mut bytes)
                .map(|()| u64::from_le_bytes(bytes))
        };
        for _ in 0..gaps {
            buffer.mark_unwritten(number()?..number()?);
        }
        Ok(buffer)
    }
}

pub fn pieces(run: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let end = run.end;
    run.step_by(PIECE as usize)
        .map(move |start| start..end.min(start + PIECE))
}
