//! Shows the race check what a group does.

use clstep_findings::Fault;
use clstep_ir::address::Allocation;
use clstep_ir::{Atomic, memory};
use clstep_jit::{SPARE_SHADOW, Site, lane_size};
use clstep_passes::Shape;
use rustc_hash::FxHashMap;

use super::hook::each_lane;
use super::memory::Pointer;
use super::{Memory, Sink, Turn};
use crate::program::Compiled;
use crate::race::{AtomicAccess, Lanes};
use crate::setup::Setup;

const MAX_LANES: usize = 32;

/// What a worker keeps for the race check.
#[derive(Default)]
pub(super) struct RaceContext {
    /// By region, for those that are watched.
    targets: Vec<Option<Target>>,
    /// By a hash of the code's site, the calls that led to it, and the direction.
    sites: FxHashMap<usize, u32>,
    values: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Target {
    memory: u32,
    start: u64,
}

impl RaceContext {
    pub fn new(setup: &Setup, compiled: &Compiled) -> RaceContext {
        let Some(detector) = &setup.detector else {
            return RaceContext::default();
        };
        let target = |allocation: &Allocation| {
            compiled.unit.watched.binary_search(allocation).ok()?;
            let (memory, start) = detector.locate(&setup.launch, *allocation)?;
            Some(Target { memory, start })
        };
        let targets = compiled
            .code
            .layout
            .allocations
            .iter()
            .map(target)
            .collect();
        RaceContext {
            targets,
            ..RaceContext::default()
        }
    }

    fn target(&self, region: usize) -> Option<Target> {
        *self.targets.get(region)?
    }
}

impl Turn<'_, '_> {
    /// Takes all lanes of a load or a store at once, straight from the scratch.
    pub(super) fn watch_lanes(
        &mut self,
        site: &Site,
        shape: &Shape,
        is_write: bool,
        first_item: u32,
        lanes: u32,
    ) {
        let (worker, size) = (&*self.worker, shape.size as usize);
        let slot_size = 8 * worker.compiled.code.layout.lanes as usize;
        let number = self.operand(0, site.operands[0], lanes.trailing_zeros());
        let region = worker.compiled.code.layout.region(number);
        let last = worker.objects.objects[region].size.checked_sub(size as u64);
        let (Some(target), Some(last)) = (worker.race_context.target(region), last) else {
            return;
        };
        let race_site = self.race_site(site, first_item, is_write);

        let worker = &mut *self.worker;
        let slots = &worker.scratch.bytes()[SPARE_SHADOW..];
        let (mut offsets, mut mask) = ([0; MAX_LANES], lanes);
        for (lane, bytes) in slots[slot_size..][..slot_size]
            .as_chunks()
            .0
            .iter()
            .enumerate()
        {
            let offset = u64::from_le_bytes(*bytes);
            mask &= !(u32::from(offset > last) << lane);
            offsets[lane] = offset.wrapping_add(target.start);
        }
        let values = match &shape.pieces[..] {
            _ if !is_write => &[],
            [piece] if lane_size(piece.ty) == size => &slots[2 * slot_size..],
            pieces => {
                let values = &mut worker.race_context.values;
                values.resize(MAX_LANES * size, 0);
                for (piece, slot) in pieces.iter().zip(slots[2 * slot_size..].chunks(slot_size)) {
                    for lane in each_lane(mask).map(|lane| lane as usize) {
                        let (to, length) = (
                            lane * size + piece.offset as usize,
                            piece.ty.size() as usize,
                        );
                        values[to..][..length]
                            .copy_from_slice(&slot[lane * lane_size(piece.ty)..][..length]);
                    }
                }
                &values[..]
            }
        };
        if let Some((detector, tracker)) = self
            .setup
            .detector
            .as_ref()
            .zip(self.group.tracker.as_mut())
        {
            let (memory, offsets, size) = (target.memory, &offsets, shape.size);
            let lanes = Lanes {
                site: race_site,
                memory,
                first_item,
                mask,
                offsets,
                size,
                is_write,
                values,
            };
            tracker.access(&detector.races, lanes);
        }
        self.announce_race();
    }

    /// An access that the runtime has made for the work-item at `site`.
    pub(super) fn watch_memory(&mut self, site: &Site, item: u32, memory: Memory, is_write: bool) {
        if self.worker.race_context.target(memory.region).is_some() {
            let race_site = self.race_site(site, item, is_write);
            self.watch_as(race_site, item, memory, is_write);
        }
    }

