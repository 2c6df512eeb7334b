//! Which work-items of a warp take the next step, in lockstep.
//!
//! Those that are furthest behind in the code go first, so that the warp comes together again after
//! a branch. One that has gone round a loop counts as being at the loop's end, so that all end an
//! iteration before any starts the next.

use clstep_jit::Site;
use clstep_passes::Event;
use smallvec::SmallVec;

use super::{GroupState, Worker};

/// For each work-item.
pub(super) type Positions = Vec<Position>;

#[derive(Clone, Debug, Default)]
pub(super) struct Position {
    /// The index of the site in each running function, outermost first.
    sites: SmallVec<[usize; 4]>,
    /// If it has just gone round a loop: how many calls lead to that, and the loop's first and last
    /// site.
    lap: Option<(usize, usize, usize)>,
}

impl Position {
    /// A lap comes after its loop's last site, and before the lap of a loop around it.
    fn rank(&self) -> impl Iterator<Item = (usize, usize)> {
        let depth = self.lap.map_or(self.sites.len(), |(depth, ..)| depth);
        let lap = self.lap.map(|(_, first, last)| (last, usize::MAX - first));
        self.sites[..depth].iter().map(|&site| (site, 0)).chain(lap)
    }
}

impl Worker {
    /// Notes where a work-item is, after each of its steps.
    pub fn note_step(&self, group: &mut GroupState, item: u32) {
        let code = &self.compiled.code;
        let start = code.sites.as_ptr().addr();
        let index = |site: &Site| (std::ptr::from_ref(site).addr() - start) / size_of::<Site>();
        let sites: SmallVec<[usize; 4]> = self.suspended_at(group.frame(item)).map(index).collect();
        let count = group.item_count() as usize;
        group.positions.resize_with(count, Position::default);
        let position = &mut group.positions[item as usize];
        let mut steps = position.sites.iter().zip(&sites).enumerate();
        let step = (steps.clone().find(|(_, (old, new))| old != new)).or(steps.next_back());
        let lap = step
            .filter(|(_, (old, new))| new <= old)
            .and_then(|(depth, (old, new))| {
                let around = code
                    .loops
                    .iter()
                    .filter(|it| it.contains(old) && it.contains(new));
                let innermost = around.min_by_key(|sites| sites.len())?;
                Some((depth, innermost.start, innermost.end - 1))
            });
        *position = Position { sites, lap };
    }

    /// The work-items of a warp that take the next step together. There are none if none is ready,
    /// or if those furthest behind have yielded: the whole warp then lets the others run.
    pub fn next_wave(
        &self,
        group: &mut GroupState,
        warp: &[u32],
        is_ready: impl Fn(u32) -> bool,
    ) -> Vec<u32> {
        let count = group.item_count() as usize;
        group.positions.resize_with(count, Position::default);
        let events = &self.compiled.unit.tables.events;
        let has_yielded = |item| {
            let suspension = self.suspension(group.frame(item));
            suspension.is_some_and(|(_, event)| matches!(events[event], Event::Yield))
        };
        let mut members = warp.to_vec();
        members.retain(|&item| is_ready(item) || has_yielded(item));
        let positions = &mut group.positions;
        loop {
            let rank = |item: u32| positions[item as usize].rank();
            let Some(&hindmost) = members.iter().min_by(|&&a, &&b| rank(a).cmp(rank(b))) else {
                return Vec::new();
            };
            let mut wave = members.clone();
            wave.retain(|&item| rank(item).eq(rank(hindmost)));
            if positions[hindmost as usize].lap.is_none() {
                wave.retain(|&item| is_ready(item));
                return wave;
            }
            (wave.iter()).for_each(|&item| positions[item as usize].lap = None);
        }
    }
}
