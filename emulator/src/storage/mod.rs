//! The memory behind a buffer or an image and its views, and the commands that use it.
//!
//! While host races are looked for, it is like that of a device with memory of its own. The host
//! sees a copy, which only maps and transfers bring into step.

mod awaited;
mod launch;
mod lent;
mod mapping;
pub(crate) mod shared;

use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use clstep_findings::Held;
use clstep_os::Pages;
use clstep_runtime::{Buffer, OutOfMemory};
use parking_lot::Mutex;

use self::lent::Lent;
pub use self::mapping::Mapping;
use self::mapping::Mappings;
use crate::host_race::{self, Access, Edges, Extent, History, Strictness};
use crate::{Command, Region, recording};

/// What the host gets for a byte that nothing wrote. As any number, it is far from zero.
const UNWRITTEN_PATTERN: u8 = 0xcd;

/// Its regions count from its start. Those of the host's memory are made of addresses.
pub struct Storage {
    buffer: Arc<Buffer>,
    /// The host's own array, if it has lent one.
    lent: Option<Lent>,
    shared: Option<shared::Shared>,
    /// For any other, where mappings lie.
    window: OnceLock<Pages>,
    mappings: Mutex<Mappings>,
    history: History,
    /// Grows whenever a command may change the bytes.
    version: AtomicU64,
    stand_in: OnceLock<Arc<Buffer>>,
}

/// One side of a transfer.
pub enum Place {
    Host(Region),
    Stored(Arc<Storage>, Region),
    /// Bytes of shared memory that the program has named by their address.
    Addressed(Arc<Storage>, Region),
}

/// What such a place is when the transfer runs.
enum Side {
    Host(Region),
    Stored(Arc<Storage>, Region),
}

impl Place {
    fn now(self) -> Side {
        match self {
            Place::Addressed(storage, region) if storage.unmapped_parts(region).is_empty() => {
                Side::Host(region.shifted(storage.base()))
            }
            Place::Addressed(storage, region) | Place::Stored(storage, region) => {
                Side::Stored(storage, region)
            }
            Place::Host(region) => Side::Host(region),
        }
    }
}

impl Storage {
    pub fn new(size: u64) -> Result<Arc<Storage>, OutOfMemory> {
        Ok(Storage::assemble(Buffer::uninitialized(size)?, None, None))
    }

    /// The bytes of a program's variable, for one command. No command is taken to race on them.
    pub fn of_variable(buffer: Arc<Buffer>) -> Arc<Storage> {
        Storage::assemble(buffer, None, None)
    }

    /// # Safety
    /// `source` must be valid for reads.
    pub unsafe fn with_contents(
        size: u64,
        source: Region,
        function: &'static str,
    ) -> Result<Arc<Storage>, OutOfMemory> {
        let (storage, region) = (Storage::new(size)?, Region::packed(0, source.extent));
        // SAFETY: the caller vouches for `source`.
        unsafe { storage.copy_in(region, source) };
        recording::created(&storage.buffer, region, source, function);
        Ok(storage)
    }

    /// Storage in an array of the host, of which it uses `region`.
    ///
    /// # Safety
    /// That must be valid for reads and writes until [`Storage::retire`].
    pub unsafe fn lent(
        start: NonNull<u8>,
        size: u64,
        region: Region,
        function: &'static str,
    ) -> Result<Arc<Storage>, OutOfMemory> {
        let buffer = match host_race::is_on() {
            true => Buffer::uninitialized(size)?,
            // SAFETY: the caller vouches for the array.
            false => unsafe { Buffer::from_host(start, size) },
        };
        let storage = Storage::assemble(
            buffer,
            Some(Lent::new(start.as_ptr() as usize, region)),
            None,
        );
        storage.borrow_array();
        let array = region.shifted(storage.base());
        recording::created(&storage.buffer, region, array, function);
        Ok(storage)
    }

    fn assemble(
        buffer: Arc<Buffer>,
        lent: Option<Lent>,
        shared: Option<shared::Shared>,
    ) -> Arc<Storage> {
        Arc::new(Storage {
            buffer,
            lent,
            shared,
            window: OnceLock::new(),
            mappings: Mutex::default(),
            history: History::default(),
            version: AtomicU64::new(0),
            stand_in: OnceLock::new(),
        })
    }

