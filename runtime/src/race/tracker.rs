//! Follows one group at a time, and checks each access against the earlier ones.

use std::ops::Range;

use clstep_ir::{Atomic, memory};
use rustc_hash::FxHashMap;

use super::access::{Access, AccessKind, Items, LINE, runs, span};
use super::found::Found;
use super::line::{Line, Place};
use super::order::Order;
use super::sync::{Operation, reaches_other_groups};
use super::{Race, Races, Setup};

/// One access of the source, by up to 32 neighbouring work-items.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes<'a> {
    pub site: u32,
    pub memory: u32,
    pub first_item: u32,
    /// Bit `l` says that work-item `first_item + l` takes part.
    pub mask: u32,
    /// By lane. Those that take part are in bounds.
    pub offsets: &'a [u64],
    pub size: u32,
    pub is_write: bool,
    /// For a write, `size` bytes for each lane.
    pub values: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AtomicAccess {
    pub site: u32,
    pub memory: u32,
    pub item: u32,
    pub offset: u64,
    pub size: u32,
    pub op: Atomic,
    pub order: u32,
    pub scope: u32,
    /// A compare-and-swap that fails has not.
    pub wrote: bool,
}

/// Address spaces, as indices.
const GLOBAL: usize = 0;
const LOCAL: usize = 1;
const FENCE_FLAGS: [u32; 2] = [memory::GLOBAL_FENCE, memory::LOCAL_FENCE];

#[derive(Clone, Debug)]
pub(crate) struct Tracker {
    /// Of the group that was last begun.
    ordinal: u64,
    is_running: bool,
    /// Whether [`Tracker::take_new`] gives races with earlier groups too, which is slow.
    pub probes_ledger: bool,
    /// By space.
    orders: [Order; 2],
    /// By memory, for those that are local.
    local_lines: Vec<Option<Vec<Line>>>,
    global_lines: Sparse,
    found: Found,
    /// The flags of the fences since the last barrier.
    fenced: u32,
}

/// The lines of global memory that were touched. Their room is used again by the next group.
#[derive(Clone, Debug, Default)]
struct Sparse {
    indices: FxHashMap<Place, u32>,
    places: Vec<Place>,
    lines: Vec<Line>,
    last: usize,
    /// How many of them earlier groups have left.
    inherited: usize,
}

impl Sparse {
    fn line(&mut self, place: Place) -> &mut Line {
        if self.places.get(self.last) != Some(&place) {
            let next = self.places.len();
            self.last = *self.indices.entry(place).or_insert(next as u32) as usize;
            if self.last == next {
                self.places.push(place);
                match self.lines.get_mut(next) {
                    Some(line) => line.clear(),
                    None => self.lines.push(Line::default()),
                }
            }
        }
        &mut self.lines[self.last]
    }

    fn clear(&mut self) {
        self.indices.clear();
        self.places.clear();
    }
}

impl Tracker {
    pub(super) fn new(setup: &Setup) -> Tracker {
        let order = |is_local| {
            let is_watched = setup.is_local.contains(&is_local);
            Order::new(setup.sub_group_size, setup.synchronizes && is_watched)
        };
        Tracker {
            ordinal: 0,
            is_running: false,
            probes_ledger: false,
            orders: [order(false), order(true)],
            local_lines: setup
                .is_local
                .iter()
                .map(|is_local| is_local.then(Vec::new))
                .collect(),
            global_lines: Sparse::default(),
            found: Found::default(),
            fenced: 0,
        }
    }

    /// `ordinal` is the group's place in the schedule.
    pub fn begin_group(&mut self, ordinal: u64, group: u64) {
        let follows = std::mem::replace(&mut self.ordinal, ordinal) + 1 == ordinal;
        self.is_running = true;
        (self.found, self.fenced) = (Found::default(), 0);
        self.orders
            .iter_mut()
            .for_each(|order| order.begin_group(group));
        // After a debugger's jump, what ordered the earlier groups with this one is not known.
        if self.orders[GLOBAL].synchronizer.is_none() || !follows {
            self.global_lines.clear();
        }
        self.global_lines.inherited = self.global_lines.places.len();
    }

    pub fn end_group(&mut self, races: &Races) {
        if !std::mem::take(&mut self.is_running) {
            return;
        }
        let Sparse { places, lines, .. } = &mut self.global_lines;
        let has_accesses = !places.is_empty()
            && !races.setup.synchronizes
            && races.setup.range.global != races.setup.range.local;
        if !has_accesses && self.found.is_empty() {
            return;
        }
        let is_new = races.admit(self.ordinal, &self.found);
        if is_new && has_accesses {
            lines[..places.len()].iter_mut().for_each(Line::retire);
            races.ledger.enter(self.orders[GLOBAL].group, places, lines);
        }
    }

