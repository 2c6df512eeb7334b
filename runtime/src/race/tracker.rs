//! Follows one group at a time, and checks each access against the earlier ones.

use std::ops::Range;

use clstep_findings::Cure;
use clstep_ir::{Atomic, memory};
use rustc_hash::FxHashMap;

use super::access::{Access, AccessKind, Items, LINE, Special, runs, span};
use super::conflict::Judge;
use super::found::Found;
use super::lanes::Lanes;
use super::line::{Line, Place};
use super::order::{Entry, Order, Time};
use super::sites::SiteCache;
use super::sparse::Sparse;
use super::sync::{Fence, Operation, Synchronizer};
use super::{Race, Races, Setup};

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
    /// False for a load, and for a compare-and-swap that has failed.
    pub wrote: bool,
    /// If not, it cannot race, and matters only for what it orders.
    pub is_checked: bool,
}

/// Address spaces, as indices.
pub(super) const GLOBAL: usize = 0;
pub(super) const LOCAL: usize = 1;
const BOTH_FLAGS: u32 = memory::GLOBAL_FENCE | memory::LOCAL_FENCE;
const FENCE_FLAGS: [u32; 2] = [memory::GLOBAL_FENCE, memory::LOCAL_FENCE];

#[derive(Clone, Debug)]
pub(super) struct Tracker {
    /// Of the group that was last begun.
    ordinal: u64,
    is_running: bool,
    /// Whether [`Tracker::take_new`] gives races with earlier groups too, which is slow.
    probes_ledger: bool,
    /// Whether the group has ended before, so that the ledger holds its accesses already.
    is_replay: bool,
    /// By space.
    orders: [Order; 2],
    /// By memory, for those that are local.
    local_lines: Vec<Option<Vec<Line>>>,
    global_lines: Sparse,
    found: Found,
    sites: SiteCache,
    /// Whether it keeps the accesses of earlier groups.
    spans_groups: bool,
    /// The global lines whose crowds have grown during this group.
    crowded: Vec<Place>,
    /// By work-item: the bytes of writes that their lines had no room for, with the start of their
    /// barrier interval. They show that a later read is a read-back.
    surplus_writes: FxHashMap<(Place, u32), (Time, u64)>,
    /// Reused by [`Tracker::touch`].
    surplus: Vec<Entry>,
    /// A second tracker that is shown no barrier, to find races that another local size would have.
    /// See [`Setup::may_regroup`].
    regrouped: Option<Box<Tracker>>,
}

impl Tracker {
    pub fn new(setup: &Setup, sites: &SiteCache) -> Tracker {
        let order = |is_local| {
            let is_needed =
                (setup.synchronizes || setup.has_fences) && setup.is_local.contains(&is_local);
            let synchronizer =
                is_needed.then(|| Synchronizer::new(is_local, setup.barriers_span_device));
            Order::new(setup.sub_group_size, synchronizer)
        };
        let regrouped = || {
            let plain = Setup {
                may_regroup: false,
                has_fences: false,
                ..setup.clone()
            };
            Box::new(Tracker::new(&plain, sites))
        };
        let local_lines = setup
            .is_local
            .iter()
            .map(|is_local| is_local.then(Vec::new));
        Tracker {
            ordinal: 0,
            is_running: false,
            probes_ledger: false,
            is_replay: false,
            orders: [order(false), order(true)],
            local_lines: local_lines.collect(),
            global_lines: Sparse::default(),
            found: Found::default(),
            sites: sites.clone(),
            spans_groups: setup.synchronizes,
            crowded: Vec::new(),
            surplus_writes: FxHashMap::default(),
            surplus: Vec::new(),
            regrouped: setup.may_regroup.then(regrouped),
        }
    }

    /// `ordinal` is the group's place in the schedule.
    pub fn begin_group(&mut self, ordinal: u64, group: u64) {
        // After a debugger's jump, what ordered the earlier groups with this one is not known.
        let follows = std::mem::replace(&mut self.ordinal, ordinal) + 1 == ordinal;
        let remembers = self.spans_groups && follows;
        self.is_running = true;
        self.found.begin_group();
        self.orders[GLOBAL].begin_group(group, remembers);
        self.orders[LOCAL].begin_group(group, false);
        if !remembers {
            self.global_lines.clear();
        }
        self.global_lines.inherited = self.global_lines.places.len();
        self.crowded.clear();
        self.surplus_writes.clear();
        if let Some(regrouped) = &mut self.regrouped {
            regrouped.begin_group(ordinal, group);
        }
    }

    /// Has [`Tracker::take_new`] give the present group's races with earlier groups too.
    pub fn probe_ledger(&mut self, races: &Races) {
        (self.probes_ledger, self.is_replay) = (true, races.has_ended(self.ordinal));
    }

