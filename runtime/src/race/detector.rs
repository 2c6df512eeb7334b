//! Connects the check to a launch: numbers its memories and sites, and turns races into faults.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use clstep_findings::{Accessor, Cure, Fault, Log, Racing, Trace};
use clstep_ir::address::Allocation;
use clstep_ir::{Language, Space, Span, VarId};
use clstep_passes::{Event, Unit};
use parking_lot::Mutex;

use super::sites::Sites;
use super::{Race, Races, Setup, Side, SpareChunks};
use crate::program::Compiled;
use crate::{Launch, MAX_GROUP_SIZE, Settings, View};

/// The work-item that asynchronous copies count as, since they are ordered with none.
pub(crate) const COPIER: u32 = MAX_GROUP_SIZE as u32;

/// Its numbers are the same for every compiled form of the kernel.
pub(crate) struct RaceDetector {
    pub races: Races,
    /// The memories after those of the parameters. Then comes one for each shared allocation that an
    /// argument points to, and one in which all others lie in a row.
    variables: Vec<VarId>,
    sites: Arc<Sites>,
    /// Whether several groups run as one, which the check then takes them for.
    is_packed: bool,
    /// By memory and site: bytes that were read, and were not all written when their group ended.
    unwritten: Mutex<BTreeSet<(u32, u32, [u64; 2])>>,
}

/// Granules are words, unless the kernel has smaller elements to watch.
fn granule_shift(unit: &Unit) -> u32 {
    let shifts = unit.tables.events.values().map(|event| match *event {
        Event::Watch { access, .. } => unit.tables.accesses[access].size.trailing_zeros(),
        _ => u32::MAX,
    });
    shifts.fold(2, u32::min)
}

impl RaceDetector {
    /// With `screen`, which gives the screens their memory, races are only known in the end. Without, each
    /// is known at its second access.
    pub fn new(
        launch: &Launch,
        settings: &Settings,
        compiled: &Compiled,
        screen: Option<SpareChunks>,
    ) -> RaceDetector {
        let module = launch.module();
        let variables = module.variables.iter();
        let variables: Vec<VarId> = variables
            .filter(|(_, variable)| matches!(variable.space, Space::Global | Space::Local))
            .map(|(id, _)| id)
            .collect();
        let parameters = (0..launch.args.len() as u32).map(Allocation::Parameter);
        let is_local = parameters
            .chain(variables.iter().copied().map(Allocation::Variable))
            .chain((0..=launch.shared.given_count()).map(Allocation::Shared))
            .map(|each| clstep_passes::space_of(module, launch.kernel, each) == Some(Space::Local));
        let (summary, synchronizes) = (&compiled.summary, compiled.unit.synchronizes);
        let language = module
            .builds
            .at(module.functions[launch.kernel().function].span)
            .language;
        let sites = Arc::new(Sites::new(launch.program.clone(), launch.kernel));
        let setup = Setup {
            is_local: is_local.collect(),
            range: launch.range,
            sub_group_size: settings.sub_group_size,
            uniform_writes: settings.uniform_writes,
            synchronizes,
            has_fences: summary.has_fences,
            has_sub_group_barriers: summary.has_sub_group_barriers,
            barriers_span_device: matches!(language, Language::OpenClC(..200)),
            may_regroup: launch.is_local_open() && summary.has_barriers && !synchronizes,
            screen_shift: (screen.is_some() && !synchronizes)
                .then(|| granule_shift(&compiled.unit)),
            spare: screen.unwrap_or_default(),
        };
        RaceDetector {
            races: Races::new(setup, sites.clone()),
            variables,
            sites,
            is_packed: compiled.is_packed(),
            unwritten: Mutex::default(),
        }
    }

    /// The memory that holds an allocation, and where in it the allocation starts.
    pub fn locate(&self, launch: &Launch, allocation: Allocation) -> Option<(u32, u64)> {
        match allocation {
            Allocation::Null => None,
            Allocation::Shared(index) => {
                let offset = launch.shared.get(index)?.view.offset;
                let first = match launch.first_alias_of_shared(index)? {
                    Allocation::Shared(first) => first,
                    argument => return Some((self.locate(launch, argument)?.0, offset)),
                };
                let (base, given) = (
                    (launch.args.len() + self.variables.len()) as u32,
                    launch.shared.given_count(),
                );
                if first < given {
                    return Some((base + first, offset));
                }
                Some((base + given, launch.shared.place_in_row(index)?))
            }
            Allocation::Variable(id) => Some((
                (launch.args.len() + self.variables.binary_search(&id).ok()?) as u32,
                0,
            )),
            Allocation::Parameter(index) => {
                let Some(view) = launch.args[index as usize].view() else {
                    return Some((index, 0));
                };
                let mut views = launch.args.iter().map(|arg| arg.view());
                let first =
                    views.position(|v| v.is_some_and(|v| Arc::ptr_eq(&v.buffer, &view.buffer)));
                Some((first? as u32, view.offset))
            }
        }
    }

