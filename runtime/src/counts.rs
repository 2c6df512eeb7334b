//! What a launch has counted, as [`Settings::counting`](crate::Settings) asks.

use std::collections::BTreeMap;

use clstep_ir::address::Allocation;
use clstep_ir::{Sources, Span};
use clstep_passes::Point;
use rustc_hash::FxHashMap;

use crate::Location;

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub work: BTreeMap<Span, Work>,
    /// How many times a work-item has passed each, if any has.
    pub points: FxHashMap<Point, u64>,
    /// By place, kind, and whether it writes.
    pub costs: BTreeMap<(Span, CostKind, bool), Cost>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub operations: u64,
    /// Of global, constant and local memory.
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// Those of them that are not local.
    pub global_bytes: u64,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum CostKind {
    Uncoalesced,
    BankConflict,
    Divergence,
}

/// What warps have paid for an access or a branch. The factor is `paid / least`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Price {
    pub paid: u64,
    pub least: u64,
    /// The sectors, the passes over the banks, or the sides of a branch that could be saved.
    pub wasted: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Cost {
    pub price: Price,
    /// The access that has wasted most.
    pub worst: Option<WarpAccess>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WarpAccess {
    pub wasted: u64,
    pub allocation: Allocation,
    pub size: u64,
    /// In order of work-item.
    pub offsets: Vec<u64>,
}

impl std::ops::AddAssign for Work {
    fn add_assign(&mut self, other: Work) {
        self.operations += other.operations;
        self.bytes_read += other.bytes_read;
        self.bytes_written += other.bytes_written;
        self.global_bytes += other.global_bytes;
    }
}

impl std::ops::AddAssign for Price {
    fn add_assign(&mut self, other: Price) {
        self.paid += other.paid;
        self.least += other.least;
        self.wasted += other.wasted;
    }
}

impl Cost {
    pub(crate) fn merge(&mut self, other: Cost) {
        self.price += other.price;
        self.worst = self.worst.take().max(other.worst);
    }
}

impl Counts {
    pub(crate) fn merge(&mut self, mut other: Counts) {
        for (span, work) in other.work {
            *self.work.entry(span).or_default() += work;
        }
        if self.points.is_empty() {
            std::mem::swap(&mut self.points, &mut other.points);
        }
        for (point, count) in other.points {
            *self.points.entry(point).or_default() += count;
        }
        for (key, cost) in other.costs {
            self.costs.entry(key).or_default().merge(cost);
        }
    }

    /// The work of each line that did any, in order.
    pub fn lines(&self, sources: &Sources) -> Vec<(Location, Work)> {
        let mut lines = BTreeMap::new();
        for (&span, &work) in &self.work {
            let line = (span.file, sources[span.file].line_index(span.start));
            let new = || (Location::new(sources, span), Work::default());
            lines.entry(line).or_insert_with(new).1 += work;
        }
        lines.into_values().collect()
    }
}

/// The bytes that global memory moves at once.
pub const SECTOR: u64 = 32;
/// Local memory has this many banks, of [`BANK_WIDTH`] bytes.
pub const BANKS: u64 = 32;
pub const BANK_WIDTH: u64 = 4;

impl Price {
    /// Of a warp's access to global memory. `offsets` must be sorted.
    pub fn of_sectors(offsets: &[u64], size: u64) -> Price {
        let count = |unit| {
            distinct(offsets, size, unit)
                .map(|it| it.end - it.start)
                .sum::<u64>()
        };
        Price::new(count(SECTOR), count(1).div_ceil(SECTOR))
    }

    /// The same for local memory. Work-items that take the same word share it.
    pub fn of_banks(offsets: &[u64], size: u64) -> Price {
        let mut ways = [0; BANKS as usize];
        for word in distinct(offsets, size, BANK_WIDTH).flatten() {
            ways[(word % BANKS) as usize] += 1;
        }
        let (most, words) = (ways.iter().max(), ways.iter().sum::<u64>());
        Price::new(most.copied().unwrap_or(0), words.div_ceil(BANKS))
    }

    /// Of a branch at which some work-items of a warp take some sides.
    pub fn of_branch(width: u64, items: u64, sides: u64) -> Price {
        Price {
            paid: width * sides,
            least: if sides > 1 { items } else { width },
            wasted: sides - 1,
        }
    }

    fn new(paid: u64, least: u64) -> Price {
        let wasted = paid.saturating_sub(least);
        Price {
            paid,
            least,
            wasted,
        }
    }

    pub fn factor(&self) -> f64 {
        self.paid as f64 / self.least.max(1) as f64
    }
}

/// The units of memory that some elements touch, each once.
fn distinct(offsets: &[u64], size: u64, unit: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
    let mut done = 0;
    offsets.iter().map(move |&offset| {
        let start = (offset / unit).max(done);
        done = (offset + size).div_ceil(unit).max(start);
        start..done
    })
}
