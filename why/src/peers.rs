//! How far a value or a branch is from what is usual.
//!
//! A value is compared with several sets of peers, and the set from which it is furthest counts:
//! the same value in other work-items and in other iterations, the elements around it in its buffer,
//! or the same argument in other launches.

use std::iter::successors;

use clstep_history::Moment;
use clstep_ir::Scalar;
use clstep_ir::address::{self, Allocation};

use crate::launch::PastLaunch;
use crate::trace::{Kind, NodeId, Slot, Source, Trace, Traces, spread};
use crate::{Number, Result};

const LEAST_PEERS: usize = 5;
/// A walk ends on the word of no fewer.
const ENOUGH_PEERS: usize = 12;
const SAMPLE: u64 = 64;
const MOST_LAUNCHES_SEARCHED: usize = 2048;
/// A value stands out from this score on. For normally distributed peers it is five standard deviations.
const OUTLIER: f64 = 4.0;
/// A branch is rare if at most one in this many go its way.
const RARITY: usize = 10;

/// The middle and the width of some values, by measures that a few wild ones do not move.
#[derive(Clone, Copy)]
pub struct Norm<T> {
    pub median: T,
    centre: f64,
    /// Four fifths of the values are this close to the median.
    width: f64,
    /// All but the furthest, which may be the value that is judged, are this close.
    reach: f64,
    count: usize,
}

impl<T: Copy> Norm<T> {
    pub fn of(values: impl IntoIterator<Item = T>, to_f64: impl Fn(T) -> f64) -> Option<Norm<T>> {
        let mut values: Vec<_> = values
            .into_iter()
            .map(|it| (to_f64(it), it))
            .filter(|it| it.0.is_finite())
            .collect();
        let count = Some(values.len()).filter(|&it| it >= LEAST_PEERS)?;
        let (centre, median) = *values
            .select_nth_unstable_by(count / 2, |a, b| a.0.total_cmp(&b.0))
            .1;
        let mut distances: Vec<_> = values.iter().map(|it| (it.0 - centre).abs()).collect();
        let width = *distances
            .select_nth_unstable_by((count - 1) * 4 / 5, f64::total_cmp)
            .1;
        let reach = *distances
            .select_nth_unstable_by(count - 2, f64::total_cmp)
            .1;
        Some(Norm {
            reach,
            count,
            median,
            centre,
            width,
        })
    }

    pub fn distance(&self, value: f64) -> f64 {
        (value - self.centre).abs()
    }

    /// The distance in widths.
    pub fn score(&self, value: f64) -> f64 {
        match self.distance(value) {
            0.0 => 0.0,
            distance if distance.is_nan() => f64::INFINITY,
            distance => distance / self.width,
        }
    }

    pub fn is_outlier(&self, value: f64) -> bool {
        self.score(value) >= OUTLIER
    }
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// `None` if it has too few peers to tell.
    pub score: Option<f64>,
    /// Its score in the set where it is most at home.
    least_score: Option<f64>,
    /// Whether some peer, in any set, is anywhere near as far out.
    has_company: bool,
    is_sure: bool,
    /// The bits that its peers would suggest.
    pub usual: u64,
    /// Whether it stands out in its own buffer, and so was odd before anything picked it.
    pub is_odd_in_memory: bool,
    /// Whether a branch that few take has chosen it.
    pub is_rarely_chosen: bool,
}

impl Standing {
    pub fn is_outlier(&self) -> bool {
        self.score.is_some_and(|it| it >= OUTLIER)
    }

    pub fn is_known(&self) -> bool {
        self.is_sure || self.is_outlier()
    }

    pub fn is_alone(&self) -> bool {
        self.is_outlier() && self.is_sure && !self.has_company
    }

    /// For one term of a sum that has this standing. That it is odd is likely, but not that it is alone.
    pub fn of_term(self) -> Standing {
        Standing {
            has_company: true,
            ..self
        }
    }

    pub fn is_ordinary(&self) -> bool {
        self.is_sure && !self.stands_out()
    }

    pub fn stands_out(&self) -> bool {
        self.is_outlier() || self.is_rarely_chosen
    }

    /// Orders those that stand out. One set of peers may single a value out by chance, but hardly all.
    pub fn certainty(&self) -> f64 {
        let least = if self.is_rarely_chosen { OUTLIER } else { 0.0 };
        self.least_score.unwrap_or(0.0).max(least)
    }

    /// Takes in one more set of peers, and says whether the number stands out among them.
    pub fn compare(&mut self, number: Number, peers: impl IntoIterator<Item = u64>) -> bool {
        let Some(norm) = Norm::of(peers, |bits| number.with(bits).to_f64()) else {
            return false;
        };
        let score = Some(norm.score(number.to_f64()));
        self.least_score = score
            .filter(|&it| self.least_score.is_none_or(|least| it < least))
            .or(self.least_score);
        self.is_sure |= norm.count >= ENOUGH_PEERS;
        self.has_company |= norm.distance(number.to_f64()) <= OUTLIER * norm.reach;
        if score > self.score {
            (self.score, self.usual) = (score, norm.median);
        }
        norm.is_outlier(number.to_f64())
    }
}