    pub fn access(&mut self, races: &Races, lanes: Lanes) {
        let Lanes {
            site,
            memory,
            offsets,
            size,
            ..
        } = lanes;
        let kind = if lanes.is_write {
            AccessKind::Write
        } else {
            AccessKind::Read
        };
        let mut touch = |at: u64, bytes, items, first_value: usize| {
            let place = Place {
                memory,
                line: at / u64::from(LINE),
            };
            let mut access = Access {
                bytes,
                site,
                items,
                kind,
                outer_kind: kind,
            };
            let values = lanes.values.get(first_value..).unwrap_or_default();
            self.touch(races, place, &mut access, values);
        };
        let mut left = u64::from(lanes.mask);
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            let available = &offsets[lane..][..(left >> lane).trailing_ones() as usize];
            let (count, pitch) = progression(available, size);
            left &= u64::MAX << (lane + count);

            let (start, item) = (offsets[lane], lanes.first_item + lane as u32);
            let (first, first_value) = (start as u32 % LINE, lane * size as usize);
            let items = |first| match count {
                1 => Items::one(item),
                _ => Items::spaced(first, pitch, item, 1),
            };
            if count > 1 && pitch == 0 {
                // Two work-items that read the same bytes stand for all that follow them.
                let needed = if lanes.is_write || races.setup.synchronizes {
                    count
                } else {
                    2
                };
                for index in 0..needed {
                    let (items, first_value) = (
                        Items::one(item + index as u32),
                        first_value + index * size as usize,
                    );
                    for (done, bytes) in lines(start, size.into()) {
                        touch(start + done, bytes, items, first_value + done as usize);
                    }
                }
            } else if count > 1 && pitch > size {
                let element = span(first..first + size);
                let bytes = (0..count as u32).fold(0, |bytes, i| bytes | element << (i * pitch));
                touch(start, bytes, items(first as i32), first_value);
            } else {
                for (done, bytes) in lines(start, count as u64 * u64::from(size)) {
                    let first = bytes.trailing_zeros() as i32 - done as i32;
                    touch(
                        start + done,
                        bytes,
                        items(first),
                        first_value + done as usize,
                    );
                }
            }
        }
    }

    pub fn atomic(&mut self, races: &Races, access: AtomicAccess) {
        let AtomicAccess {
            site,
            memory,
            item,
            offset,
            size,
            op,
            order,
            scope,
            wrote,
        } = access;
        let is_local = self.local_lines[memory as usize].is_some();
        let kind = if wrote {
            AccessKind::AtomicWrite
        } else {
            AccessKind::AtomicRead
        };
        let plain = if wrote {
            AccessKind::Write
        } else {
            AccessKind::Read
        };
        let outer_kind = if is_local || reaches_other_groups(scope) {
            kind
        } else {
            plain
        };
        let (place, first) = (
            Place {
                memory,
                line: offset / u64::from(LINE),
            },
            offset as u32 % LINE,
        );
        let bytes = span(first..LINE.min(first + size));
        let access = Access {
            bytes,
            site,
            items: Items::one(item),
            kind,
            outer_kind,
        };

        // The access comes after what it acquires, and before what it releases.
        let (location, reads) = ((memory, offset), op != Atomic::Store);
        let operation = Operation {
            item,
            location,
            order,
            scope,
            reads,
            writes: false,
        };
        self.synchronize(operation, is_local);
        self.touch(races, place, &mut { access }, &[]);
        self.synchronize(
            Operation {
                reads: false,
                writes: wrote,
                ..operation
            },
            is_local,
        );

        if op == Atomic::CompareExchange {
            let line = match &self.local_lines[memory as usize] {
                Some(lines) => &lines[place.line as usize],
                None => self.global_lines.line(place),
            };
            self.found
                .seeds
                .extend(line.seeds(&access, self.orders[GLOBAL].group));
        }
    }

    pub fn fence(&mut self, item: u32, flags: u32, order: u32, scope: u32) {
        self.fenced |= flags;
        for (space, flag) in self.orders.iter_mut().zip(FENCE_FLAGS) {
            if let Some((synchronizer, _, release)) = space.step(item).filter(|_| flags & flag != 0)
            {
                synchronizer.fence(item, order, scope, release);
            }
        }
    }

    /// `sub_group` holds the members, unless the whole group takes part. A fence before a barrier
    /// does the work of its flag.
    pub fn barrier(&mut self, flags: u32, sub_group: Option<Range<u32>>) {
        let flags = flags | self.fenced;
        if sub_group.is_none() {
            self.fenced = 0;
        }
        for (space, flag) in self.orders.iter_mut().zip(FENCE_FLAGS) {
            space.barrier(flags & flag != 0, sub_group.clone());
        }
    }

    /// The plain reads of a memory that are still remembered, as sites and bytes. Of lines that
    /// earlier groups have left it tells nothing, so that it takes no longer than the group did.
    pub fn reads(&self, memory: u32) -> impl Iterator<Item = (u32, Range<u64>)> {
        let Sparse {
            places,
            lines,
            inherited,
            ..
        } = &self.global_lines;
        let global = places.iter().zip(lines).skip(*inherited);
        let global = global.filter(move |(place, _)| place.memory == memory);
        let local = (0..).zip(self.local_lines[memory as usize].iter().flatten());
        let local = local.filter(|(_, line)| line.since >= self.orders[LOCAL].group_start);
        let lines = global.map(|(place, line)| (place.line, line)).chain(local);
        lines.flat_map(|(number, line)| {
            let start = number * u64::from(LINE);
            let reads = line
                .accesses()
                .filter(|access| access.kind == AccessKind::Read);
            reads.flat_map(move |read| {
                let bytes = runs(read.bytes)
                    .map(move |(run, _)| start + run.start as u64..start + run.end as u64);
                bytes.map(|bytes| (read.site, bytes))
            })
        })
    }

    /// The group's first race between two sites, if one was found since the last call.
    pub fn take_new(&mut self) -> Option<Race> {
        self.found.new.take()
    }

    /// Roughly, what a clone costs.
    pub fn byte_size(&self) -> usize {
        let local: usize = self.local_lines.iter().flatten().map(Vec::len).sum();
        let synchronizers = self
            .orders
            .iter()
            .filter_map(|order| order.synchronizer.as_ref());
        (local + self.global_lines.lines.len()) * size_of::<Line>()
            + synchronizers
                .map(|synchronizer| synchronizer.byte_size())
                .sum::<usize>()
    }

    fn synchronize(&mut self, operation: Operation, is_local: bool) {
        for space in self
            .orders
            .iter_mut()
            .filter(|_| operation.reads || operation.writes)
        {
            if let Some((synchronizer, actors, release)) = space.step(operation.item) {
                synchronizer.atomic(operation, is_local, actors, release);
            }
        }
    }

    /// `values` starts with those of the access's bytes, if it is a plain write.
    fn touch(&mut self, races: &Races, place: Place, access: &mut Access, values: &[u8]) {
        let (order, line);
        if let Some(lines) = &mut self.local_lines[place.memory as usize] {
            let index = place.line as usize;
            if index >= lines.len() {
                lines.resize_with(index + 1, Line::default);
            }
            (order, line) = (&self.orders[LOCAL], &mut lines[index]);
            if line.since != order.since {
                line.clear();
            }
        } else {
            (order, line) = (&self.orders[GLOBAL], self.global_lines.line(place));
            if line.since != order.since && order.synchronizer.is_none() {
                line.retire();
            }
        }
        line.since = order.since;
        let is_plain_write = access.kind == AccessKind::Write;
        let excusing = (is_plain_write && !races.setup.uniform_writes).then_some(values);
        if line.may_conflict(access) {
            line.check(place, access, excusing, order, &mut self.found);
        }
        if self.probes_ledger
            && let Some(race) = races.ledger.probe(place, order.group, access, excusing)
        {
            self.found.announce(race);
        }
        if is_plain_write {
            line.values.set(access.bytes, values);
        }
        line.add(access, order);
    }
}

/// Splits a range by lines. Gives each part's distance from the start, and its bytes.
fn lines(start: u64, length: u64) -> impl Iterator<Item = (u64, u64)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (before, first) = (done, (start + done) as u32 % LINE);
        done = length.min(before + u64::from(LINE - first));
        (done > before).then(|| (before, span(first..first + (done - before) as u32)))
    })
}

/// How many of the first offsets are evenly spaced in a way that accesses can hold, and their
/// distance. Elements with gaps between them must share a line.
fn progression(offsets: &[u64], size: u32) -> (usize, u32) {
    let (line, size) = (u64::from(LINE), u64::from(size));
    let [first, second, ..] = *offsets else {
        return (1, 0);
    };
    let pitch = second.wrapping_sub(first);
    if pitch > line || (1..size).contains(&pitch) {
        return (1, 0);
    }
    let limit = if pitch > size {
        (first / line + 1) * line
    } else {
        u64::MAX
    };
    let mut count = 1;
    while offsets
        .get(count)
        .is_some_and(|&at| at == first + count as u64 * pitch && at + size <= limit)
    {
        count += 1;
    }
    (count, pitch as u32)
}
