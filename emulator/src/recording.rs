//! This process under `clstep why` or a debugger: its inputs are recorded, for replays.

use std::io;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use clstep_history::{HostCall, Recorder};
use clstep_host::settings::{from_environment, or_exit};
use clstep_host::{RecordingFlags, process};
use clstep_runtime::Buffer;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::site::Site;
use crate::{Command, Region, debugged};

/// Whether a command will read the record once the program has ended.
pub fn is_requested() -> bool {
    std::env::var_os(RecordingFlags::VARIABLE).is_some()
}

pub fn is_wanted() -> bool {
    is_requested() || debugged::is_invited()
}

pub fn recorder() -> Option<&'static Arc<Recorder>> {
    static RECORDER: LazyLock<Option<Arc<Recorder>>> = LazyLock::new(|| {
        let folder = process().shared.folder().filter(|_| is_wanted())?;
        let flags: RecordingFlags = or_exit(from_environment());
        Some(Arc::new(Recorder::new(folder, flags.max_history)))
    });
    RECORDER.as_ref().filter(|recorder| !recorder.is_closed())
}

/// Does nothing unless the process is being recorded.
pub fn record(add: impl FnOnce(&Arc<Recorder>) -> io::Result<()>) {
    if let Some(Err(error)) = recorder().map(add) {
        process().fail_once(format!("cannot record the program: {error}"));
    }
}

/// The host has given a new buffer its contents, from `source` in its own memory.
pub(crate) fn created(buffer: &Arc<Buffer>, region: Region, source: Region, function: &str) {
    record(|it| {
        let call = host_call(function, Some(&Site::capture()));
        it.wrote(buffer, pair(region, source), call)
    });
}

/// The runs of a region, each with its start in another of the same extent.
pub(crate) fn pair(region: Region, other: Region) -> Vec<(Range<u64>, u64)> {
    let mut runs = Vec::<(Range<u64>, u64)>::new();
    for (row, twin) in region.rows().zip(other.rows()) {
        match runs.last_mut() {
            Some((run, start))
                if run.end == row.start && *start + (run.end - run.start) == twin.start =>
            {
                run.end = row.end;
            }
            _ => runs.push((row, twin.start)),
        }
    }
    runs
}

impl Command {
    pub(crate) fn host_call(&self) -> HostCall {
        host_call(self.call.function, self.site.as_ref())
    }
}

fn host_call(function: &str, site: Option<&Site>) -> HostCall {
    /// Finding a stack's line reads files, and a program makes most calls from a few places.
    static PLACES: LazyLock<Mutex<FxHashMap<Site, Place>>> = LazyLock::new(Mutex::default);
    type Place = Option<(String, u32)>;
    let place = |site: &Site| {
        let first = site.frames().into_iter().next();
        first.map(|frame| (frame.location.file, frame.location.line))
    };
    let mut places = PLACES.lock();
    HostCall {
        function: function.into(),
        place: site.and_then(|it| places.entry(it.clone()).or_insert_with_key(place).clone()),
    }
}
