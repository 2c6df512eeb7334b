//! Reads the counters of generated code.

use clstep_ir::Span;
use clstep_jit::{Action, Site};
use clstep_passes::{Counted, Event};

use super::Worker;
use crate::counts::{Counts, Work};

impl Worker {
    /// What it has counted since the last call.
    pub fn take_counts(&mut self) -> Counts {
        let mut counts = Counts::default();
        self.warps.take_costs(&mut counts);
        let counters = std::mem::take(&mut self.counters);
        counts.points.reserve(counters.len() / 2);
        let sites = self.compiled.code.sites.iter().zip(&counters);
        for (site, &count) in sites.filter(|(_, count)| **count != 0) {
            let Action::Hook(event) = site.action else {
                continue;
            };
            let Event::Count(counted) = &self.compiled.unit.tables.events[event] else {
                continue;
            };
            let work = match *counted {
                Counted::Points(ref points) => {
                    for &(point, gain) in points {
                        let sum = counts.points.entry(point).or_default();
                        *sum = sum.wrapping_add_signed(gain * count as i64);
                    }
                    continue;
                }
                Counted::Operation => Work {
                    operations: count,
                    ..Work::default()
                },
                Counted::Access {
                    size,
                    is_write,
                    is_local,
                } => Work {
                    operations: 0,
                    bytes_read: u64::from(!is_write) * size * count,
                    bytes_written: u64::from(is_write) * size * count,
                    global_bytes: u64::from(!is_local) * size * count,
                },
            };
            *counts.work.entry(self.own_span(site)).or_default() += work;
        }
        counts.points.retain(|_, count| *count != 0);
        self.counters = vec![0; counters.len()];
        counts
    }

    /// A replay counts into a second set, which nobody reads.
    pub(super) fn counters(&mut self, is_replay: bool) -> *mut u64 {
        let first = usize::from(is_replay) * self.counters.len() / 2;
        self.counters[first..].as_mut_ptr()
    }

    /// The user's line, for code that was inlined from a library.
    fn own_span(&self, site: &Site) -> Span {
        let chains = &self.compiled.unit.tables.chains;
        let calls = std::iter::successors(chains[site.inlined], |call| chains[call.outer]);
        let mut spans = std::iter::once(site.span).chain(calls.map(|call| call.span));
        let sources = &self.module().sources;
        spans
            .find(|&it| !sources.is_in_library(it))
            .unwrap_or(site.span)
    }
}
