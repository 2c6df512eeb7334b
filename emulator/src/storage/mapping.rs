//! Mappings: a map reads a region into the host's copy, and the unmap of a writable one writes it back.

use std::ops::Range;
use std::sync::Arc;

use clstep_findings::{Held, Misuse};
use clstep_os::{self as os, Pages};
use clstep_runtime::{Kind, OutOfMemory};
use rangemap::RangeSet;

use super::{Storage, Strictness, UNWRITTEN_PATTERN, length};
use crate::host_race::{self, Access, Edges, Extent};
use crate::{Command, Region, emulator};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mapping {
    pub region: Region,
    pub is_writable: bool,
    /// The host has promised to write all of it.
    pub discards: bool,
}

impl Mapping {
    fn extent(self) -> Extent {
        if self.is_writable {
            Extent::Write
        } else {
            Extent::Read
        }
    }
}

impl Storage {
    /// The address at which the host finds the first byte. It stays the same.
    pub fn host_address(&self) -> Result<usize, OutOfMemory> {
        if self.lent.is_none() && host_race::is_on() && self.window.get().is_none() {
            // With whole pages of its own, even a small mapping can be guarded.
            let pages = Pages::zeroed(self.buffer.size() + 2 * os::page_size() as u64)?;
            self.window.get_or_init(|| pages);
        }
        Ok(self.base() as usize)
    }

    /// The rows that are mapped, and whether for writing.
    pub fn mapped(&self) -> Vec<(Range<u64>, bool)> {
        let rows = |&(it, _): &(Mapping, _)| it.region.rows().map(move |row| (row, it.is_writable));
        self.mappings.lock().iter().flat_map(rows).collect()
    }

    /// To be called after [`Storage::host_address`].
    pub fn map(self: &Arc<Self>, command: &Arc<Command>, mapping: Mapping) {
        let region = mapping.region;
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
        self.mappings.lock().push((mapping, command.clone()));
        if mapping.is_writable {
            // Nothing tells which bytes the host writes, so all count as written.
            region.runs().for_each(|run| self.buffer.mark_written(run));
        }
        self.guard_outdated();
    }

    pub fn unmap(self: &Arc<Self>, command: &Arc<Command>, mapping: Mapping) {
        let (region, addresses) = (mapping.region, mapping.region.shifted(self.base()));
        self.record(&Access {
            command: command.clone(),
            region,
            extent: mapping.extent(),
        });
        let mut mappings = self.mappings.lock();
        let index = mappings.iter().position(|(known, _)| *known == mapping);
        let is_mapped = index.map(|index| mappings.remove(index)).is_some();
        drop(mappings);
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
            self.hold_window(command, region, Held::Unmapped);
        }
        if mapping.is_writable {
            self.tell_debugger(command, region);
        }
    }

    pub(super) fn check_unmapped(&self, access: &Access) {
        let is_write = access.may(true);
        let forbids = |(it, _): &&(Mapping, _)| {
            (is_write || it.is_writable) && it.region.overlaps(access.region)
        };
        let forbidding = self.mappings.lock().iter().find(forbids).cloned();
        if let Some((mapping, map)) = forbidding
            && emulator().checks().has(Kind::InvalidAccess)
        {
            let misuse = Misuse::Mapped {
                is_write,
                is_mapped_for_writing: mapping.is_writable,
            };
            access.command.report(misuse, Some(map.actor()));
        }
    }

    /// The bytes of a region that no mapping covers.
    pub(super) fn unmapped_parts(&self, region: Region) -> RangeSet<u64> {
        let mut parts: RangeSet<u64> = region.runs().collect();
        for (mapping, _) in self.mappings.lock().iter() {
            if mapping.region.overlaps(region) {
                mapping.region.runs().for_each(|run| parts.remove(run));
            }
        }
        parts
    }

    pub(super) fn base(&self) -> u64 {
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
        let is_of_mapping = |held| matches!(held, Held::Unmapped | Held::Mapping);
        host_race::release(self.pages_around(region), is_of_mapping);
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
    fn hold_window(&self, command: &Arc<Command>, region: Region, memory: Held) {
        if self.lent.is_some() {
            return;
        }
        let mut pages = RangeSet::from_iter([self.pages_around(region)]);
        for (mapping, _) in self.mappings.lock().iter() {
            pages.remove(self.pages_around(mapping.region));
        }
        for run in pages {
            host_race::hold_pages(command, run, memory);
        }
    }

    fn pages_around(&self, region: Region) -> Range<usize> {
        let (span, size) = (region.shifted(self.base()).span(), os::page_size());
        span.start as usize / size * size..(span.end as usize).next_multiple_of(size)
    }
}