    /// To be called when no command can use it any more, before the program is told so.
    pub fn retire(&self) {
        self.return_array();
        if let Some(window) = self.window.get() {
            let start = window.start().as_ptr() as usize;
            host_race::release(start..start + window.size(), |_| true);
        }
    }

    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.buffer
    }

    /// # Safety
    /// `target` must be valid for writes until the command is waited for.
    pub unsafe fn read(self: &Arc<Self>, command: &Arc<Command>, region: Region, target: Region) {
        self.enter(command, region, Extent::Read);
        self.note_fetched(region);
        host_race::claim(command, target, true);
        // SAFETY: the caller vouches for `target`.
        unsafe {
            let edges = Edges::save(command, target);
            self.copy_out(region, target);
            edges.hold(command, Held::Destination);
        }
        self.record_read(command, region, target);
        if self.is_own_array(region, target) {
            self.note_in_step(region);
        }
    }

    /// # Safety
    /// `source` must be valid for reads until the command is waited for.
    pub unsafe fn write(self: &Arc<Self>, command: &Arc<Command>, region: Region, source: Region) {
        self.enter(command, region, Extent::Write);
        let is_own_array = self.is_own_array(region, source);
        if is_own_array {
            self.note_fetched(region);
        }
        host_race::claim(command, source, false);
        // SAFETY: the caller vouches for `source`.
        unsafe {
            self.copy_in(region, source);
            host_race::hold_source(command, source);
        }
        match is_own_array {
            true => self.note_in_step(region),
            false => self.note_outdated(command, region),
        }
        self.record_write(command, region, source);
        self.leave(command, region);
    }

    /// The regions have the same extent.
    pub fn copy(
        self: &Arc<Self>,
        command: &Arc<Command>,
        region: Region,
        (source, in_source): (&Arc<Storage>, Region),
    ) {
        let accesses = [
            (source, source.enter(command, in_source, Extent::Read)),
            (self, self.enter(command, region, Extent::Write)),
        ];
        lent::check_shared_arrays(&accesses);
        for (to, from) in region.rows().zip(in_source.rows()) {
            let length = to.end - to.start;
            self.buffer
                .copy_from(to.start, &source.buffer, from.start, length);
        }
        recording::record(|it| {
            let runs = recording::pair(region, in_source);
            it.copied(&self.buffer, &source.buffer, runs, command.host_call())
        });
        self.leave(command, region);
        self.note_outdated(command, region);
    }

    pub fn fill(self: &Arc<Self>, command: &Arc<Command>, region: Region, pattern: &[u8]) {
        self.enter(command, region, Extent::Write);
        region.rows().for_each(|row| self.buffer.fill(row, pattern));
        self.record_fill(command, region, pattern);
        self.leave(command, region);
        self.note_outdated(command, region);
    }

    /// Makes a region as if nothing had written it.
    pub fn discard(self: &Arc<Self>, command: &Arc<Command>, region: Region) {
        if self.is_hosts() {
            return;
        }
        self.enter(command, region, Extent::Write);
        for run in region.runs() {
            if host_race::is_on() {
                self.buffer.fill(run.clone(), &[0]);
            }
            self.buffer.mark_unwritten(run);
        }
        self.record_fill(command, region, &[]);
        self.note_discarded(region);
    }

    /// Moves bytes between two places, of which either may be the host's memory.
    ///
    /// # Safety
    /// The host's must be valid until the command is waited for.
    pub unsafe fn transfer(
        command: &Arc<Command>,
        to: Place,
        from: Place,
    ) -> Result<(), OutOfMemory> {
        // SAFETY: the caller vouches for the host's memory, and a mapping is the host's to give.
        unsafe {
            match (to.now(), from.now()) {
                (Side::Stored(to, region), Side::Stored(from, source)) => {
                    to.copy(command, region, (&from, source))
                }
                (Side::Stored(to, region), Side::Host(source)) => to.write(command, region, source),
                (Side::Host(target), Side::Stored(from, region)) => {
                    from.read(command, region, target)
                }
                (Side::Host(target), Side::Host(source)) => {
                    let region = Region::packed(0, source.extent);
                    let between = Storage::new(region.span().end)?;
                    between.write(command, region, source);
                    between.read(command, region, target);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    pub(crate) fn advance_to(&self, version: u64) {
        self.version.fetch_max(version, Relaxed);
    }

    /// An empty buffer, which tells this storage from others without keeping its bytes alive.
    pub(crate) fn stand_in(&self) -> &Arc<Buffer> {
        self.stand_in.get_or_init(Buffer::empty)
    }

    /// Checks an access that a command is about to make.
    fn enter(&self, command: &Arc<Command>, region: Region, extent: Extent) -> Access {
        let access = Access {
            command: command.clone(),
            region,
            extent,
        };
        self.take_from_host(command, region.span());
        self.check_unmapped(&access);
        self.record(&access);
        self.check_array(&access);
        access
    }

    /// A command has written a region.
    fn leave(&self, command: &Arc<Command>, region: Region) {
        if self.is_hosts() {
            // Nothing would tell when the host writes them.
            region.runs().for_each(|run| self.buffer.mark_written(run));
            self.note_recorded(region.span());
            if region.runs().nth(1).is_none() {
                self.await_bytes(command, region.span());
            }
        }
    }

    fn record(&self, access: &Access) {
        self.history.add(access, self.allocation(), false);
        if access.may(true) {
            self.version.fetch_add(1, Relaxed);
        }
    }

    /// # Safety
    /// `target` must be valid for writes.
    unsafe fn copy_out(&self, region: Region, target: Region) {
        for (ours, theirs) in region.rows().zip(target.rows()) {
            // SAFETY: the caller vouches for `target`.
            let row = unsafe { slice::from_raw_parts_mut(theirs.start as *mut u8, length(&ours)) };
            self.buffer.read(ours.start, row);
            if host_race::is_on() {
                for gap in self.buffer.unwritten(ours.clone()) {
                    Strictness::Pattern.note();
                    row[(gap.start - ours.start) as usize..][..length(&gap)]
                        .fill(UNWRITTEN_PATTERN);
                }
            }
        }
    }

    /// # Safety
    /// `source` must be valid for reads.
    unsafe fn copy_in(&self, region: Region, source: Region) {
        for (ours, theirs) in region.rows().zip(source.rows()) {
            // SAFETY: the caller vouches for `source`.
            let row = unsafe { slice::from_raw_parts(theirs.start as *const u8, length(&ours)) };
            self.buffer.write(ours.start, row);
        }
    }

    fn record_read(&self, command: &Command, region: Region, target: Region) {
        let runs = || recording::pair(region, target);
        recording::record(|it| it.read(&self.buffer, runs(), command.host_call()));
    }

    fn record_write(&self, command: &Command, region: Region, source: Region) {
        let runs = || recording::pair(region, source);
        recording::record(|it| it.wrote(&self.buffer, runs(), command.host_call()));
    }

    fn record_fill(&self, command: &Command, region: Region, pattern: &[u8]) {
        let runs = || region.runs().collect();
        recording::record(|it| it.filled(&self.buffer, runs(), pattern, command.host_call()));
    }
}

fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}
