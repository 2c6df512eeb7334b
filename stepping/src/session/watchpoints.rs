//! Watchpoints, and the memory that each stands for in launches other than its own.

use std::ops::Range;

use clstep_history::{HostCall, Memory, Moment, RecordedLaunch};
use clstep_ir::Space;
use clstep_ir::address::{self, Allocation};
use clstep_runtime::View;
use rustc_hash::FxHashMap;

use super::record::views;
use super::{Reason, Session, Stop};
use crate::Watchpoint;
use crate::timeline::WatchedRange;

const MOST_WATCHPOINTS: usize = 1024;
/// How much of a watchpoint's memory can be read in a launch that does not have it.
const MOST_KEPT_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Watchpoints {
    set: Vec<Watchpoint>,
    /// A debugger may remove a watchpoint and set it again where its address means nothing, so
    /// entries stay.
    scopes: FxHashMap<Watchpoint, Scope>,
    /// The address and the value of the one that has just been hit, if the present launch does not
    /// have that address. Debuggers read it to show what has changed.
    last_hit: Option<(u64, Vec<u8>)>,
}

enum Scope {
    /// Part of a program's buffer, which any launch may have at any address.
    Buffer(Memory),
    /// An address in the launches of this kernel.
    Kernel { name: String, is_private: bool },
}

impl Watchpoints {
    fn iter(&self) -> impl Iterator<Item = (Watchpoint, &Scope)> {
        let set = self.set.iter();
        set.filter_map(|point| Some((*point, self.scopes.get(point)?)))
    }

    /// A private variable is gone with its work-item, so no other launch is searched for it.
    pub fn may_stop(&self, launch: &RecordedLaunch) -> bool {
        self.iter().any(|(point, scope)| match scope {
            Scope::Buffer(memory) if point.reads => launch.reaches(memory),
            Scope::Buffer(memory) => launch.may_write(memory),
            Scope::Kernel { name, is_private } => !is_private && *name == launch.kernel_name,
        })
    }

    /// Reads watched memory that the present launch does not have.
    pub fn read(&self, address: u64, into: &mut [u8]) -> usize {
        let rest = self.last_hit.as_ref().and_then(|(start, bytes)| {
            bytes.get(usize::try_from(address.checked_sub(*start)?).ok()?..)
        });
        let rest = rest.unwrap_or_default();
        let count = rest.len().min(into.len());
        into[..count].copy_from_slice(&rest[..count]);
        count
    }
}

impl Session {
    /// On a buffer it applies to every launch, and otherwise to those of the present kernel.
    /// `false` if there are too many.
    pub fn add_watchpoint(&mut self, watchpoint: Watchpoint) -> bool {
        if self.watchpoints.set.len() == MOST_WATCHPOINTS {
            return false;
        }
        self.watchpoints.set.push(watchpoint);
        if let Some(scope) = self.resolve(watchpoint) {
            self.watchpoints.scopes.insert(watchpoint, scope);
        }
        true
    }

    /// `false` if it was not set.
    pub fn remove_watchpoint(&mut self, watchpoint: Watchpoint) -> bool {
        let set = &mut self.watchpoints.set;
        let index = set.iter().position(|&known| known == watchpoint);
        index.map(|index| set.remove(index)).is_some()
    }

    pub fn has_watchpoints(&self) -> bool {
        !self.watchpoints.set.is_empty()
    }

    /// `None` if it is known already, and the present launch does not have its address.
    fn resolve(&self, point: Watchpoint) -> Option<Scope> {
        let timeline = self.timeline.as_ref().filter(|it| it.has_group())?;
        let is_there = timeline.read(timeline.group(), point.address, &mut [0]) > 0;
        if !is_there && self.watchpoints.scopes.contains_key(&point) {
            return None;
        }
        let variable = match address::split(point.address).0 {
            Allocation::Variable(id) => timeline.program().module().variables.get(id),
            _ => None,
        };
        let in_kernel = || Scope::Kernel {
            name: timeline.kernel.clone(),
            is_private: variable.is_some_and(|it| it.space == Space::Private),
        };
        let memory = self.memory_at(point.address, point.size);
        Some(memory.map_or_else(in_kernel, Scope::Buffer))
    }

    pub(super) fn watched_ranges(&self) -> Vec<WatchedRange> {
        let timeline = self.timeline();
        let ranges = |(point, scope): (Watchpoint, &Scope)| match scope {
            Scope::Buffer(memory) => {
                let all = self.addresses_of(memory).into_iter();
                all.map(|addresses| WatchedRange { addresses, point })
                    .collect()
            }
            Scope::Kernel { name, .. } if *name == timeline.kernel => {
                point.ranges(timeline.launch())
            }
            Scope::Kernel { .. } => Vec::new(),
        };
        self.watchpoints.iter().flat_map(ranges).collect()
    }

    /// Each range of addresses at which the present launch has some of this memory.
    fn addresses_of(&self, memory: &Memory) -> Vec<Range<u64>> {
        let (Some(history), Some(launch)) = (self.past(), self.launch()) else {
            return Vec::new();
        };
        let own =
            views(launch).filter(|(_, it)| history.identify(&it.buffer) == Some(memory.buffer));
        let ranges = own.map(|(allocation, view)| {
            let offset = |at: u64| at.saturating_sub(view.offset).min(view.size);
            let address = |at| address::advance(allocation.base(), offset(at));
            address(memory.bytes.start)..address(memory.bytes.end)
        });
        ranges.filter(|range| !range.is_empty()).collect()
    }

    /// A call of the host that has written watched memory since the last launch before a time.
    pub(super) fn host_write_before(&self, time: Moment) -> Option<(Watchpoint, HostCall)> {
        let history = self.past()?;
        let mut writes = self.watchpoints.iter().filter(|(point, _)| point.writes);
        writes.find_map(|(point, scope)| {
            let Scope::Buffer(memory) = scope else {
                return None;
            };
            let since = history.launch_before(time).unwrap_or(Moment::FIRST);
            Some((point, history.host_write(memory, since..time)?.clone()))
        })
    }

    /// Keeps the value of a watchpoint that has been hit at another address than its own.
    pub(super) fn keep_watched_value(&mut self, stop: Option<&Stop>) {
        self.watchpoints.last_hit = None;
        if let Some(Reason::Watchpoint(point)) = stop.map(|stop| &stop.reason)
            && self.read(point.address, &mut [0]) == 0
            && let Some(Scope::Buffer(memory)) = self.watchpoints.scopes.get(point)
            && let Some(bytes) = self.read_memory(memory.clone())
        {
            self.watchpoints.last_hit = Some((point.address, bytes));
        }
    }

    /// What some memory holds now, whether or not the present launch has its buffer.
    fn read_memory(&mut self, mut memory: Memory) -> Option<Vec<u8>> {
        let size = (memory.bytes.end - memory.bytes.start).min(MOST_KEPT_BYTES);
        memory.bytes.end = memory.bytes.start + size;
        let history = self.past()?;
        let is_own = |(_, view): &(_, View)| history.identify(&view.buffer) == Some(memory.buffer);
        if let Some((_, view)) = views(self.launch()?).find(is_own) {
            let mut bytes = vec![0; size as usize];
            view.buffer.read(memory.bytes.start, &mut bytes);
            return Some(bytes);
        }
        let start = self
            .moment()
            .filter(|_| history.has_buffer(memory.buffer))?;
        self.record.as_mut()?.history.read(&memory, start).ok()
    }
}