impl Traces<'_> {
    /// `user` is the definition of which `leaf` is an operand.
    pub fn standing(&mut self, trace: &Trace, leaf: NodeId, user: NodeId) -> Result<Standing> {
        let (number, mut standing) = (trace.number(leaf), Standing::default());
        let copies: Vec<_> = trace.copies(leaf).take(SAMPLE as usize).collect();
        let last = copies[copies.len() - 1];
        if trace.is_id(leaf) {
            return Ok(Standing {
                score: Some(0.0),
                is_sure: true,
                usual: number.bits,
                ..standing
            });
        }
        let peers = self.peers(trace)?;
        for id in [leaf, last] {
            let own = trace.occurrences(&trace[id]);
            let nth = own.partition_point(|&it| it < id);
            let twin = |peer: &Trace| Some(peer[*peer.occurrences(&trace[id]).get(nth)?].bits);
            standing.compare(number, peers.iter().filter_map(twin));
            // Other iterations are no peers for a variable, which may be a sum that grows.
            if matches!(
                trace[id].kind,
                Kind::Load {
                    source: Source::Other { .. } | Source::Earlier,
                    ..
                }
            ) {
                standing.compare(
                    number,
                    spread(own.len() as u64, SAMPLE).map(|at| trace[own[at as usize]].bits),
                );
            }
        }
        match trace[last].kind {
            Kind::Load {
                slot,
                source: Source::Earlier,
                ..
            } => {
                for neighbours in
                    self.neighbours(&trace.launch, trace.launch.start, slot, number.scalar)?
                {
                    standing.is_odd_in_memory |= standing.compare(number, neighbours);
                }
            }
            Kind::Load {
                slot,
                source: Source::Argument,
                ..
            } => {
                standing.compare(number, self.other_arguments(&trace.launch, slot));
            }
            _ => {}
        }
        // A branch that also leads to the use has not chosen the value.
        let shared: Vec<_> = trace.enclosing(user).collect();
        for guard in copies.iter().flat_map(|&it| trace.enclosing(it)) {
            standing.is_rarely_chosen |= !shared.contains(&guard) && is_rare(trace, guard, &peers);
        }
        Ok(standing)
    }

    /// The same member of the elements nearest to a slot, and of elements all over its buffer.
    pub fn neighbours(
        &mut self,
        launch: &PastLaunch,
        time: Moment,
        slot: Slot,
        scalar: Scalar,
    ) -> Result<[Vec<u64>; 2]> {
        let (allocation, offset) = address::split(slot.address);
        let Some(extent) = launch.extent(allocation) else {
            return Ok(Default::default());
        };
        let stride = match (launch.image(allocation), allocation) {
            (Some(image), _) => image.format.pixel_size() as u64,
            (None, Allocation::Parameter(_) | Allocation::Shared(_)) => launch
                .element_type(allocation)
                .map_or(1, |it| launch.module().types.size(it)),
            _ => 1,
        };
        let (size, buffer) = (
            u64::from(slot.size),
            self.history.contents(&[extent.buffer], time)?.remove(0),
        );
        let stride = stride.max(size);
        let (own, first) = (offset as u64 / stride, offset as u64 % stride);
        let count = (extent.bytes.end - extent.bytes.start - first - size) / stride + 1;
        let read = |index: u64| {
            let (bytes, at) = (&mut [0; 8][..size as usize], first + index * stride);
            buffer.read(extent.bytes.start + at, bytes);
            launch
                .decode(
                    Slot {
                        address: allocation.base() + at,
                        ..slot
                    },
                    scalar,
                    bytes,
                )
                .bits
        };
        let nearest = own.saturating_sub(SAMPLE / 4)..count.min(own + SAMPLE / 4);
        let is_other = |index: &u64| *index != own;
        Ok([
            nearest.filter(is_other).map(read).collect(),
            spread(count, SAMPLE).filter(is_other).map(read).collect(),
        ])
    }

    fn other_arguments(&self, launch: &PastLaunch, slot: Slot) -> Vec<u64> {
        let (Allocation::Parameter(index), offset) = address::split(slot.address) else {
            return Vec::new();
        };
        let history = &*self.history;
        let earlier = successors(history.launch_before(launch.start), |&it| {
            history.launch_before(it)
        });
        let later = successors(history.launch_from(launch.start.next()), |it| {
            history.launch_from(it.next())
        });
        let nearest = |side: &mut dyn Iterator<Item = Moment>| -> Vec<_> {
            let launches = side
                .take(MOST_LAUNCHES_SEARCHED)
                .map(|it| history.launch(it));
            launches
                .filter(|it| it.kernel_id() == launch.recorded.kernel_id())
                .take(SAMPLE as usize / 2)
                .collect()
        };
        let nearest = [nearest(&mut { earlier }), nearest(&mut { later })].concat();
        let values = nearest.iter().filter_map(|it| {
            it.value(index as usize)?
                .get(offset as usize..)?
                .get(..slot.size.into())
        });
        values
            .map(|bytes| Number::from_bytes(Scalar::ULong, bytes).bits)
            .collect()
    }
}

/// Whether few work-items ever go a guard's way, or this one does so in few of its iterations.
pub fn is_rare(trace: &Trace, guard: NodeId, peers: &[Trace]) -> bool {
    let (node, outcome) = (&trace[guard], trace.outcome(guard));
    let alike = |of: &Trace| of.times(node.place, outcome);
    let followers = peers.iter().filter(|peer| alike(peer) > 0).count();
    (peers.len() >= LEAST_PEERS && followers * RARITY <= peers.len())
        || alike(trace) * RARITY < trace.occurrences(node).len()
}
