//! The races that were found: one for each memory and pair of sites.

use std::collections::{BTreeMap, BTreeSet};

use clstep_findings::Cure;

use super::access::Access;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Race {
    pub memory: u32,
    pub offset: u64,
    pub count: u64,
    /// The lower work-item first.
    pub sides: [Side; 2],
    pub cure: Cure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Side {
    pub group: u64,
    pub item: u32,
    pub site: u32,
    pub is_write: bool,
    pub is_atomic: bool,
}

impl Access {
    pub fn side(&self, group: u64, item: u32) -> Side {
        let (is_write, is_atomic) = (self.kind.is_write(), self.is_atomic());
        Side {
            group,
            item,
            site: self.site,
            is_write,
            is_atomic,
        }
    }
}

impl Race {
    fn key(&self) -> (u32, u32, u32) {
        let [a, b] = self.sides.map(|side| side.site);
        (self.memory, a.min(b), a.max(b))
    }

    /// The site of the load, if it is between a plain load and an atomic.
    fn load_beside_atomic(&self) -> Option<u32> {
        let load = self
            .sides
            .iter()
            .find(|side| !side.is_write && !side.is_atomic)?;
        self.sides
            .iter()
            .any(|side| side.is_atomic)
            .then_some(load.site)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Found {
    races: BTreeMap<(u32, u32, u32), Race>,
    /// The keys of the races that this tracker has found, in earlier groups too.
    seen: BTreeSet<(u32, u32, u32)>,
    /// The sites of loads from where a compare-and-swap was then made.
    pub seeds: BTreeSet<u32>,
    /// The first race of a new pair of sites, unless it may yet be excused.
    pub new: Option<Race>,
}

impl Found {
    pub fn is_empty(&self) -> bool {
        self.races.is_empty() && self.seeds.is_empty()
    }

    pub fn begin_group(&mut self) {
        let seen = std::mem::take(&mut self.seen);
        *self = Found {
            seen,
            ..Found::default()
        };
    }

    pub fn has_seen(&self, memory: u32, [a, b]: [u32; 2]) -> bool {
        self.seen.contains(&(memory, a.min(b), a.max(b)))
    }

    /// Adds the races of `other` between sites that have none here, with the given cure.
    pub fn add_others(&mut self, other: &Found, cure: Cure) {
        self.seeds.extend(&other.seeds);
        for (&key, &race) in &other.races {
            self.races.entry(key).or_insert(Race { cure, ..race });
        }
    }

    #[cold]
    pub fn add(&mut self, mut race: Race) {
        race.sides.sort();
        if self.insert(race) {
            self.seen.insert(race.key());
            self.announce(race);
        }
    }

    pub fn announce(&mut self, race: Race) {
        if race.load_beside_atomic().is_none() {
            self.new.get_or_insert(race);
        }
    }

    pub fn merge(&mut self, other: &Found) {
        self.seeds.extend(&other.seeds);
        for &race in other.races.values() {
            self.insert(race);
        }
    }

    /// Whether its pair of sites is new.
    fn insert(&mut self, race: Race) -> bool {
        let known = self
            .races
            .entry(race.key())
            .or_insert(Race { count: 0, ..race });
        // Not by site, whose numbers depend on the threads' timing.
        let rank = |race: &Race| {
            (
                race.cure,
                race.sides.map(|s| (s.group, s.item)),
                race.offset,
                race.sides[0].is_write,
            )
        };
        let count = known.count + race.count;
        *known = Race {
            count,
            ..std::cmp::min_by_key(*known, race, rank)
        };
        count == race.count
    }

    /// Without those that are excused.
    pub fn into_races(self, can_seed: impl Fn(u32) -> bool) -> Vec<Race> {
        let is_seed = |race: &Race| {
            race.load_beside_atomic()
                .is_some_and(|s| self.seeds.contains(&s) && can_seed(s))
        };
        self.races
            .values()
            .filter(|race| !is_seed(race))
            .copied()
            .collect()
    }
}
