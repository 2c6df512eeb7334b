//! The debugger's breakpoints, and the conditions that its script has told us of.
//!
//! The session tests a condition at each hit, which saves a round trip for those that fail. The
//! debugger still tests it at each stop, and so also copes with one that the session cannot compile.

use std::collections::BTreeSet;

use clstep_stepping::{Breakpoint, Location, PointId, PointKind};
use rustc_hash::FxHashMap;

use super::{Machine, layout};
use crate::symbols::SLOT_SIZE;

#[derive(Default)]
pub struct Breakpoints {
    pub addresses: BTreeSet<u64>,
    /// For each address, the condition of every breakpoint that the user has there.
    conditions: FxHashMap<u64, Vec<Option<String>>>,
}

impl Breakpoints {
    pub fn set_conditions(&mut self, all: Vec<(u64, Option<String>)>) {
        self.conditions.clear();
        for (address, condition) in all {
            self.conditions.entry(address).or_default().push(condition);
        }
    }
}

impl Machine {
    /// The breakpoints in all programs. `only` is the work-item that is to run.
    pub(super) fn session_breakpoints(&self, only: Option<u32>) -> Vec<Breakpoint> {
        let Breakpoints {
            addresses,
            conditions,
        } = &self.breakpoints;
        // To step into a function, a debugger runs to a breakpoint of its own after the prologue.
        // A condition that the user has at the same address must not apply to it.
        let point = only.and_then(|item| self.session.position(item).stack.first().copied());
        let place = self.symbols().zip(point);
        let entry =
            place.filter(|&(symbols, point)| symbols.points()[point].kind == PointKind::Entry);
        let after_prologue = entry.map(|(symbols, entry)| symbols.address(entry) + SLOT_SIZE);

        let mut breakpoints = Vec::new();
        for &address in addresses {
            let Some(((symbols, point), phase)) =
                self.programs.point(address).zip(layout::phase(address))
            else {
                continue;
            };
            let conditions = conditions
                .get(&address)
                .filter(|_| Some(address) != after_prologue);
            for condition in conditions.map_or(&[None][..], Vec::as_slice) {
                breakpoints.push(Breakpoint {
                    location: Location::Point(symbols.program.clone(), point, phase),
                    condition: condition.clone(),
                });
            }
        }
        if addresses.contains(&layout::FINISHED) {
            breakpoints.push(Breakpoint {
                location: Location::End,
                condition: None,
            });
        }
        breakpoints
    }

    /// The work-item that a debugger is taking over a call or out of one, in either direction.
    ///
    /// It does so with a breakpoint at a return address or at an entry, where users set none, and
    /// often lets all threads run meanwhile. The rest of the group should then pass silently.
    pub(super) fn item_crossing_a_call(&self) -> Option<u32> {
        let symbols = self.symbols()?;
        let is_set = |address: &u64| self.breakpoints.addresses.contains(address);
        let is_set_at_entry =
            |point: PointId| is_set(&symbols.address(symbols.points().entry_of(point)));
        let is_crossing = |&item: &u32| {
            // A watchpoint on a local variable has such a breakpoint too, to notice its end.
            let is_returning =
                !self.session.has_watchpoints() && self.frames(item)[1..].iter().any(is_set);
            let mut stack = self.session.position(item).stack.into_iter();
            is_returning || stack.any(is_set_at_entry)
        };
        [self.selected, self.stop.item]
            .into_iter()
            .filter(|&item| item < self.thread_count())
            .find(is_crossing)
    }
}
