//! The debugger's breakpoints and watchpoints, and the conditions that its script has told us of.
//!
//! A condition that we can compile filters the hits here, which saves a round trip for each. The
//! debugger still tests it, and is left alone with any that we cannot compile.

use std::collections::BTreeSet;
use std::sync::Arc;

use clstep_compiler::Mode;
use rustc_hash::FxHashMap;

use super::Session;
use crate::expression::Expression;
use crate::machine;
use crate::symbols::{Kind, SLOT_SIZE};
use crate::time::{Breakpoint, Lookouts, Watchpoint};

const MOST_WATCHPOINTS: usize = 1024;

#[derive(Default)]
pub struct Breakpoints {
    pub addresses: BTreeSet<u64>,
    watchpoints: Vec<Watchpoint>,
    /// The kernel in which each watchpoint was set. In another, its address means other memory.
    /// gdb sets its watchpoints anew between launches, so an entry outlives its watchpoint.
    watched_kernels: FxHashMap<Watchpoint, String>,
    /// For each address, the condition of every breakpoint that the user has there.
    conditions: FxHashMap<u64, Vec<Option<String>>>,
    compiled: FxHashMap<(u64, String), Result<Arc<Expression>, String>>,
}

impl Session {
    pub fn add_watchpoint(&mut self, watchpoint: Watchpoint) -> bool {
        if self.breakpoints.watchpoints.len() == MOST_WATCHPOINTS {
            return false;
        }
        self.breakpoints.watchpoints.push(watchpoint);
        let kernel = self
            .timeline
            .as_ref()
            .map(|it| it.launch().kernel().name.clone());
        self.breakpoints
            .watched_kernels
            .extend(kernel.map(|kernel| (watchpoint, kernel)));
        true
    }

    pub fn remove_watchpoint(&mut self, watchpoint: Watchpoint) -> bool {
        let watchpoints = &mut self.breakpoints.watchpoints;
        let index = watchpoints.iter().position(|&known| known == watchpoint);
        index.map(|index| watchpoints.remove(index)).is_some()
    }

    pub(super) fn set_conditions(&mut self, all: Vec<(u64, Option<String>)>) {
        self.breakpoints.conditions.clear();
        for (address, condition) in all {
            self.breakpoints
                .conditions
                .entry(address)
                .or_default()
                .push(condition);
        }
    }

    pub(super) fn condition(
        &mut self,
        address: u64,
        text: &str,
    ) -> Result<Arc<Expression>, String> {
        let symbols = self
            .programs
            .at(address)
            .ok_or("that address is in no kernel")?;
        let compile = || {
            symbols
                .compile(text, address, Mode::Condition)
                .map(Arc::new)
        };
        self.breakpoints
            .compiled
            .entry((address, text.into()))
            .or_insert_with(compile)
            .clone()
    }

    pub(super) fn lookouts(&mut self, only: Option<u32>) -> Lookouts {
        let launch = self.timeline().launch();
        let is_for_this_kernel = |point: &&Watchpoint| {
            self.breakpoints.watched_kernels.get(point) == Some(&launch.kernel().name)
        };
        let watches = self
            .breakpoints
            .watchpoints
            .iter()
            .filter(is_for_this_kernel)
            .flat_map(|point| point.watches(launch));
        let mut lookouts = Lookouts {
            watches: watches.collect(),
            ends: self.breakpoints.addresses.contains(&machine::FINISHED),
            findings: true,
            only,
            ..Lookouts::default()
        };
        let symbols = self.timeline().symbols().clone();
        // To step into a function, a debugger runs to a breakpoint of its own after the prologue.
        let entered = only.map(|item| self.frames(item)[0]);
        let entered = entered.filter(|&at| {
            symbols
                .code
                .slot(at)
                .is_some_and(|it| it.kind == Kind::Entry)
        });
        let after_prologue = entered.map(|entry| entry - entry % SLOT_SIZE + SLOT_SIZE);
        let addresses: Vec<u64> = self
            .breakpoints
            .addresses
            .range(symbols.code.addresses())
            .copied()
            .collect();
        for address in addresses {
            let Some(slot) = symbols.resting_slot(address) else {
                continue;
            };
            let texts = self
                .breakpoints
                .conditions
                .get(&address)
                .filter(|_| Some(address) != after_prologue);
            let texts = texts.cloned().unwrap_or_default().into_iter();
            let conditions: Option<_> = texts
                .map(|text| self.condition(address, &text?).ok())
                .collect();
            let breakpoint = Breakpoint {
                address,
                conditions: conditions.unwrap_or_default(),
            };
            lookouts
                .breakpoints
                .entry(slot)
                .or_default()
                .push(breakpoint);
        }
        lookouts
    }

    /// The work-item that a debugger is taking over a call or out of one, in either direction.
    ///
    /// It does so with a breakpoint at a return address or at an entry, where users set none, and
    /// often lets all threads run meanwhile. The rest of the group should then pass silently.
    pub(super) fn item_crossing_a_call(&self) -> Option<u32> {
        let code = &self.timeline().symbols().code;
        let is_set = |address: &u64| self.breakpoints.addresses.contains(address);
        let entry_of = |address| {
            code.functions()
                .map(|(_, all)| all)
                .find(|all| all.contains(&address))
        };
        let is_crossing = |item: &u32| {
            let frames = self.frames(*item);
            // A watchpoint on a local variable has such a breakpoint too, to notice its end.
            let is_returning =
                self.breakpoints.watchpoints.is_empty() && frames[1..].iter().any(is_set);
            is_returning
                || frames
                    .iter()
                    .filter_map(|&at| entry_of(at))
                    .any(|all| is_set(&all.start))
        };
        [self.selected, self.stop.item]
            .into_iter()
            .filter(|&item| item < self.thread_count())
            .find(is_crossing)
    }
}