    pub fn end_group(&mut self, races: &Races) {
        if !std::mem::take(&mut self.is_running) {
            return;
        }
        if let Some(regrouped) = &self.regrouped {
            self.found.add_others(&regrouped.found, Cure::LocalSize);
        }
        self.crowded
            .sort_unstable_by_key(|place| (place.memory, place.line));
        self.crowded.dedup();
        for &place in &self.crowded {
            let crowd = self.global_lines.line(place).crowd.iter_mut();
            crowd.for_each(|crowd| crowd.thin_out(&self.orders[GLOBAL]));
        }
        let range = &races.setup.range;
        let has_accesses = !self.global_lines.places.is_empty()
            && !self.spans_groups
            && range.global != range.local;
        if !has_accesses && self.found.is_empty() {
            return;
        }
        if races.admit(self.ordinal, &self.found) && has_accesses {
            self.enter_in_ledger(races);
        }
    }

    /// Leaves the group's accesses to global memory for other groups to be compared with.
    pub fn enter_in_ledger(&mut self, races: &Races) {
        let Sparse { places, lines, .. } = &mut self.global_lines;
        lines[..places.len()].iter_mut().for_each(Line::finish);
        races.ledger.enter(self.orders[GLOBAL].group, places, lines);
    }

    pub fn access(&mut self, races: &Races, lanes: Lanes) {
        let Lanes {
            site,
            memory,
            first_item,
            mask,
            kind,
            ..
        } = lanes;
        let items = (0..u32::BITS)
            .filter(|lane| mask >> lane & 1 != 0)
            .map(|lane| first_item + lane);
        self.orders[self.space_of(memory)].note_access(items);
        let is_write = kind == AccessKind::Write;
        let needs_all = is_write || races.setup.orders_partly();
        lanes.split(|part| {
            let (bytes, items, special) = (part.bytes, part.items, Special::None);
            let mut access = Access {
                bytes,
                site,
                items,
                kind,
                outer_kind: kind,
                special,
            };
            let place = Place {
                memory,
                line: part.line,
            };
            self.touch(races, place, &mut access, is_write.then_some(part.values));
            // Two work-items that read or update the same bytes stand for all that follow them.
            !needs_all && access.special == Special::None
        });
        if let Some(regrouped) = self.regrouped_for(memory, site) {
            regrouped.access(races, lanes);
        }
    }

    pub fn atomic(&mut self, races: &Races, atomic: AtomicAccess) {
        let AtomicAccess {
            memory,
            item,
            offset,
            op,
            order,
            scope,
            ..
        } = atomic;
        let is_local = self.space_of(memory) == LOCAL;
        let operation = Operation {
            location: (memory, offset),
            is_local,
            order,
            scope,
        };
        // The access comes after what it acquires, and before what it releases.
        for (synchronizer, moment) in self.orders.iter_mut().filter_map(|it| it.step(item)) {
            match op {
                Atomic::Store => synchronizer.end_sequences(moment, operation),
                _ => synchronizer.read(moment, operation),
            }
        }
        if atomic.is_checked {
            self.check_atomic(races, atomic);
        }
        let writers = self.orders.iter_mut().filter(|_| atomic.wrote);
        for (synchronizer, moment) in writers.filter_map(|it| it.step(item)) {
            synchronizer.write(moment, operation);
        }
        if let Some(regrouped) = self.regrouped_for(memory, atomic.site) {
            regrouped.atomic(races, atomic);
        }
    }

