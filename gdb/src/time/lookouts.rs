//! What can stop a launch, and the observer that looks for it.

use std::ops::Range;
use std::sync::Arc;

use clstep_ir::address::{self, Allocation};
use clstep_runtime::stepping::{Access, FaultKey, Observer, Old};
use clstep_runtime::{Finding, Launch};
use rustc_hash::{FxHashMap, FxHashSet};

use super::printer::Printer;
use super::sprint::Held;
use super::undo::UndoLog;
use crate::Host;
use crate::expression::Expression;

#[derive(Default)]
pub struct Lookouts {
    /// By the address of the slot at which work-items come to rest.
    pub breakpoints: FxHashMap<u64, Vec<Breakpoint>>,
    pub watches: Vec<Watch>,
    /// Whether a work-item's end is a breakpoint.
    pub ends: bool,
    pub findings: bool,
    /// Breakpoints and watches concern this work-item of the present group alone.
    pub only: Option<u32>,
}

impl Lookouts {
    pub fn concern(&self, item: u32) -> bool {
        self.only.is_none_or(|only| only == item)
    }
}

pub struct Breakpoint {
    pub address: u64,
    /// It stops where any of them holds, or always if there is none.
    pub conditions: Vec<Arc<Expression>>,
}

/// A watchpoint as the debugger names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Watchpoint {
    pub address: u64,
    pub size: u64,
    pub reads: bool,
    pub writes: bool,
}

/// One of the ranges of addresses by which a watchpoint's memory can be reached.
pub struct Watch {
    pub addresses: Range<u64>,
    pub point: Watchpoint,
}

impl Watchpoint {
    /// Arguments that share a buffer give its bytes several addresses.
    pub fn watches(self, launch: &Launch) -> Vec<Watch> {
        let watch = |start: u64| Watch {
            addresses: start..start.saturating_add(self.size),
            point: self,
        };
        let (Allocation::Parameter(index), offset) = address::split(self.address) else {
            return vec![watch(self.address)];
        };
        let Some(view) = launch.args.get(index as usize).and_then(|arg| arg.view()) else {
            return vec![watch(self.address)];
        };
        let aliases = launch.args.iter().zip(0..).filter_map(|(arg, index)| {
            let other = arg
                .view()
                .filter(|other| Arc::ptr_eq(&other.buffer, &view.buffer))?;
            let offset = view
                .offset
                .wrapping_add_signed(offset)
                .wrapping_sub(other.offset);
            Some(watch(address::advance(
                Allocation::Parameter(index).base(),
                offset,
            )))
        });
        aliases.collect()
    }
}

/// Where prints go.
pub enum Prints<'a> {
    /// They have been made before.
    Dropped,
    Shown(&'a mut Printer),
    /// Until it is known that the run that made them stands.
    Held(&'a mut Held),
}

pub struct Witness<'a> {
    pub host: &'a dyn Host,
    pub kernel: &'a str,
    pub prints: Prints<'a>,
    pub watches: &'a [Watch],
    /// The causes that need no stop. `None` if no finding does.
    pub known: Option<&'a mut FxHashSet<FaultKey>>,
    /// With the allocations that it is for.
    pub undo: Option<(&'a mut UndoLog, &'a FxHashSet<Allocation>)>,
    pub print_count: u64,
    pub watched: Option<Watchpoint>,
    pub found: Option<(FaultKey, Arc<Finding>)>,
}

impl<'a> Witness<'a> {
    /// One that looks for nothing and prints nothing.
    pub fn new(host: &'a dyn Host, kernel: &'a str) -> Witness<'a> {
        let (prints, watches) = (Prints::Dropped, &[]);
        Witness {
            host,
            kernel,
            prints,
            watches,
            known: None,
            undo: None,
            print_count: 0,
            watched: None,
            found: None,
        }
    }
}

impl Observer for Witness<'_> {
    fn access(&mut self, access: Access, old: Old) -> bool {
        if let Some((log, lasting)) = &mut self.undo
            && access.is_write
            && lasting.contains(&address::split(access.address).0)
        {
            log.note(access.address, old);
        }
        if self.watched.is_some() {
            return false;
        }
        let end = access.address.saturating_add(access.size);
        let hit = self.watches.iter().find(|Watch { addresses, point }| {
            let is_wanted = if access.is_write {
                point.writes
            } else {
                point.reads
            };
            is_wanted && addresses.start < end && access.address < addresses.end
        });
        self.watched = hit.map(|watch| watch.point);
        hit.is_some()
    }

    fn finding(&mut self, cause: FaultKey, describe: &dyn Fn() -> Finding) -> bool {
        let Some(known) = self.known.as_mut().filter(|known| !known.contains(&cause)) else {
            return false;
        };
        if self.found.is_some() {
            return false;
        }
        let finding = describe();
        if self.host.is_suppressed(self.kernel, &finding) {
            known.insert(cause);
            return false;
        }
        self.found = Some((cause, Arc::new(finding)));
        true
    }

    fn print(&mut self, text: &[u8], json: &[u8]) {
        self.print_count += 1;
        match &mut self.prints {
            Prints::Dropped => {}
            Prints::Shown(printer) => printer.show([(text, json)]),
            Prints::Held(held) => held.add(text, json),
        }
    }
}
