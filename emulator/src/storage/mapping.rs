//! Mappings: a map reads a region into the host's copy, and the unmap of a writable one writes it back.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use clstep_findings::{Held, Misuse};
use clstep_os::{self as os, Pages};
use clstep_runtime::{Coverage, Kind, Mapped, OutOfMemory};
use rangemap::RangeSet;

use super::{Storage, Strictness, UNWRITTEN_PATTERN, length};
use crate::host_race::{self, Access, Edges, Extent, narrow};
use crate::{Command, Region, emulator};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mapping {
    pub region: Region,
    pub is_writable: bool,
    /// The host has promised to write all of it.
    pub discards: bool,
}

impl Mapping {
    /// The runs that the host may write.
    fn written(self) -> impl Iterator<Item = Range<u64>> {
        self.region.runs().filter(move |_| self.is_writable)
    }

    fn extent(self) -> Extent {
        if self.is_writable {
            Extent::Write
        } else {
            Extent::Read
        }
    }
}

/// A mapping is open from when the one command runs until the other does.
#[derive(Default)]
pub(super) struct Mappings {
    /// The commands that have opened each.
    open: BTreeMap<Mapping, VecDeque<Arc<Command>>>,
    /// A launch shares it while it runs.
    bytes: Arc<Mapped>,
    /// The addresses of the pages that they need.
    pages: Coverage,
    /// The bytes of writable mappings, from the call that maps to the call that unmaps.
    reserved: Coverage,
}

impl Mappings {
    /// How many different ones are open.
    pub fn len(&self) -> usize {
        self.open.len()
    }

    fn open(&mut self, mapping: Mapping, pages: Range<u64>, command: Arc<Command>) {
        self.open.entry(mapping).or_default().push_back(command);
        self.count(mapping, pages, Coverage::add);
    }

    /// Whether it was open.
    fn close(&mut self, mapping: Mapping, pages: Range<u64>) -> bool {
        let Some(commands) = self.open.get_mut(&mapping) else {
            return false;
        };
        commands.pop_front();
        if commands.is_empty() {
            self.open.remove(&mapping);
        }
        self.count(mapping, pages, Coverage::remove);
        true
    }

    fn count(
        &mut self,
        mapping: Mapping,
        pages: Range<u64>,
        change: fn(&mut Coverage, Range<u64>),
    ) {
        change(&mut self.pages, pages);
        let bytes = Arc::make_mut(&mut self.bytes);
        for run in mapping.region.runs() {
            change(&mut bytes.all, run.clone());
            if mapping.is_writable {
                change(&mut bytes.writable, run);
            }
        }
    }

    /// A mapping that forbids an access, and its command.
    fn forbidding(&self, region: Region, is_write: bool) -> Option<(Mapping, Arc<Command>)> {
        let is_forbidden = |run: &Range<u64>| self.bytes.forbids(run, is_write);
        if self.open.is_empty() {
            return None;
        }
        let end = region.runs().find(is_forbidden)?.end;
        let beyond = Mapping {
            region: Region::of(end..end),
            is_writable: false,
            discards: false,
        };
        let mut before = self.open.range(..beyond).rev();
        let (mapping, commands) =
            before.find(|(it, _)| (is_write || it.is_writable) && it.region.overlaps(region))?;
        Some((*mapping, commands[0].clone()))
    }
}

impl Storage {
    /// The address at which the host finds the first byte. It stays the same.
    pub fn host_address(&self) -> Result<usize, OutOfMemory> {
        if self.lent.is_none()
            && self.shared.is_none()
            && host_race::is_on()
            && self.window.get().is_none()
        {
            // With whole pages of its own, even a small mapping can be guarded.
            let pages = Pages::zeroed(self.buffer.size() + 2 * os::page_size() as u64)?;
            self.window.get_or_init(|| pages);
        }
        Ok(self.base() as usize)
    }

    /// `None` if no byte is.
    pub fn mapped(&self) -> Option<Arc<Mapped>> {
        let bytes = &self.mappings.lock().bytes;
        (!bytes.all.is_empty()).then(|| bytes.clone())
    }

    /// Fails if the mapping is writable, and shares a byte with another such that is reserved.
    pub fn reserve(&self, mapping: Mapping) -> bool {
        let reserved = &mut self.mappings.lock().reserved;
        let is_free = !mapping.written().any(|run| reserved.overlaps(&run));
        if is_free {
            mapping.written().for_each(|run| reserved.add(run));
        }
        is_free
    }

    pub fn unreserve(&self, mapping: Mapping) {
        let reserved = &mut self.mappings.lock().reserved;
        mapping.written().for_each(|run| reserved.remove(run));
    }

