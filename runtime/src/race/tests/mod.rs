mod random;
mod screened;

use clstep_findings::Cure;
use clstep_ir::Atomic;
use clstep_ir::memory::*;

use super::*;

const BUFFER: u32 = 0;
const TILE: u32 = 1;
const FLAGS: u32 = 2;
const GROUP_SIZE: u32 = 16;

/// Every load's value is used at once.
struct EarlyUses;

impl SiteFacts for EarlyUses {
    fn barriers_before_use(&self, _: u32) -> u32 {
        0
    }

    fn adapts_to_local_size(&self, _: u32) -> bool {
        false
    }
}

struct Run {
    races: Races,
    tracker: Tracker,
}

fn setup(synchronizes: bool, uniform_writes: bool) -> Setup {
    let local = [GROUP_SIZE.into(), 1, 1];
    Setup {
        is_local: vec![false, true, false],
        range: NdRange {
            dimensions: 1,
            global: [1 << 20, 1, 1],
            local,
            offset: [0; 3],
            is_local_open: false,
        },
        sub_group_size: 4,
        uniform_writes,
        synchronizes,
        has_fences: true,
        has_sub_group_barriers: true,
        barriers_span_device: false,
        may_regroup: false,
        screen_shift: None,
        spare: Default::default(),
    }
}

impl Run {
    fn new(synchronizes: bool, uniform_writes: bool) -> Run {
        let races = Races::new(setup(synchronizes, uniform_writes), Arc::new(EarlyUses));
        let mut tracker = Tracker::new(&races.setup, &races.sites);
        tracker.begin_group(0, 0);
        Run { races, tracker }
    }

    fn plain() -> Run {
        Run::new(false, false)
    }

    fn group(&mut self, group: u64) -> &mut Run {
        self.tracker.end_group(&self.races);
        self.tracker.begin_group(group, group);
        self
    }

    fn word(
        &mut self,
        site: u32,
        memory: u32,
        item: u32,
        offset: u64,
        value: Option<u32>,
    ) -> &mut Run {
        let (is_write, values) = (value.is_some(), &value.unwrap_or(0).to_le_bytes());
        let offsets = &[offset];
        let lanes = Lanes {
            site,
            memory,
            first_item: item,
            mask: 1,
            offsets,
            size: 4,
            kind: AccessKind::new(is_write, false),
            values,
        };
        self.tracker.access(&self.races, lanes);
        self
    }

    fn read(&mut self, site: u32, memory: u32, item: u32) -> &mut Run {
        self.word(site, memory, item, 8, None)
    }

    fn write(&mut self, site: u32, memory: u32, item: u32, value: u32) -> &mut Run {
        self.word(site, memory, item, 8, Some(value))
    }

    fn atomic(&mut self, memory: u32, item: u32, op: Atomic, order: u32, scope: u32) -> &mut Run {
        let wrote = op != Atomic::Load;
        let access = AtomicAccess {
            site: 9,
            memory,
            item,
            offset: 8,
            size: 4,
            op,
            order,
            scope,
            wrote,
            is_checked: true,
        };
        self.tracker.atomic(&self.races, access);
        self
    }

    fn barrier(&mut self, flags: u32) -> &mut Run {
        self.tracker.barrier(flags, None);
        self
    }

    fn races(&mut self) -> Vec<Race> {
        self.tracker.end_group(&self.races);
        self.races.so_far(|_| true)
    }

    fn cures(&mut self) -> Vec<Cure> {
        self.races().iter().map(|race| race.cure).collect()
    }
}

#[test]
fn a_race_names_both_sides_and_its_cure() {
    let mut run = Run::plain();
    run.read(1, TILE, 5).write(2, TILE, 3, 7);
    let side = |site, item, is_write| Side {
        group: 0,
        item,
        site,
        is_write,
        is_atomic: false,
    };
    let sides = [side(2, 3, true), side(1, 5, false)];
    let race = Race {
        memory: TILE,
        offset: 8,
        count: 1,
        sides,
        cure: Cure::Barrier,
    };
    assert_eq!(
        (run.tracker.take_new(), run.races()),
        (Some(race), vec![race])
    );

    let across = |flags| {
        Run::plain()
            .write(1, BUFFER, 0, 7)
            .barrier(flags)
            .read(2, BUFFER, 1)
            .cures()
    };
    assert_eq!(
        (across(GLOBAL_FENCE), across(LOCAL_FENCE)),
        (vec![], vec![Cure::FenceFlag])
    );
    assert_eq!(
        Run::plain()
            .read(1, BUFFER, 0)
            .barrier(LOCAL_FENCE)
            .write(2, BUFFER, 1, 7)
            .cures(),
        []
    );
    let later = |memory| {
        Run::plain()
            .write(1, memory, 0, 7)
            .group(1)
            .read(2, memory, 0)
            .cures()
    };
    assert_eq!(
        (later(TILE), later(BUFFER)),
        (vec![], vec![Cure::AcrossGroups])
    );
}

#[test]
fn a_sub_group_barrier_orders_its_members_alone() {
    for (reader, count) in [(3, 0), (4, 1)] {
        let mut run = Run::plain();
        run.write(1, TILE, 0, 7);
        run.tracker.barrier(LOCAL_FENCE, Some(0..4));
        run.tracker.barrier(LOCAL_FENCE, Some(4..8));
        assert_eq!(run.read(2, TILE, reader).races().len(), count);
    }
}

