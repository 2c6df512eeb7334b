//! Which commands are ordered, and which the host has waited for.
//!
//! Commands lie on chains, in each of which one follows another. An in-order queue is one chain. A
//! command's vector clock gives, for each other chain, the last command that it follows. A chain
//! is forgotten once the host has waited for all of it, since every later command follows that.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A command's place. Times are those at which commands begin, and a chain is named by its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick {
    pub chain: u64,
    pub time: u64,
}

/// A command's place, with all that it follows.
pub(crate) struct Stamp {
    pub tick: Tick,
    clock: Option<Arc<Clock>>,
    /// The clock with the tick in it, which successors on other chains share.
    inclusive: OnceLock<Arc<Clock>>,
}

#[derive(Default)]
struct Clock {
    /// Sorted, with one for each chain.
    ticks: Vec<Tick>,
    /// No tick before this index is the end of its chain any more.
    extended: AtomicUsize,
    is_awaited: AtomicBool,
}

impl Stamp {
    pub fn follows(&self, other: Tick) -> bool {
        if other.chain == self.tick.chain {
            return other.time <= self.tick.time;
        }
        let ticks = self.ticks();
        let found = ticks.binary_search_by_key(&other.chain, |tick| tick.chain);
        found.is_ok_and(|index| other.time <= ticks[index].time)
    }

    fn ticks(&self) -> &[Tick] {
        self.clock.as_ref().map_or(&[], |clock| &clock.ticks)
    }
}

#[derive(Default)]
pub(super) struct Order {
    now: u64,
    chains: FxHashMap<u64, Chain>,
}

/// The times of its last command, and of the last that was waited for.
struct Chain {
    end: u64,
    awaited: u64,
}

impl Order {
    pub fn stamp<'a>(&mut self, predecessors: impl Iterator<Item = &'a Stamp>) -> Stamp {
        let mut open: SmallVec<[&Stamp; 4]> = predecessors
            .filter(|stamp| !self.is_awaited(stamp.tick))
            .collect();
        if let Some(&last) = open.iter().max_by_key(|stamp| stamp.tick.time) {
            open.retain(|stamp| !last.follows(stamp.tick));
            open.push(last);
        }
        let (chain, clock) = match open[..] {
            [] => (None, None),
            [only] if self.is_end(only.tick) => (Some(only.tick.chain), only.clock.clone()),
            _ => {
                let clock = match open[..] {
                    [only] => only.inclusive.get_or_init(|| self.join(&open)).clone(),
                    _ => self.join(&open),
                };
                (self.chain_to_extend(&clock), Some(clock))
            }
        };
        self.now += 1;
        let (chain, time) = (chain.unwrap_or(self.now), self.now);
        let new = Chain { end: 0, awaited: 0 };
        self.chains.entry(chain).or_insert(new).end = time;
        Stamp {
            tick: Tick { chain, time },
            clock,
            inclusive: OnceLock::new(),
        }
    }

    /// Notes a wait for a command and all that it follows, or for every command. `passed` gets the
    /// last of each chain that is newly waited for.
    pub fn wait(&mut self, stamp: Option<&Stamp>, mut passed: impl FnMut(Tick)) {
        let Some(stamp) = stamp else {
            let ends = self.chains.drain();
            return ends.for_each(|(chain, Chain { end: time, .. })| passed(Tick { chain, time }));
        };
        let is_new = |clock: &&Arc<Clock>| !clock.is_awaited.swap(true, Relaxed);
        let earlier = stamp.clock.iter().filter(is_new).flat_map(|it| &it.ticks);
        for &tick in earlier.chain([&stamp.tick]) {
            match self.chains.get_mut(&tick.chain) {
                Some(chain) if chain.end == tick.time => drop(self.chains.remove(&tick.chain)),
                Some(chain) if chain.awaited < tick.time => chain.awaited = tick.time,
                _ => continue,
            }
            passed(tick);
        }
    }

    pub fn is_awaited(&self, tick: Tick) -> bool {
        let chain = self.chains.get(&tick.chain);
        chain.is_none_or(|chain| tick.time <= chain.awaited)
    }

    /// Whether all commands that have not been waited for are in one order.
    pub fn is_total(&self) -> bool {
        self.chains.len() <= 1
    }

    pub fn is_idle(&self) -> bool {
        self.chains.is_empty()
    }

    fn is_end(&self, tick: Tick) -> bool {
        let chain = self.chains.get(&tick.chain);
        chain.is_some_and(|chain| chain.end == tick.time)
    }

    fn join(&self, stamps: &[&Stamp]) -> Arc<Clock> {
        let mut seen = FxHashSet::default();
        let clocks = stamps.iter().filter_map(|stamp| stamp.clock.as_ref());
        let distinct = clocks.filter(|clock| seen.insert(Arc::as_ptr(clock)));
        let mut ticks: Vec<_> = distinct
            .flat_map(|clock| clock.ticks.iter().copied())
            .chain(stamps.iter().map(|stamp| stamp.tick))
            .filter(|&tick| !self.is_awaited(tick))
            .collect();
        ticks.sort_by_key(|tick| (tick.chain, !tick.time));
        ticks.dedup_by_key(|tick| tick.chain);
        Arc::new(Clock {
            ticks,
            ..Clock::default()
        })
    }

    /// Using chains again keeps clocks as short as the program is wide.
    fn chain_to_extend(&self, clock: &Clock) -> Option<u64> {
        std::iter::from_fn(|| clock.ticks.get(clock.extended.fetch_add(1, Relaxed)))
            .find(|&&tick| self.is_end(tick))
            .map(|tick| tick.chain)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn clocks_agree_with_the_transitive_closure() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut order, mut awaited) = (Order::default(), BTreeSet::<usize>::new());
            let mut all: Vec<(Stamp, BTreeSet<usize>)> = Vec::new();
            for new in 0..50 {
                let count = random.usize(0..=new.min(3));
                let direct: Vec<_> = (0..count).map(|_| random.usize(..new)).collect();
                let stamp = order.stamp(direct.iter().map(|&index| &all[index].0));
                let inherited = direct.iter().flat_map(|&index| &all[index].1);
                let past: BTreeSet<_> = inherited.copied().chain([new]).collect();
                for (index, (other, _)) in all.iter().enumerate() {
                    assert_eq!(order.is_awaited(other.tick), awaited.contains(&index));
                    if !awaited.contains(&index) {
                        assert_eq!(stamp.follows(other.tick), past.contains(&index), "{seed}");
                    }
                }
                all.push((stamp, past));
                if random.u8(..8) == 0 {
                    let (stamp, past) = &all[random.usize(..=new)];
                    order.wait(Some(stamp), drop);
                    awaited.extend(past);
                }
            }
        }
    }

    #[test]
    fn rounds_between_barriers_use_the_same_chains() {
        let mut order = Order::default();
        let mut barrier = order.stamp([].into_iter());
        for _ in 0..100 {
            let round = [(); 3].map(|()| order.stamp([&barrier].into_iter()));
            barrier = order.stamp(round.iter());
        }
        assert_eq!(order.chains.len(), 3);
    }
}
