//! The way that a walk has gone, with repetition folded.
//!
//! Of the visits to one statement, the first and the last are kept. So no line is lost, and neither is
//! the place where a value entered a loop.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::Step;
use crate::trace::{Event, NodeId};
use crate::walk::Site;

/// A step that is put into words only if it is kept.
pub struct Hop {
    pub event: Event,
    pub used_at: Option<NodeId>,
    pub followed: Option<NodeId>,
    pub notes: Vec<String>,
    /// Whether it only loads a value into a variable, and so is the first to go if there are too many steps.
    pub is_load: bool,
}

pub enum Entry {
    Hop(Hop),
    Step(Step),
}

struct Visits {
    first: u64,
    last: u64,
    count: u64,
}

#[derive(Default)]
pub struct Path {
    entries: BTreeMap<u64, Entry>,
    sites: FxHashMap<Site, Visits>,
    length: u64,
}

impl Path {
    /// Gives a handle for [`Path::hop_mut`].
    pub fn push(&mut self, site: Site, entry: Entry) -> u64 {
        self.length += 1;
        let at = self.length;
        let visits = self.sites.entry(site).or_insert(Visits {
            first: at,
            last: at,
            count: 0,
        });
        if visits.last != visits.first {
            self.entries.remove(&visits.last);
        }
        (visits.last, visits.count) = (at, visits.count + 1);
        self.entries.insert(at, entry);
        at
    }

    pub fn hop_mut(&mut self, handle: u64) -> Option<&mut Hop> {
        match self.entries.get_mut(&handle)? {
            Entry::Hop(hop) => Some(hop),
            Entry::Step(_) => None,
        }
    }

    /// Each entry, with how often the way passes there if it is the first of more than two.
    pub fn finish(self) -> Vec<(Entry, Option<u64>)> {
        let folded = self.sites.values().filter(|it| it.count > 2);
        let counts: FxHashMap<_, _> = folded.map(|it| (it.first, it.count)).collect();
        (self.entries.into_iter())
            .map(|(at, entry)| (entry, counts.get(&at).copied()))
            .collect()
    }
}