#[test]
fn equal_writes_are_excused_until_one_differs() {
    for (uniform_writes, odd_group, count) in [(false, 5000, 0), (true, 5000, 1), (false, 1500, 1)]
    {
        let mut run = Run::new(false, uniform_writes);
        for group in 1..2000 {
            let value = u32::from(group == odd_group);
            run.group(group)
                .write(1, BUFFER, 0, value)
                .write(1, BUFFER, 1, value);
        }
        assert_eq!(run.races().len(), count);
    }
}

#[test]
fn a_load_may_seed_a_swap_but_not_watch_an_add() {
    for (op, count) in [(Atomic::CompareExchange, 0), (Atomic::Add, 1)] {
        let mut run = Run::plain();
        for group in 1..3 {
            (0..4).fold(run.group(group), |run, item| run.read(1, BUFFER, item));
            run.atomic(BUFFER, 3, op, RELAXED, SCOPE_DEVICE);
        }
        assert_eq!((run.tracker.take_new(), run.races().len()), (None, count));
    }
}

#[test]
fn atomics_race_beyond_their_scope() {
    for (scope, group, count) in [(SCOPE_DEVICE, 1, 0), (SCOPE_WORK_GROUP, 1, 1)] {
        for synchronizes in [false, true] {
            let mut run = Run::new(synchronizes, false);
            run.atomic(BUFFER, 0, Atomic::Add, RELAXED, scope).atomic(
                BUFFER,
                1,
                Atomic::Add,
                RELAXED,
                scope,
            );
            assert_eq!(
                run.group(group)
                    .atomic(BUFFER, 0, Atomic::Add, RELAXED, scope)
                    .races()
                    .len(),
                count
            );
        }
    }
}

#[test]
fn a_flag_needs_a_release_an_acquire_and_scopes_that_reach() {
    for (release, acquire, scope, count) in [
        (RELEASE, ACQUIRE, SCOPE_DEVICE, 0),
        (RELAXED, ACQUIRE, SCOPE_DEVICE, 1),
        (RELEASE, RELAXED, SCOPE_DEVICE, 1),
        (SEQ_CST, SEQ_CST, SCOPE_WORK_GROUP, 1),
    ] {
        for uses_fences in [false, true] {
            let mut run = Run::new(true, false);
            run.write(1, BUFFER, 0, 7);
            if uses_fences {
                run.tracker.fence(0, GLOBAL_FENCE, release, scope);
                run.atomic(FLAGS, 0, Atomic::Store, RELAXED, SCOPE_DEVICE);
                run.group(1)
                    .atomic(FLAGS, 2, Atomic::Load, RELAXED, SCOPE_DEVICE);
                run.tracker.fence(2, GLOBAL_FENCE, acquire, scope);
            } else {
                run.atomic(FLAGS, 0, Atomic::Store, release, scope);
                run.group(1).atomic(FLAGS, 2, Atomic::Load, acquire, scope);
            }
            let races = run.read(2, BUFFER, 2).races();
            assert_eq!(
                races.iter().filter(|race| race.memory == BUFFER).count(),
                count
            );
        }
    }
}

#[test]
fn barriers_extend_a_release_and_an_acquire_to_the_group() {
    for (before, after, count) in [
        (GLOBAL_FENCE, GLOBAL_FENCE, 0),
        (LOCAL_FENCE, GLOBAL_FENCE, 1),
    ] {
        let mut run = Run::new(true, false);
        for group in 1..100 {
            run.group(group)
                .word(1, BUFFER, 5, 4 * group, Some(1))
                .barrier(before);
            run.atomic(FLAGS, 0, Atomic::Add, ACQ_REL, SCOPE_DEVICE)
                .barrier(after);
        }
        (1..99).fold(&mut run, |run, group| {
            run.word(2, BUFFER, 7, 4 * group, None)
        });
        assert_eq!(run.races().len(), count);
    }
}

#[test]
fn a_lock_covers_only_what_is_done_under_it() {
    for (strays, count) in [(false, 0), (true, 1)] {
        let mut run = Run::new(true, false);
        for (group, item) in (1..50).flat_map(|group| (0..4).map(move |item| (group, item))) {
            if item == 0 {
                run.group(group);
            }
            run.atomic(FLAGS, item, Atomic::Exchange, ACQUIRE, SCOPE_DEVICE);
            run.read(1, BUFFER, item)
                .write(2, BUFFER, item, group as u32 * 4 + item);
            run.atomic(FLAGS, item, Atomic::Store, RELEASE, SCOPE_DEVICE);
            if strays && (group, item) == (20, 2) {
                run.read(3, BUFFER, item);
            }
        }
        assert_eq!(run.races().len(), count);
    }
}

#[test]
fn a_debugger_hears_at_once_of_a_race_with_an_earlier_group() {
    let mut run = Run::plain();
    run.tracker.probe_ledger(&run.races);
    run.write(1, BUFFER, 0, 7).group(1).write(1, BUFFER, 0, 7);
    assert_eq!(run.read(2, BUFFER, 0).tracker.take_new(), None);
    assert_eq!(
        run.group(2)
            .read(2, BUFFER, 0)
            .tracker
            .take_new()
            .map(|race| race.cure),
        Some(Cure::AcrossGroups)
    );
}

#[test]
fn a_replayed_group_counts_once() {
    let mut run = Run::plain();
    for _ in 0..2 {
        run.group(1).write(1, BUFFER, 0, 1).write(1, BUFFER, 1, 2);
    }
    assert_eq!(
        run.races()
            .iter()
            .map(|race| (race.cure, race.count))
            .collect::<Vec<_>>(),
        [(Cure::Barrier, 1)]
    );
}
