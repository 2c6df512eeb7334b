//! The storage of a shared allocation, and the checks of how the host uses it.
//!
//! Memory that the host may always use is one copy, which counts as written. Any other is like a
//! buffer's while host races are looked for: the device has a copy of its own, and the allocation's
//! addresses are where mappings lie. Outside mappings those are guarded or, where they cannot be,
//! kept at zero, so that a write shows at the next command.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clstep_findings::{Actor, Held, HostFault, Misuse};
use clstep_history::HostCall;
use clstep_os::Trap;
use clstep_runtime::{Buffer, OutOfMemory};
use parking_lot::Mutex;

use super::{Storage, length};
use crate::host_race::{Access, Extent};
use crate::shared::{self, Allocation, Freeing, HostAccess, Lease};
use crate::site::Site;
use crate::{Command, Region, emulator, host_race, recording};

pub(super) struct Shared {
    lease: Arc<Lease>,
    /// Whether the host has got past the guard, and so may have changed its copy.
    is_exposed: AtomicBool,
    /// In a program that is recorded: the bytes as the record has them, if the host can change them.
    recorded: Mutex<Vec<u8>>,
}

impl Storage {
    pub(crate) fn shared(lease: Lease) -> Result<Arc<Storage>, OutOfMemory> {
        let (request, lease) = (lease.allocation.request, Arc::new(lease));
        let is_hosts = request.host_access == HostAccess::Always;
        let start = NonNull::new(lease.allocation.address as *mut u8).expect("it was reserved");
        let buffer = match is_hosts || !host_race::is_on() {
            // SAFETY: the lease keeps these bytes.
            true => unsafe { Buffer::owned_by(lease.clone(), start, request.size) },
            false => Buffer::uninitialized(request.size)?,
        };
        if !is_hosts {
            buffer.mark_unwritten(0..request.size);
        }
        let shared = Shared {
            lease,
            is_exposed: AtomicBool::new(false),
            recorded: Mutex::default(),
        };
        let storage = Storage::assemble(buffer, None, Some(shared));
        storage.guard_unmapped();
        Ok(storage)
    }

    pub(crate) fn lease(&self) -> Option<&Lease> {
        Some(&self.shared.as_ref()?.lease)
    }

    /// `None` unless it is shared memory.
    pub fn allocation(&self) -> Option<&Arc<Allocation>> {
        Some(&self.lease()?.allocation)
    }

    /// Whether the host may use it at any time, without a map.
    pub(crate) fn is_hosts(&self) -> bool {
        self.allocation()
            .is_some_and(|it| it.request.host_access == HostAccess::Always)
    }

    /// The allocation and what it is to the host outside mappings, if the device has its own copy.
    fn apart(&self) -> Option<(&Allocation, Held)> {
        let allocation = self.allocation().filter(|_| host_race::is_on())?;
        match allocation.request.host_access {
            HostAccess::Always => None,
            HostAccess::WhileMapped => Some((allocation, Held::Coarse)),
            HostAccess::Never => Some((allocation, Held::Device)),
        }
    }

    pub(super) fn guard_unmapped(&self) {
        if let Some((allocation, memory)) = self.apart() {
            self.hold_window(&allocation.made, Region::of(0..allocation.size()), memory);
        }
    }

    /// A mapping of a region has ended.
    pub(super) fn clear_unmapped(&self, region: Region) {
        if self.apart().is_some_and(|(it, _)| it.own_pages.is_none()) {
            for run in self.unmapped_parts(region) {
                // SAFETY: the bytes are the allocation's, and not the host's for now.
                unsafe { ((self.base() + run.start) as *mut u8).write_bytes(0, length(&run)) };
            }
        }
    }

    /// A command is about to use some bytes, which the host may have changed.
    pub(crate) fn take_from_host(&self, command: &Command, bytes: Range<u64>) {
        let Some(shared) = &self.shared else { return };
        let Some((allocation, memory)) = self.apart() else {
            self.stop_awaiting();
            return self.record_hosts_writes(shared, bytes);
        };
        if shared.is_exposed.swap(false, Relaxed) {
            // That has been reported. The program goes on as on a device that has only one copy.
            for run in self.unmapped_parts(Region::of(0..allocation.size())) {
                self.adopt(run);
            }
            self.guard_unmapped();
        } else if allocation.own_pages.is_none() {
            let written = |run: &Range<u64>| {
                let bytes = self.hosts_copy(run.clone());
                let [first, last] = [
                    bytes.iter().position(|&it| it != 0)?,
                    bytes.iter().rposition(|&it| it != 0)?,
                ];
                Some(run.start + first as u64..run.start + last as u64 + 1)
            };
            if written(&bytes).is_none() {
                return;
            }
            for run in self
                .unmapped_parts(Region::of(bytes))
                .iter()
                .filter_map(written)
            {
                let misuse = Misuse::ChangedShared {
                    memory,
                    offset: run.start,
                };
                command.report_about(Some(allocation), misuse, None);
                // The other bytes of a number may be zeros that the host wrote.
                let words = run.start / 4 * 4..run.end.next_multiple_of(4).min(allocation.size());
                self.unmapped_parts(Region::of(words))
                    .into_iter()
                    .for_each(|run| self.adopt(run));
                self.clear_unmapped(Region::of(run));
            }
        }
    }