    pub(super) fn watch_as(&mut self, site: u32, item: u32, memory: Memory, is_write: bool) {
        const PART: usize = 1 << 20;
        let Some(target) = self.worker.race_context.target(memory.region) else {
            return;
        };
        let Some((detector, tracker)) = self
            .setup
            .detector
            .as_ref()
            .zip(self.group.tracker.as_mut())
        else {
            return;
        };
        for (index, values) in memory.to_vec().chunks(PART).enumerate() {
            let offsets = &[target.start + memory.offset + (index * PART) as u64];
            let (memory, size) = (target.memory, values.len() as u32);
            let lanes = Lanes {
                site,
                memory,
                first_item: item,
                mask: 1,
                offsets,
                size,
                is_write,
                values,
            };
            tracker.access(&detector.races, lanes);
        }
        self.announce_race();
    }

    /// `operands` are those of `Event::WatchAtomic`.
    pub(super) fn watch_atomic(
        &mut self,
        site: &Site,
        item: u32,
        op: Atomic,
        size: u32,
        operands: &[u64],
    ) {
        let pointer = Pointer {
            number: operands[0],
            offset: operands[1] as i64,
        };
        let Some(detector) = &self.setup.detector else {
            return;
        };
        let Some(found) = self.memory(item, pointer, size.into()) else {
            return;
        };
        // An atomic on memory that is not watched may still order other accesses.
        let allocation = self.worker.objects.objects[found.region].allocation;
        let target = self.worker.race_context.target(found.region);
        let place = target
            .map(|t| (t.memory, t.start))
            .or_else(|| detector.locate(&self.setup.launch, allocation));
        let Some((memory, start)) = place else { return };
        let access = AtomicAccess {
            site: self.race_site(site, item, true),
            memory,
            item,
            offset: start + found.offset,
            size,
            op,
            order: memory::order_of_atomic(operands[2] as u32, op, operands[4] != 0),
            scope: operands[3] as u32,
            wrote: operands[4] != 0,
            is_checked: target.is_some(),
        };
        self.group
            .tracker
            .iter_mut()
            .for_each(|tracker| tracker.atomic(&detector.races, access));
        self.announce_race();
    }

    pub(super) fn watch_fence(&mut self, item: u32, operands: &[u64]) {
        let [flags, order, scope] = [0, 1, 2].map(|index| operands[index] as u32);
        self.group
            .tracker
            .iter_mut()
            .for_each(|tracker| tracker.fence(item, flags, order, scope));
    }

    /// `sub_group` holds the members, unless the whole group has met.
    pub(super) fn watch_barrier(&mut self, flags: u32, sub_group: Option<std::ops::Range<u32>>) {
        let Some(tracker) = &mut self.group.tracker else {
            return;
        };
        let is_whole = sub_group.is_none();
        tracker.barrier(flags, sub_group);
        if is_whole && flags & (memory::LOCAL_FENCE | memory::GLOBAL_FENCE) != 0 {
            self.watch_open_copies();
        }
    }

    pub(super) fn race_site(&mut self, site: &Site, item: u32, is_write: bool) -> u32 {
        let (worker, address) = (&*self.worker, |site: &Site| std::ptr::from_ref(site).addr());
        let mut key = address(site) + usize::from(is_write);
        if site.function != worker.compiled.unit.root {
            let calls = worker.suspended_at(self.group.frame_of(item));
            for call in calls.take_while(|call| call.function != site.function) {
                key = key.wrapping_mul(0x9e37_79b9).rotate_left(23) ^ address(call);
            }
        }
        if let Some(&known) = worker.race_context.sites.get(&key) {
            return known;
        }
        let trace = worker.trace(site, self.group.frame_of(item));
        let number = self
            .setup
            .detector
            .as_ref()
            .map_or(0, |detector| detector.site(trace, is_write));
        self.worker.race_context.sites.insert(key, number);
        number
    }

    /// A debugger hears of a race at its second access. Other runs gather theirs in the end.
    #[inline]
    fn announce_race(&mut self) {
        if matches!(self.sink, Sink::Observer(..)) {
            self.announce_to_observer();
        }
    }

    fn announce_to_observer(&mut self) {
        if let Some(race) = self
            .group
            .tracker
            .as_mut()
            .and_then(|tracker| tracker.take_new())
            && let Some(detector) = &self.setup.detector
        {
            let racing = detector.racing(&self.setup.launch, &race);
            let (trace, id) = (racing.sides[0].trace.clone(), racing.sides[0].item);
            let fault = Fault::Race(Box::new(racing));
            self.report_for(
                fault.key(trace[0].1),
                Default::default(),
                id,
                fault,
                |_, _| trace.clone(),
            );
        }
    }
}
