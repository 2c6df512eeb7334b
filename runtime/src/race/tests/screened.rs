//! Random kernels have the same races behind a screen as without one.

use std::collections::BTreeSet;

use super::random::pick;
use super::*;

const GROUPS: u64 = 4;
const WIDTH: u32 = 8;

#[derive(Clone, Copy, Debug)]
enum Statement {
    /// The offset is a base, plus multiples of the group, the work-item and the round.
    Access {
        memory: u32,
        size: u32,
        kind: AccessKind,
        offset: [i64; 4],
        mask: u32,
        is_uniform: bool,
        is_strided: bool,
    },
    Atomic(u32, u64),
    Barrier(u32),
    SubGroupBarrier,
}

fn random_statement(seed: &mut u64) -> Statement {
    let memory = pick(seed, &[BUFFER, TILE]);
    match pick(seed, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 3]) {
        1 => return Statement::Atomic(memory, pick(seed, &[1000, 2000, 2064])),
        2 => return Statement::Barrier(pick(seed, &[1, 2, 3, 3])),
        3 => return Statement::SubGroupBarrier,
        _ => {}
    }
    let size = pick(seed, &[1, 2, 4, 4, 4, 4, 4, 4, 12, 16, 100]);
    let by_item = i64::from(size) * pick(seed, &[0, 1, 1, 1, 1, 1, 2, -1]);
    let base = pick(seed, &[0, 0, 0, 0, 1, 4, 60, 64, 300, 140_000]);
    let by_group = pick(seed, &[0, 64, 4000, 4000, 4000, 4000]);
    Statement::Access {
        memory,
        size,
        kind: AccessKind::new(
            pick(seed, &[false, true]),
            size == 4 && pick(seed, &[false, false, false, true]),
        ),
        offset: [2000 + base, by_group, by_item, pick(seed, &[0, 0, 4, 64])],
        mask: pick(seed, &[0xffff, 0xffff, 0x1, 0x5555, 0x0ff0, 0x8001]),
        is_uniform: pick(seed, &[false, false, true]),
        is_strided: pick(seed, &[false, true]),
    }
}

/// Runs one batch from a statement to the next barrier.
fn run_batch(
    (monitor, races): (&mut Monitor, &Races),
    statements: &[(u32, Statement)],
    [group, first_item, round]: [i64; 3],
) {
    for &(site, statement) in statements {
        let first_item = first_item as u32;
        if let Statement::Atomic(memory, offset) = statement {
            let atomic = AtomicAccess {
                site,
                memory,
                item: first_item,
                offset,
                size: 4,
                op: Atomic::Add,
                order: RELAXED,
                scope: SCOPE_DEVICE,
                wrote: true,
                is_checked: true,
            };
            monitor.atomic(races, atomic);
        }
        let Statement::Access {
            memory,
            size,
            kind,
            offset,
            mask,
            is_uniform,
            is_strided,
        } = statement
        else {
            continue;
        };
        let items = (first_item..first_item + WIDTH).map(i64::from);
        let offset_of = |item| offset[0] + offset[1] * group + offset[2] * item + offset[3] * round;
        let offsets: Vec<u64> = items.clone().map(|item| offset_of(item) as u64).collect();
        let value = |item| {
            if is_uniform {
                7
            } else {
                (16 * group + item + 8) as u8
            }
        };
        let values = items.flat_map(|item| vec![value(item); size as usize]);
        let values: Vec<u8> = values.filter(|_| kind == AccessKind::Write).collect();
        let mask = mask >> first_item & ((1 << WIDTH) - 1);
        let Some(screen) = monitor.screen.as_mut().filter(|_| mask & 1 != 0) else {
            let (offsets, values) = (&offsets, &values);
            let lanes = Lanes {
                site,
                memory,
                first_item,
                mask,
                offsets,
                size,
                kind,
                values,
            };
            monitor.access(races, lanes);
            continue;
        };
        let stride = is_strided.then_some(offset[2] as i32);
        let pattern = Pattern {
            site,
            memory,
            size,
            kind,
            base: 0,
            stride,
        };
        let id = screen.pattern(pattern, memory == TILE);
        let offsets: Vec<u32> = offsets.iter().map(|&it| it as u32).collect();
        match stride {
            Some(_) => screen.strided(id, first_item, mask, offsets[0], &values),
            None => screen.scattered(id, first_item, mask, &offsets, &values),
        }
    }
}

/// The memories and pairs of sites that race. The groups take turns on the workers.
fn races_of(
    kernel: &[(u32, Statement)],
    rounds: i64,
    workers: u64,
    setup: Setup,
) -> BTreeSet<[u32; 3]> {
    let races = Races::new(setup, Arc::new(EarlyUses));
    let is_barrier = |(_, it): &(u32, Statement)| {
        matches!(it, Statement::Barrier(_) | Statement::SubGroupBarrier)
    };
    for worker in 0..workers {
        let mut monitor = Monitor::new(&races);
        for group in (worker..GROUPS).step_by(workers as usize) {
            monitor.begin_group(group, group);
            let intervals = |round| {
                kernel
                    .split_inclusive(is_barrier)
                    .map(move |it| (round, it))
            };
            for (round, statements) in (0..rounds).flat_map(intervals) {
                for first in (0..GROUP_SIZE).step_by(WIDTH as usize) {
                    let place = [group as i64, first.into(), round];
                    run_batch((&mut monitor, &races), statements, place);
                }
                match statements[statements.len() - 1].1 {
                    Statement::Barrier(flags) => monitor.barrier(&races, flags, None),
                    Statement::SubGroupBarrier => (0..GROUP_SIZE)
                        .step_by(4)
                        .for_each(|first| monitor.barrier(&races, 3, Some(first..first + 4))),
                    _ => {}
                }
            }
            monitor.end_group(&races);
        }
        monitor.retire(&races);
    }
    let key = |race: Race| {
        let [a, b] = race.sides.map(|side| side.site);
        [race.memory, a.min(b), a.max(b)]
    };
    races.so_far(|_| true).into_iter().map(key).collect()
}

#[test]
fn a_screen_changes_no_verdict() {
    let (mut seed, mut silent) = (1, 0);
    for _ in 0..1500 {
        let length = pick(&mut seed, &[1, 2, 3, 5]);
        let mut kernel: Vec<_> = (0..length)
            .map(|site| (site, random_statement(&mut seed)))
            .collect();
        // Accesses to the same bytes make updates and read-backs.
        if let [(_, first @ Statement::Access { .. }), .., (_, last)] = &mut kernel[..]
            && pick(&mut seed, &[false, true])
        {
            *last = *first;
            if let Statement::Access { kind, .. } = last {
                *kind = pick(&mut seed, &[AccessKind::Read, AccessKind::Write]);
            }
        }
        let rounds = pick(&mut seed, &[1, 1, 4]);
        let exact = Setup {
            may_regroup: pick(&mut seed, &[false, false, true]),
            ..setup(false, pick(&mut seed, &[false, true]))
        };
        let expected = races_of(&kernel, rounds, 1, exact.clone());
        silent += usize::from(expected.is_empty());
        for (workers, shift) in [(1, 2), (2, 0), (3, 2)] {
            let screened = Setup {
                screen_shift: Some(shift),
                ..exact.clone()
            };
            let found = races_of(&kernel, rounds, workers, screened);
            assert_eq!(
                found, expected,
                "{kernel:?}, {rounds} rounds, {workers} workers, {exact:?}"
            );
        }
    }
    assert!((300..1200).contains(&silent), "{silent}");
}