    pub fn site(&self, trace: Trace, is_write: bool) -> u32 {
        self.sites.number(trace, is_write)
    }

    pub fn note_unwritten(&self, memory: u32, site: u32, bytes: Range<u64>) {
        self.unwritten
            .lock()
            .insert((memory, site, [bytes.start, bytes.end]));
    }

    /// The places that read bytes which are still unwritten. Another group may have written those
    /// of a buffer since they were noted.
    pub fn reads_of_unwritten(&self, launch: &Launch, memory: u32) -> Vec<Span> {
        let view = launch.args.get(memory as usize).and_then(|arg| arg.view());
        let mut sites = BTreeSet::new();
        for &(_, site, [start, end]) in self.unwritten.lock().iter().filter(|it| it.0 == memory) {
            let is_unwritten = || view.is_none_or(|it| !it.buffer.unwritten(start..end).is_empty());
            if !sites.contains(&site) && is_unwritten() {
                sites.insert(site);
            }
        }
        sites.iter().map(|&site| self.sites.span(site)).collect()
    }

    pub fn racing(&self, launch: &Launch, race: &Race) -> Racing {
        let holds = |(allocation, view): (Allocation, Option<View>)| {
            let (memory, start) = self.locate(launch, allocation)?;
            // The allocation that such a parameter points to is among the memories too.
            let size = view.map_or(
                u64::MAX,
                |it| if it.address.is_some() { 0 } else { it.size },
            );
            let is_freed = size == u64::MAX && matches!(allocation, Allocation::Shared(_));
            let offset = race
                .offset
                .checked_sub(start)
                .filter(|&offset| offset < size)?;
            (memory == race.memory && !is_freed).then_some((allocation, offset))
        };
        let mut holders = launch.memories().filter_map(holds);
        let (allocation, offset) = holders.next().unwrap_or_else(|| {
            let variable = self.variables[race.memory as usize - launch.args.len()];
            (Allocation::Variable(variable), race.offset)
        });
        let alias = holders.next().map(|(alias, _)| alias);
        let alias = alias.filter(|it| matches!(it, Allocation::Parameter(_)));
        let race = &self.unpacked(*race);
        let accessor = |side: Side| Accessor {
            trace: self.sites.trace(side.site),
            item: launch.range.global_id(side.group, side.item % COPIER),
            group: launch.range.group_id(side.group),
            is_write: side.is_write,
            is_atomic: side.is_atomic,
            is_copy: side.item == COPIER,
        };
        let sides = race.sides.map(accessor);
        Racing {
            allocation,
            alias,
            offset,
            memory: race.memory,
            cure: race.cure,
            sides,
        }
    }

    fn unpacked(&self, mut race: Race) -> Race {
        if self.is_packed {
            let each = self.races.setup.range.local.iter().product::<u64>() as u32;
            for Side { group, item, .. } in &mut race.sides {
                (*group, *item) = (*group + u64::from(*item / each), *item % each);
            }
            if race.sides[0].group != race.sides[1].group {
                race.cure = Cure::AcrossGroups;
            }
        }
        race
    }

    /// Adds the races of the groups that have ended.
    pub fn report(&self, launch: &Launch, log: &mut Log) {
        let can_seed = |site: u32| {
            let read = self.sites.span(site);
            launch.program.influence(launch.kernel(), read).seeds_swap
        };
        let races = self.races.so_far(can_seed).into_iter();
        let mut races: Vec<_> = races
            .map(|race| (self.racing(launch, &race), race.count))
            .collect();
        // Sites were numbered in the order in which threads met them, which must not show.
        races.sort_by_cached_key(|(racing, _)| {
            (
                racing.cure,
                racing
                    .sides
                    .clone()
                    .map(|side| (side.item, side.trace, side.is_write)),
            )
        });
        let mut own = Log::default();
        for (racing, count) in races {
            // In `*sum += x`, whether two writes differ depends on the race itself.
            let is_update = racing.sides.iter().all(|side| side.is_write)
                && racing.sides[0].trace == racing.sides[1].trace;
            let Accessor { trace, item, .. } = racing.sides[0].clone();
            let fault = Fault::Race(Box::new(racing));
            if !(is_update && own.knows(&fault, &trace)) {
                own.record_late(fault, trace, item, count);
            }
        }
        log.overlay(own);
    }
}
