//! Random kernels, judged by the checker and by the definition of a race.

use std::collections::BTreeSet;

use super::*;

pub(super) fn pick<T: Copy>(seed: &mut u64, choices: &[T]) -> T {
    *seed = seed
        .wrapping_mul(6364136223846793005)
        .wrapping_add(1442695040888963407);
    choices[(*seed >> 33) as usize % choices.len()]
}

/// One site of a random kernel: `offset = base + group * by_group + item * by_item`.
#[derive(Clone, Copy, Debug)]
struct Statement {
    is_write: bool,
    size: u32,
    offset: [i64; 3],
    mask: u32,
}

impl Statement {
    fn random(seed: &mut u64) -> Statement {
        let mut pick = |choices: &[i64]| pick(seed, choices);
        let size = pick(&[1, 2, 4, 4, 12, 16, 100]);
        let by_item = size * pick(&[0, 1, 1, 1, 2, 3, -1]) + pick(&[0, 0, 0, 0, 1]);
        let offset = [
            2000 + pick(&[0, 0, 1, 4, 48, 60, 300]),
            pick(&[0, 64, 4000, 4000]),
            by_item,
        ];
        let mask = pick(&[0xffff, 0xffff, 0x1, 0x5555, 0x0ff0]) as u32;
        Statement {
            is_write: pick(&[0, 0, 1]) == 1,
            size: size as u32,
            offset,
            mask,
        }
    }

    fn offset(&self, group: u64, item: u32) -> u64 {
        (self.offset[0] + self.offset[1] * group as i64 + self.offset[2] * i64::from(item)) as u64
    }

    fn covers(&self, side: &Side, byte: u64) -> bool {
        let start = self.offset(side.group, side.item);
        self.mask >> side.item & 1 == 1 && (start..start + u64::from(self.size)).contains(&byte)
    }
}

fn races_of(kernel: &[Statement], width: u32, groups: [u64; 3], synchronizes: bool) -> Vec<Race> {
    let mut run = Run::new(synchronizes, true);
    for group in groups {
        run.tracker.begin_group(group, group);
        for first_item in (0..GROUP_SIZE).step_by(width as usize) {
            for (site, statement) in (0..).zip(kernel) {
                let Statement { is_write, size, .. } = *statement;
                let offsets: Vec<_> = (0..width)
                    .map(|l| statement.offset(group, first_item + l))
                    .collect();
                let mask = statement.mask >> first_item & ((1 << width) - 1);
                let (offsets, values) = (&offsets, &[0; 1600]);
                let lanes = Lanes {
                    site,
                    memory: BUFFER,
                    first_item,
                    mask,
                    offsets,
                    size,
                    kind: AccessKind::new(is_write, false),
                    values,
                };
                run.tracker.access(&run.races, lanes);
            }
        }
        run.tracker.end_group(&run.races);
    }
    run.races()
}

#[test]
fn random_kernels_have_the_races_that_comparing_all_accesses_finds() {
    let mut seed = 1;
    for _ in 0..500 {
        let kernel = [(); 3].map(|()| Statement::random(&mut seed));
        let items = || (0..3).flat_map(|group| (0..GROUP_SIZE).map(move |item| (group, item)));
        let meet = |a: &Statement, b: &Statement| {
            let mut pairs = items().flat_map(|x| items().map(move |y| (x, y)));
            pairs.any(|(x, y)| {
                let distance = a.offset(x.0, x.1) as i64 - b.offset(y.0, y.1) as i64;
                let both_run = a.mask >> x.1 & b.mask >> y.1 & 1 == 1;
                x != y && both_run && (1 - i64::from(a.size)..b.size.into()).contains(&distance)
            })
        };
        let clashes = |a: &Statement, b: &Statement| (a.is_write || b.is_write) && meet(a, b);
        let pairs = (0..kernel.len()).flat_map(|b| (0..=b).map(move |a| (a, b)));
        let expected: BTreeSet<_> = pairs
            .filter(|&(a, b)| clashes(&kernel[a], &kernel[b]))
            .collect();
        for (width, synchronizes) in [(1, false), (4, false), (16, false), (8, true)] {
            let races = races_of(&kernel, width, [0, 1, 2], synchronizes);
            for Race { sides, offset, .. } in &races {
                assert!(
                    sides
                        .iter()
                        .all(|side| kernel[side.site as usize].covers(side, *offset))
                );
            }
            let sites = races
                .iter()
                .map(|race| race.sides.map(|side| side.site as usize));
            let found: BTreeSet<_> = sites.map(|[a, b]| (a.min(b), a.max(b))).collect();
            assert_eq!(found, expected, "{kernel:?} in {width} lanes");
            if !synchronizes {
                assert_eq!(races, races_of(&kernel, width, [2, 0, 1], false));
            }
        }
    }
}

const GROUPS: usize = 4;
const ITEMS: usize = 3;
const FLAG_COUNT: usize = 24;

/// For each work-item, the first of its sites that is not known to have happened.
type Clock = [u32; GROUPS * ITEMS];

fn join(clock: &mut Clock, other: Clock) {
    (0..clock.len()).for_each(|index| clock[index] = clock[index].max(other[index]));
}

/// Each access has a site of its own, so the checker must name exactly the unordered pairs.
#[test]
fn random_releases_order_what_vector_clocks_order() {
    let (mut seed, mut ordered, mut unordered) = (1, 0, 0);
    let flags: Vec<usize> = (0..FLAG_COUNT).collect();
    for _ in 0..60 {
        let mut run = Run::new(true, true);
        let mut clocks = [Clock::default(); GROUPS * ITEMS];
        let mut released = [Clock::default(); FLAG_COUNT];
        let (mut writes, mut expected) = (Vec::<(u32, usize)>::new(), BTreeSet::new());
        for site in 0..GROUPS as u32 * 120 {
            let (group, item) = (site as usize / 120, pick(&mut seed, &[0, 1, 2]));
            let own = group * ITEMS + item;
            if site % 120 == 0 {
                run.group(group as u64 + 1);
            }
            if pick(&mut seed, &[0, 1, 2, 3, 4, 5, 6, 7]) == 0 {
                run.write(site, BUFFER, item as u32, 0);
                for &(earlier, _) in writes.iter().filter(|&&(at, by)| clocks[own][by] <= at) {
                    expected.insert([earlier, site]);
                }
                clocks[own][own] = site + 1;
                writes.push((site, own));
                continue;
            }
            let flag = pick(&mut seed, &flags);
            let order = pick(&mut seed, &[RELAXED, ACQUIRE, RELEASE, ACQ_REL]);
            if matches!(order, ACQUIRE | ACQ_REL) {
                join(&mut clocks[own], released[flag]);
            }
            if matches!(order, RELEASE | ACQ_REL) {
                join(&mut released[flag], clocks[own]);
            }
            let update = AtomicAccess {
                site,
                memory: FLAGS,
                item: item as u32,
                offset: 4 * flag as u64,
                size: 4,
                op: Atomic::Add,
                order,
                scope: SCOPE_DEVICE,
                wrote: true,
                is_checked: false,
            };
            run.tracker.atomic(&run.races, update);
        }
        let sites = |race: Race| {
            let [a, b] = race.sides.map(|side| side.site);
            [a.min(b), a.max(b)]
        };
        let found: BTreeSet<_> = run.races().into_iter().map(sites).collect();
        assert_eq!(found, expected);
        unordered += expected.len();
        ordered += writes.len() * (writes.len() - 1) / 2 - expected.len();
    }
    assert!(
        ordered > unordered / 10 && unordered > ordered / 10,
        "{ordered} and {unordered}"
    );
}
