//! Shows the race check what a group does.

use clstep_findings::Fault;
use clstep_ir::address::Allocation;
use clstep_ir::{Atomic, memory};
use clstep_jit::Site;
use rustc_hash::FxHashMap;

use super::memory::Pointer;
use super::{Memory, Sink, Turn};
use crate::program::Compiled;
use crate::race::{AccessKind, AtomicAccess, Lanes, Monitor, Races};
use crate::setup::Setup;

/// What a worker keeps for the race check.
#[derive(Default)]
pub(super) struct RaceContext {
    /// By region, for those that are watched.
    targets: Vec<Option<Target>>,
    /// By a hash of the code's site, the calls that led to it, and the direction.
    sites: FxHashMap<usize, u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Target {
    pub memory: u32,
    pub start: u64,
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

    /// Adds the region of the next shared allocation.
    pub fn add_shared(&mut self, setup: &Setup, compiled: &Compiled, allocation: Allocation) {
        if let Some(detector) = &setup.detector {
            let is_watched = |it| compiled.unit.watched.binary_search(&it).is_ok();
            let place = detector
                .locate(&setup.launch, allocation)
                .filter(|_| is_watched(allocation) || is_watched(Allocation::Null));
            self.targets
                .push(place.map(|(memory, start)| Target { memory, start }));
        }
    }

    pub fn target(&self, region: usize) -> Option<Target> {
        *self.targets.get(region)?
    }
}

impl Turn<'_, '_> {
    /// Tells the check something, after the accesses that came before it.
    pub(super) fn tell(&mut self, what: impl FnOnce(&mut Monitor, &Races)) {
        self.empty_inbox();
        let detector = self.setup.detector.as_ref();
        if let Some((detector, monitor)) = detector.zip(self.group.monitor.as_mut()) {
            what(monitor, &detector.races);
        }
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
                kind: AccessKind::new(is_write, false),
                values,
            };
            self.tell(|monitor, races| monitor.access(races, lanes));
        }
        self.after_watching();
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
        self.tell(|monitor, races| monitor.atomic(races, access));
        self.after_watching();
    }

    pub(super) fn watch_fence(&mut self, item: u32, operands: &[u64]) {
        let [flags, order, scope] = [0, 1, 2].map(|index| operands[index] as u32);
        self.tell(|monitor, _| monitor.fence(item, flags, order, scope));
        self.after_watching();
    }

    /// `sub_group` holds the members, unless the whole group has met.
    pub(super) fn watch_barrier(&mut self, flags: u32, sub_group: Option<std::ops::Range<u32>>) {
        if self.group.monitor.is_none() {
            return;
        }
        let is_whole = sub_group.is_none();
        self.tell(|monitor, races| {
            monitor.barrier(races, flags, sub_group);
            monitor.limit_logs(races);
        });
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
    pub(super) fn after_watching(&mut self) {
        self.tell(Monitor::limit_logs);
        if matches!(self.sink, Sink::Observer(..)) {
            self.announce_to_observer();
        }
    }

    fn announce_to_observer(&mut self) {
        if let Some(race) = self.group.monitor.as_mut().and_then(Monitor::take_new)
            && let Some(detector) = &self.setup.detector
        {
            let racing = detector.racing(&self.setup.launch, &race);
            let (trace, id) = (racing.sides[0].trace.clone(), racing.sides[0].item);
            let fault = Fault::Race(Box::new(racing));
            if fault.is_librarys_habit(&self.worker.module().sources) {
                return;
            }
            self.report_for(
                fault.key(trace[0].1),
                Default::default(),
                (id, 1),
                fault,
                |_, _| trace.clone(),
            );
        }
    }
}