    fn hosts_copy(&self, bytes: Range<u64>) -> &[u8] {
        // SAFETY: the lease keeps the bytes, and the caller has made sure that no guard is on them.
        unsafe {
            std::slice::from_raw_parts((self.base() + bytes.start) as *const u8, length(&bytes))
        }
    }

    /// Takes over what the host has written to its copy.
    fn adopt(&self, bytes: Range<u64>) {
        self.buffer
            .write(bytes.start, self.hosts_copy(bytes.clone()));
        self.advance_to(self.version() + 1);
        self.record_by_host(vec![bytes]);
    }

    fn record_by_host(&self, runs: Vec<Range<u64>>) {
        let call = HostCall {
            function: "own code".into(),
            place: None,
        };
        let runs = runs
            .into_iter()
            .map(|run| (run.clone(), self.base() + run.start));
        recording::record(|it| it.wrote(&self.buffer, runs.collect(), call));
    }

    /// Nothing tells of the host's writes, so they are found by comparing.
    fn record_hosts_writes(&self, shared: &Shared, bytes: Range<u64>) {
        if !self.is_hosts() || recording::recorder().is_none() {
            return;
        }
        let mut recorded = shared.recorded.lock();
        let runs = if recorded.is_empty() {
            *recorded = self.hosts_copy(0..self.buffer.size()).into();
            Vec::from_iter(Some(0..self.buffer.size()))
        } else {
            let (old, new) = (
                &mut recorded[bytes.start as usize..bytes.end as usize],
                self.hosts_copy(bytes.clone()),
            );
            let runs = differing(old, new, bytes.start);
            old.copy_from_slice(new);
            runs
        };
        if !runs.is_empty() {
            self.record_by_host(runs);
        }
    }

    /// A command has changed some bytes, and the record has that command.
    pub(super) fn note_recorded(&self, bytes: Range<u64>) {
        if let Some(shared) = &self.shared
            && let Some(old) = shared
                .recorded
                .lock()
                .get_mut(bytes.start as usize..bytes.end as usize)
        {
            old.copy_from_slice(self.hosts_copy(bytes));
        }
    }

    pub(crate) fn check_freeing(&self, command: &Arc<Command>, freeing: &Freeing) {
        match freeing {
            Freeing::Ordered(_) => self.record(&Access {
                command: command.clone(),
                region: Region::of(0..self.buffer.size()),
                extent: Extent::Write,
            }),
            Freeing::Blocking => {
                for access in self.history.unawaited() {
                    access.command.note_wait(command.call.function);
                }
            }
            Freeing::AtOnce => {
                if let Some(user) = self.history.unawaited().iter().rfind(|it| it.reaches_any()) {
                    let allocation = self.allocation().map(|it| &**it);
                    command.report_about(
                        allocation,
                        Misuse::FreedInUse,
                        Some(user.command.actor()),
                    );
                }
            }
        }
    }
}

/// The runs of 4-byte words in which two copies differ. They lie at `start`.
fn differing(old: &[u8], new: &[u8], start: u64) -> Vec<Range<u64>> {
    const BLOCK: usize = 4096;
    let mut runs = Vec::<Range<u64>>::new();
    let blocks = (start..)
        .step_by(BLOCK)
        .zip(old.chunks(BLOCK).zip(new.chunks(BLOCK)));
    for (start, (old, new)) in blocks.filter(|(_, (old, new))| old != new) {
        let words = (start..).step_by(4).zip(old.chunks(4).zip(new.chunks(4)));
        for (at, (word, _)) in words.filter(|(_, (old, new))| old != new) {
            match runs.last_mut() {
                Some(last) if last.end == at => last.end += word.len() as u64,
                _ => runs.push(at..at + word.len() as u64),
            }
        }
    }
    runs
}

/// The host has touched a guard on shared memory. `is_pending` tells whether the access is still to
/// be made, and `holder` is the command of the hold.
pub(crate) fn report_trap(
    trap: Trap,
    site: Site,
    memory: Held,
    holder: &Arc<Command>,
    is_pending: bool,
) {
    let Some(found) = shared::find(trap.address as u64) else {
        return;
    };
    let offset = trap.address as u64 - found.allocation.address;
    match (&found.storage, memory) {
        (Some(storage), Held::Awaited) if !storage.was_written_by(holder, offset) => return,
        (Some(storage), Held::Coarse | Held::Device) if is_pending => {
            let (size, base) = (storage.buffer.size(), storage.base());
            host_race::release(base as usize..(base + size) as usize, |it| it == memory);
            for run in storage.unmapped_parts(Region::of(0..size)) {
                // SAFETY: the host's copy is as long as the buffer.
                unsafe { storage.copy_out(Region::of(run.clone()), Region::of(run).shifted(base)) };
            }
            storage
                .shared
                .iter()
                .for_each(|it| it.is_exposed.store(true, Relaxed));
        }
        _ => {}
    }
    emulator().report_host(HostFault {
        misuse: Misuse::TouchedShared {
            memory,
            offset,
            is_write: trap.is_write,
        },
        actor: Actor {
            stack: site.frames(),
            ..Actor::default()
        },
        earlier: (memory == Held::Awaited).then(|| holder.actor()),
        shared: Some(found.allocation.describe()),
    });
}
