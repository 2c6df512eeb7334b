//! Numbers the sites of a launch, and says what the kernel's code shows about each.
//!
//! A site is a read or a write of the source, with the calls that led to it.

use std::fmt;
use std::sync::Arc;

use clstep_findings::Trace;
use clstep_ir::Span;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Program;

pub(super) trait SiteFacts: Send + Sync {
    /// The fewest barriers that a work-item passes between a load and a use of its value.
    fn barriers_before_use(&self, site: u32) -> u32;
    /// Whether the bytes that it reaches may be laid out to suit whatever the local size is.
    fn adapts_to_local_size(&self, site: u32) -> bool;
}

/// Shared by all workers, and the same for every compiled form of the kernel.
pub(super) struct Sites {
    program: Arc<Program>,
    kernel: usize,
    numbered: Mutex<Numbered>,
}

#[derive(Default)]
struct Numbered {
    traces: Vec<Trace>,
    numbers: FxHashMap<(Trace, bool), u32>,
}

impl Sites {
    pub fn new(program: Arc<Program>, kernel: usize) -> Sites {
        Sites {
            program,
            kernel,
            numbered: Mutex::default(),
        }
    }

    pub fn number(&self, trace: Trace, is_write: bool) -> u32 {
        let Numbered { traces, numbers } = &mut *self.numbered.lock();
        *numbers
            .entry((trace, is_write))
            .or_insert_with_key(|(trace, _)| {
                traces.push(trace.clone());
                traces.len() as u32 - 1
            })
    }

    pub fn trace(&self, site: u32) -> Trace {
        self.numbered.lock().traces[site as usize].clone()
    }

    pub fn span(&self, site: u32) -> Span {
        self.numbered.lock().traces[site as usize][0].1
    }
}

impl SiteFacts for Sites {
    fn barriers_before_use(&self, site: u32) -> u32 {
        self.program
            .reach(self.kernel, self.span(site))
            .barriers_before_use
    }

    fn adapts_to_local_size(&self, site: u32) -> bool {
        self.program
            .adapts_to_local_size(self.kernel, self.span(site))
    }
}

/// One tracker's copy of the facts that it has asked for.
#[derive(Clone)]
pub(super) struct SiteCache {
    facts: Arc<dyn SiteFacts>,
    barriers_before_use: FxHashMap<u32, u32>,
    adapts_to_local_size: FxHashMap<u32, bool>,
}

impl SiteCache {
    pub fn new(facts: Arc<dyn SiteFacts>) -> SiteCache {
        SiteCache {
            facts,
            barriers_before_use: FxHashMap::default(),
            adapts_to_local_size: FxHashMap::default(),
        }
    }

    pub fn barriers_before_use(&mut self, site: u32) -> u32 {
        let known = self.barriers_before_use.entry(site);
        *known.or_insert_with(|| self.facts.barriers_before_use(site))
    }

    pub fn adapts_to_local_size(&mut self, site: u32) -> bool {
        let known = self.adapts_to_local_size.entry(site);
        *known.or_insert_with(|| self.facts.adapts_to_local_size(site))
    }
}

impl fmt::Debug for SiteCache {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("SiteCache").finish_non_exhaustive()
    }
}
