//! Finds out whether any two of the accesses that a rehearsal has listed can conflict.
//!
//! Accesses that move alike from group to group are compared one by one for a single group, which
//! stands for its whole cell. What that group has read and written is then marked for each group in turn.

use rustc_hash::FxHashMap;

use super::Claim;
use super::fuel::Fuel;
use super::linear::{GROUP, IDS, Ids, Linear};
use super::script::Access;

/// No allocation is this large.
const MAX_OFFSET: i128 = 1 << 40;
/// These keep the marks, and the uses of one group, to some tens of megabytes each.
const MAX_WORDS: usize = 1 << 22;
const MAX_USES: usize = 1 << 20;
/// Stands for several work-items.
const MANY: u32 = u32::MAX;

/// One access by some work-items of each group of a cell.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reach {
    pub claim: u8,
    /// How many barriers have ordered its memory before.
    pub interval: u32,
    is_write: bool,
    size: u32,
    /// The first work-item's offset, and how that grows with each id.
    start: i64,
    by_item: [i64; 3],
    pub by_group: [i64; 3],
    first: [u16; 3],
    step: [u16; 3],
    extent: [u16; 3],
}

/// Of 64 granules: which are read, and which are written.
type Marks = [u64; 2];

/// What one group does to a granule.
#[derive(Default)]
struct Use {
    interval: u32,
    /// In that interval. Each is a work-item plus 1, or 0.
    reader: u32,
    writer: u32,
    is_ever_written: bool,
}

/// What the cells so far have done to one memory.
pub(super) struct Footprints {
    is_local: bool,
    shift: u32,
    marks: Vec<Marks>,
}

impl Reach {
    /// `offset` is exact. `None` if it may be absurd.
    pub fn new(
        claim: u8,
        interval: u32,
        access: &Access,
        offset: Linear,
        ids: &Ids,
    ) -> Option<Reach> {
        let (least, greatest) = offset.range(ids);
        (-MAX_OFFSET < least && greatest < MAX_OFFSET).then(|| Reach {
            claim,
            interval,
            is_write: access.is_write,
            size: access.size,
            start: offset.constant,
            by_item: [0, 1, 2].map(|axis| offset.factors[axis]),
            by_group: [0, 1, 2].map(|axis| offset.factors[GROUP + axis]),
            first: [0, 1, 2].map(|axis| ids.first[axis] as u16),
            step: [0, 1, 2].map(|axis| ids.step[axis] as u16),
            extent: [0, 1, 2].map(|axis| ids.extent[axis] as u16),
        })
    }
}

/// Each point from 0 to `extent` along three axes, until `visit` gives `None`.
fn each_point(extent: [i64; 3], mut visit: impl FnMut([i64; 3]) -> Option<()>) -> Option<()> {
    for z in 0..=extent[2] {
        for y in 0..=extent[1] {
            (0..=extent[0]).try_for_each(|x| visit([x, y, z]))?;
        }
    }
    Some(())
}