    fn check_atomic(&mut self, races: &Races, atomic: AtomicAccess) {
        let AtomicAccess {
            site,
            memory,
            item,
            offset,
            ..
        } = atomic;
        let space = self.space_of(memory);
        let [indivisible, plain] = [true, false].map(|it| AccessKind::new(atomic.wrote, it));
        let (kind, outer_kind, special) = match atomic.scope {
            memory::SCOPE_WORK_ITEM => (plain, plain, Special::None),
            memory::SCOPE_SUB_GROUP => (plain, plain, Special::SubGroupAtomic),
            memory::SCOPE_WORK_GROUP if space == GLOBAL => (indivisible, plain, Special::None),
            _ => (indivisible, indivisible, Special::None),
        };
        let (line, first) = (offset / u64::from(LINE), offset as u32 % LINE);
        let (bytes, items) = (span(first..LINE.min(first + atomic.size)), Items::one(item));
        let (place, mut access) = (
            Place { memory, line },
            Access {
                bytes,
                site,
                items,
                kind,
                outer_kind,
                special,
            },
        );
        self.orders[space].note_access([item].into_iter());
        self.touch(races, place, &mut access, None);
        if atomic.op == Atomic::CompareExchange {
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
        for space in [GLOBAL, LOCAL] {
            self.fence_in(space, item, flags, order, scope);
        }
    }

    pub fn fence_in(&mut self, space: usize, item: u32, flags: u32, order: u32, scope: u32) {
        let fence = Fence {
            order,
            scope,
            has_both_flags: flags & BOTH_FLAGS == BOTH_FLAGS,
        };
        if flags & FENCE_FLAGS[space] != 0
            && order != memory::RELAXED
            && let Some((synchronizer, moment)) = self.orders[space].step(item)
        {
            synchronizer.fence(moment, fence);
        }
    }

    /// `sub_group` holds the members, unless the whole group takes part.
    pub fn barrier(&mut self, flags: u32, sub_group: Option<Range<u32>>) {
        for space in [GLOBAL, LOCAL] {
            self.barrier_in(space, flags, sub_group.clone());
        }
    }

    pub fn barrier_in(&mut self, space: usize, flags: u32, sub_group: Option<Range<u32>>) {
        let (has_flag, has_both) = (
            flags & FENCE_FLAGS[space] != 0,
            flags & BOTH_FLAGS == BOTH_FLAGS,
        );
        self.orders[space].barrier(has_flag, has_both, sub_group);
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
        let regrouped = self
            .regrouped
            .as_mut()
            .and_then(|tracker| tracker.take_new());
        let cure = Cure::LocalSize;
        self.found
            .new
            .take()
            .or(regrouped.map(|race| Race { cure, ..race }))
    }

    /// Roughly, what a clone costs.
    pub fn byte_size(&self) -> usize {
        let local: usize = self.local_lines.iter().flatten().map(Vec::len).sum();
        let orders: usize = self.orders.iter().map(Order::byte_size).sum();
        let regrouped = self
            .regrouped
            .as_ref()
            .map_or(0, |tracker| tracker.byte_size());
        (local + self.global_lines.lines.len()) * size_of::<Line>() + orders + regrouped
    }

    fn space_of(&self, memory: u32) -> usize {
        usize::from(self.local_lines[memory as usize].is_some())
    }

    /// The tracker that ignores barriers, if it must see this site's accesses to this memory.
    fn regrouped_for(&mut self, memory: u32, site: u32) -> Option<&mut Tracker> {
        let is_global = self.space_of(memory) == GLOBAL;
        let regrouped = self.regrouped.as_deref_mut()?;
        (is_global && !self.sites.adapts_to_local_size(site)).then_some(regrouped)
    }

    /// Checks an access and remembers it. `values` starts with those of a plain write.
    fn touch(&mut self, races: &Races, place: Place, access: &mut Access, values: Option<&[u8]>) {
        let (order, line);
        if let Some(lines) = &mut self.local_lines[place.memory as usize] {
            let index = place.line as usize;
            if index >= lines.len() {
                lines.resize_with(index + 1, Line::default);
            }
            (order, line) = (&mut self.orders[LOCAL], &mut lines[index]);
            if line.since != order.since {
                line.clear();
            }
        } else {
            (order, line) = (&mut self.orders[GLOBAL], self.global_lines.line(place));
            if line.since != order.since && !self.spans_groups {
                line.retire();
            }
        }
        let since = order.since;
        line.since = since;
        let excuses_equal = !races.setup.uniform_writes;
        let surplus_writes = |item| {
            let known = self.surplus_writes.get(&(place, item));
            known
                .filter(|(time, _)| *time == since)
                .map_or(0, |&(_, bytes)| bytes)
        };
        if access.kind == AccessKind::Read
            && excuses_equal
            && !access.is_atomic()
            && line.is_read_back(access, order.group, surplus_writes)
        {
            access.special = Special::ReadBack;
        }
        let (found, sites) = (&mut self.found, &mut self.sites);
        line.check(
            access,
            values,
            excuses_equal,
            &mut Judge {
                place,
                order,
                found,
                sites,
            },
        );
        if self.probes_ledger
            && access.special != Special::ReadBack
            && (!self.is_replay || races.ledger.has_clash(place))
            && let Some(race) =
                races
                    .ledger
                    .probe(place, order.group, access, values.filter(|_| excuses_equal))
        {
            self.found.announce(race);
        }
        // Where only whole barriers order anything, surplus reads tell nothing.
        let keeps = access.kind == AccessKind::Write || races.setup.orders_partly();
        line.add(*access, order, keeps.then_some(&mut self.surplus));
        if !self.surplus.is_empty() {
            self.keep_surplus(races, place);
        }
    }

    /// Keeps what a line had no room for, as far as it can still matter.
    #[inline(never)]
    fn keep_surplus(&mut self, races: &Races, place: Place) {
        let space = self.space_of(place.memory);
        let (order, spans_groups) = (&self.orders[space], self.spans_groups && space == GLOBAL);
        let since = order.since;
        let line = match &mut self.local_lines[place.memory as usize] {
            Some(lines) => &mut lines[place.line as usize],
            None => self.global_lines.line(place),
        };
        for entry in self.surplus.drain(..) {
            let Access {
                kind, items, bytes, ..
            } = entry.access;
            let is_own_write = kind == AccessKind::Write && entry.group == order.group;
            for (bytes, [item, _]) in items.pieces(items, bytes).take_while(|_| is_own_write) {
                let known = self.surplus_writes.entry((place, item)).or_default();
                *known = (since, bytes | if known.0 == since { known.1 } else { 0 });
            }
            if races.setup.orders_partly() {
                line.crowd.get_or_insert_default().push(entry);
                if spans_groups && self.crowded.last() != Some(&place) {
                    self.crowded.push(place);
                }
            }
        }
    }
}