    /// To be called after [`Storage::host_address`].
    pub fn map(self: &Arc<Self>, command: &Arc<Command>, mapping: Mapping) {
        if self.is_hosts() {
            return;
        }
        let region = mapping.region;
        self.take_from_host(command, region.span());
        let access = Access {
            command: command.clone(),
            region,
            extent: mapping.extent(),
        };
        self.check_unmapped(&access);
        self.record(&access);
        if host_race::is_on() {
            self.fill_mapping(command, mapping);
        }
        if !mapping.discards {
            self.record_read(command, region, region.shifted(self.base()));
        }
        let pages = self.pages_around(region);
        self.mappings.lock().open(mapping, pages, command.clone());
        if mapping.is_writable {
            // Nothing tells which bytes the host writes, so all count as written.
            region.runs().for_each(|run| self.buffer.mark_written(run));
        }
        self.guard_outdated();
        self.guard_unmapped();
    }

    pub fn unmap(self: &Arc<Self>, command: &Arc<Command>, mapping: Mapping) {
        if self.is_hosts() {
            return;
        }
        let (region, addresses) = (mapping.region, mapping.region.shifted(self.base()));
        self.record(&Access {
            command: command.clone(),
            region,
            extent: mapping.extent(),
        });
        let is_mapped = self
            .mappings
            .lock()
            .close(mapping, self.pages_around(region));
        if host_race::is_on() && is_mapped {
            self.note_fetched(region);
            // Another mapping of the same bytes may still be on its way.
            for run in self.unmapped_parts(region).iter() {
                host_race::claim(command, Region::of(run.clone()).shifted(self.base()), false);
            }
            if mapping.is_writable {
                // SAFETY: the host's copy is as long as the buffer.
                unsafe { self.copy_in(region, addresses) };
                self.note_in_step(region);
            }
            self.clear_unmapped(region);
            match self.shared {
                Some(_) => self.guard_unmapped(),
                None => self.hold_window(command, region, Held::Unmapped),
            }
        }
        if mapping.is_writable {
            self.record_write(command, region, addresses);
        }
    }

    pub(super) fn check_unmapped(&self, access: &Access) {
        let is_write = access.may(true);
        let forbidding = self.mappings.lock().forbidding(access.region, is_write);
        if let Some((mapping, map)) = forbidding
            && emulator().checks().has(Kind::InvalidAccess)
        {
            let misuse = Misuse::Mapped {
                is_write,
                is_mapped_for_writing: mapping.is_writable,
            };
            let allocation = self.allocation().map(|it| &**it);
            access
                .command
                .report_about(allocation, misuse, Some(map.actor()));
        }
    }

    /// The bytes of a region that no mapping covers.
    pub(super) fn unmapped_parts(&self, region: Region) -> RangeSet<u64> {
        let mapped = &self.mappings.lock().bytes.all;
        region.runs().flat_map(|run| mapped.gaps(run)).collect()
    }

    pub(super) fn base(&self) -> u64 {
        if let Some(allocation) = self.allocation() {
            return allocation.address;
        }
        let start = match (&self.lent, self.window.get()) {
            (Some(lent), _) => lent.start,
            (None, Some(window)) => {
                (window.start().as_ptr() as usize).next_multiple_of(os::page_size())
            }
            (None, None) => self.buffer.as_ptr() as usize,
        };
        start as u64
    }

    fn fill_mapping(self: &Arc<Self>, command: &Arc<Command>, mapping: Mapping) {
        let (region, base) = (mapping.region, self.base());
        let is_of_mapping = |held| {
            matches!(
                held,
                Held::Unmapped | Held::Mapping | Held::Coarse | Held::Device
            )
        };
        host_race::release(narrow(self.pages_around(region)), is_of_mapping);
        self.note_fetched(region);
        let mut wanted = self.unmapped_parts(region);
        self.keep_outdated(&mut wanted);
        for run in wanted.iter() {
            let (part, addresses) = (
                Region::of(run.clone()),
                Region::of(run.clone()).shifted(base),
            );
            host_race::claim(command, addresses, true);
            // SAFETY: the host's copy is as long as the buffer, and outlives its holds.
            unsafe {
                if self.lent.is_some() {
                    let edges = Edges::save(command, addresses);
                    self.copy_out(part, addresses);
                    edges.hold(command, Held::Mapping);
                } else if mapping.discards {
                    Strictness::Pattern.note();
                    (addresses.offset as *mut u8).write_bytes(UNWRITTEN_PATTERN, length(run));
                } else {
                    self.copy_out(part, addresses);
                }
            }
        }
        self.note_in_step(region);
        if !command.call.is_blocking {
            self.hold_window(command, region, Held::Mapping);
        }
    }

    /// Guards the pages of a region, apart from those that a mapping needs.
    pub(super) fn hold_window(&self, command: &Arc<Command>, region: Region, memory: Held) {
        if self.lent.is_some() || self.allocation().is_some_and(|it| it.own_pages.is_none()) {
            return;
        }
        let pages = self.mappings.lock().pages.gaps(self.pages_around(region));
        for run in pages {
            host_race::hold_pages(command, narrow(run), memory);
        }
    }

    fn pages_around(&self, region: Region) -> Range<u64> {
        let (span, size) = (region.shifted(self.base()).span(), os::page_size() as u64);
        span.start / size * size..span.end.next_multiple_of(size)
    }
}
