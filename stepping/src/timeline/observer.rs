//! What the timeline learns from the runtime while code runs: accesses, findings and prints.

use std::sync::Arc;

use clstep_ir::address;
use clstep_runtime::stepping::{Access, FaultKey, Observer, Old};
use clstep_runtime::{Finding, Records};
use rustc_hash::FxHashSet;

use super::fast_forward::HeldPrints;
use super::printer::Printer;
use super::stop_conditions::{WatchedRange, Watchpoint};
use super::undo::UndoLog;
use crate::Host;

/// Where prints go.
pub enum Prints<'a> {
    /// Nowhere, since this is a replay or is speculative.
    Dropped,
    Shown(&'a mut Printer),
    /// Kept back until the fast-forward that made them has succeeded.
    Held(&'a mut HeldPrints),
}

pub struct RunObserver<'a> {
    pub host: &'a dyn Host,
    pub kernel: &'a str,
    pub prints: Prints<'a>,
    pub watched: &'a [WatchedRange],
    /// The causes that have stopped the launch before or are suppressed. `None` if no finding stops it.
    pub known_causes: Option<&'a mut FxHashSet<FaultKey>>,
    /// Where to log overwritten memory, and for which allocations.
    pub(super) undo: Option<(&'a mut UndoLog, &'a super::GlobalAllocations)>,
    pub print_count: u64,
    /// The first watchpoint that was hit, and the first new finding.
    pub hit_watchpoint: Option<Watchpoint>,
    pub found: Option<(FaultKey, Arc<Finding>)>,
}

impl<'a> RunObserver<'a> {
    /// One that looks for nothing and prints nothing.
    pub fn new(host: &'a dyn Host, kernel: &'a str) -> RunObserver<'a> {
        let (prints, watched) = (Prints::Dropped, &[]);
        RunObserver {
            host,
            kernel,
            prints,
            watched,
            known_causes: None,
            undo: None,
            print_count: 0,
            hit_watchpoint: None,
            found: None,
        }
    }
}

impl Observer for RunObserver<'_> {
    fn access(&mut self, access: Access, old: Old) -> bool {
        if let Some((log, logged)) = &mut self.undo
            && access.is_write
            && logged.contains(&address::split(access.address).0)
        {
            log.note(access.address, old);
        }
        if self.hit_watchpoint.is_some() {
            return false;
        }
        let end = access.address.saturating_add(access.size);
        let hit = self
            .watched
            .iter()
            .find(|WatchedRange { addresses, point }| {
                let is_wanted = if access.is_write {
                    point.writes
                } else {
                    point.reads
                };
                is_wanted && addresses.start < end && access.address < addresses.end
            });
        self.hit_watchpoint = hit.map(|range| range.point);
        hit.is_some()
    }

    fn finding(&mut self, cause: FaultKey, describe: &dyn Fn() -> Finding) -> bool {
        let Some(known_causes) = self
            .known_causes
            .as_mut()
            .filter(|known_causes| !known_causes.contains(&cause))
        else {
            return false;
        };
        if self.found.is_some() {
            return false;
        }
        let finding = describe();
        if self.host.is_suppressed(self.kernel, &finding) {
            known_causes.insert(cause);
            return false;
        }
        self.found = Some((cause, Arc::new(finding)));
        true
    }

    fn print(&mut self, text: &[u8], records: &Records) {
        self.print_count += 1;
        match &mut self.prints {
            Prints::Dropped => {}
            Prints::Shown(printer) => printer.show([(text, records)]),
            Prints::Held(held) => held.add(text, records),
        }
    }
}