fn dot(a: [i64; 3], b: [i64; 3]) -> i64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl Footprints {
    pub fn new(claim: &Claim) -> Footprints {
        Footprints {
            is_local: claim.is_local,
            shift: claim.shift,
            marks: Vec::new(),
        }
    }

    /// Takes a cell's accesses, sorted by `by_group` and then by interval. `None` if two may conflict.
    pub fn add(&mut self, reaches: &[Reach], cell: &Ids, fuel: &mut Fuel) -> Option<()> {
        for alike in reaches.chunk_by(|a, b| a.by_group == b.by_group) {
            let by_group = alike[0].by_group;
            let keeps_granules = by_group.iter().all(|step| step % (1 << self.shift) == 0);
            if !keeps_granules || self.is_local && alike.len() < reaches.len() {
                return None;
            }
            let uses = self.within_group(alike, cell, fuel)?;
            if !self.is_local {
                self.between_groups(&uses, by_group.map(|it| it >> self.shift), cell, fuel)?;
            }
        }
        Some(())
    }

    /// By granule.
    fn within_group(
        &self,
        reaches: &[Reach],
        cell: &Ids,
        fuel: &mut Fuel,
    ) -> Option<FxHashMap<i64, Use>> {
        let granules = |reach: &Reach| {
            let items: u64 = reach.extent.iter().map(|&it| u64::from(it) + 1).product();
            items * u64::from(reach.size.div_ceil(1 << self.shift))
        };
        fuel.spend(reaches.iter().map(granules).sum::<u64>() * Fuel::GRANULE)?;
        let mut uses = FxHashMap::<i64, Use>::default();
        let pitches = [0, 1, 2].map(|axis| cell.count(0..axis));
        for reach in reaches {
            if uses.len() + granules(reach) as usize > MAX_USES {
                return None;
            }
            let first = dot(reach.first.map(i64::from), pitches) + 1;
            let steps = [0, 1, 2].map(|axis| pitches[axis] * i64::from(reach.step[axis]));
            each_point(reach.extent.map(i64::from), |ids| {
                let start = reach.start + dot(ids, reach.by_item);
                let mut own =
                    start >> self.shift..=(start + i64::from(reach.size) - 1) >> self.shift;
                own.try_for_each(|it| {
                    uses.entry(it)
                        .or_default()
                        .enter(reach, (first + dot(ids, steps)) as u32)
                })
            })?;
        }
        Some(uses)
    }

    /// `by_group` counts granules.
    fn between_groups(
        &mut self,
        uses: &FxHashMap<i64, Use>,
        by_group: [i64; 3],
        cell: &Ids,
        fuel: &mut Fuel,
    ) -> Option<()> {
        let mut words = FxHashMap::<i64, Marks>::default();
        for (&granule, it) in uses {
            let marks = words.entry(granule >> 6).or_default();
            marks[usize::from(it.is_ever_written)] |= 1 << (granule & 63);
        }
        let mut words: Vec<_> = words.into_iter().collect();
        words.sort_unstable();
        let extent = [0, 1, 2].map(|axis| cell.extent[GROUP + axis]);
        let furthest = dot(extent, by_group.map(|step| step.max(0)));
        let length = (words.last()?.0 + (furthest >> 6) + 2).max(self.marks.len() as i64) as usize;
        if length > MAX_WORDS {
            return None;
        }
        let visits = (cell.count(GROUP..IDS) as u64).saturating_mul(words.len() as u64);
        let room = size_of::<Marks>() * (length - self.marks.len()) / 4;
        fuel.spend(
            visits
                .saturating_mul(Fuel::WORD)
                .saturating_add(room as u64),
        )?;
        self.marks.resize(length, [0; 2]);
        each_point(extent, |ids| {
            let distance = dot(ids, by_group);
            words.iter().try_for_each(|&(word, marks)| {
                let (word, moved) = (word + (distance >> 6), marks.map(u128::from));
                let moved = moved.map(|bits| bits << (distance & 63));
                self.mark(word, moved.map(|bits| bits as u64))?;
                self.mark(word + 1, moved.map(|bits| (bits >> 64) as u64))
            })
        })
    }

    #[inline]
    fn mark(&mut self, word: i64, [read, written]: Marks) -> Option<()> {
        // Nothing lies before an allocation's start.
        let Ok(word) = usize::try_from(word) else {
            return Some(());
        };
        let [was_read, was_written] = self.marks[word];
        self.marks[word] = [was_read | read, was_written | written];
        (was_written & (read | written) | was_read & written == 0).then_some(())
    }
}

impl Use {
    /// `None` if the access conflicts with an earlier one.
    fn enter(&mut self, reach: &Reach, item: u32) -> Option<()> {
        if std::mem::replace(&mut self.interval, reach.interval) != reach.interval {
            (self.reader, self.writer) = (0, 0);
        }
        let is_own = |user: u32| user == 0 || user == item;
        if !is_own(self.writer) || reach.is_write && !is_own(self.reader) {
            return None;
        } else if reach.is_write {
            (self.writer, self.is_ever_written) = (item, true);
        } else {
            self.reader = if is_own(self.reader) { item } else { MANY };
        }
        Some(())
    }
}
