//! Finds races between a host program and its commands, and among the commands.
//!
//! A command runs as soon as the API allows, but counts as running until the host has learnt of its
//! end: by a wait, a poll or a callback, of this command or of one that is ordered after it. What
//! one thread has learnt counts for all, since we cannot see how threads synchronise.
//!
//! - [`order`] knows which commands are ordered, and which have been waited for.
//! - [`history`] finds two commands on the same bytes of a buffer that nothing orders.
//! - [`holds`] watches the host's memory while a command has it. Whole pages are guarded. The rest
//!   is compared at the wait, and gets its data only then.
//!
//! A race is missed if a wait that belongs to another thread, or a poll whose answer the program
//! ignores, happens to order it; if 1,024 later commands use the buffer before the second command;
//! or if a launch's bytes are not found (see [`launches`]).

mod history;
mod holds;
mod launches;
mod order;
mod traps;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use clstep_findings::{Actor, HostFault, Misuse};
use clstep_host::process;
use clstep_runtime::Kind;
use parking_lot::Mutex;

pub(crate) use self::history::{Access, Extent, History};
pub(crate) use self::holds::{
    Edges, claim, hold_outdated, hold_pages, hold_source, narrow, release, unheld,
};
pub(crate) use self::launches::{RecordedLaunch, Saved};
use self::order::Order;
pub(crate) use self::order::Stamp;
pub use self::traps::report_deferred;
use crate::site::Site;
use crate::{Command, emulator};

/// It is held only briefly: never while a kernel, a large copy or a callback runs.
static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

static IS_IDLE: AtomicBool = AtomicBool::new(true);

#[derive(Default)]
struct State {
    order: Order,
    holds: holds::Holds,
}

/// Faults that were found under the lock, each with its earlier command.
type Found = Vec<(Misuse, Arc<Command>)>;

thread_local! {
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_on() -> bool {
    emulator().checks().has(Kind::HostRace)
}

pub(crate) fn stamp<'a>(predecessors: impl Iterator<Item = &'a Stamp>) -> Stamp {
    let order = &mut STATE.lock().order;
    IS_IDLE.store(false, Relaxed);
    order.stamp(predecessors)
}

/// Whether the host has waited for every command that has begun.
pub(crate) fn is_idle() -> bool {
    IS_IDLE.load(Relaxed)
}

pub(crate) fn is_awaited(stamp: &Stamp) -> bool {
    IS_OWN_CALL.get() || STATE.lock().order.is_awaited(stamp.tick)
}

/// The host has learnt from `function` that a command, or every command, has ended.
pub(crate) fn wait(stamp: Option<&Stamp>, function: &'static str) {
    if IS_OWN_CALL.get() {
        return;
    }
    let mut found = Found::new();
    {
        let State { order, holds } = &mut *STATE.lock();
        order.wait(stamp, |tick| holds.end_up_to(tick, &mut found));
        holds.renew_guards();
        IS_IDLE.store(order.is_idle(), Relaxed);
    }
    for (misuse, earlier) in found {
        let actor = Actor {
            function: Some(function),
            launch: None,
            stack: Site::capture().frames(),
        };
        emulator().report_host(HostFault {
            misuse,
            actor,
            earlier: Some(earlier.actor()),
            shared: None,
        });
    }
}

/// The host may conclude from `function` that any command has ended.
pub fn wait_for_all(function: &'static str) {
    if is_on() {
        wait(None, function);
    }
}

/// Makes calls of clstep's own, from which the program learns nothing.
pub fn as_own_calls<T>(calls: impl FnOnce() -> T) -> T {
    let before = IS_OWN_CALL.replace(true);
    let result = calls();
    IS_OWN_CALL.set(before);
    result
}

/// The ways in which the emulator is the least forgiving device where it cannot see a fault.
#[derive(Clone, Copy)]
pub enum Strictness {
    LateData,
    OwnCopy,
    Pattern,
    NoTimes,
}

impl Strictness {
    /// Has the command name it if the program fails.
    pub fn note(self) {
        static NOTED: [AtomicBool; 4] = [const { AtomicBool::new(false) }; 4];
        let noted = &NOTED[self as usize];
        if !noted.load(Relaxed) && !noted.swap(true, Relaxed) {
            process().shared.note_strictness(self.words());
        }
    }

    fn words(self) -> &'static str {
        match self {
            Strictness::LateData => {
                "the data of a non-blocking read or map arrived only when the program waited for it"
            }
            Strictness::OwnCopy => {
                "a CL_MEM_USE_HOST_PTR buffer and its array were brought into step only by maps, \
                 reads and writes"
            }
            Strictness::Pattern => {
                "bytes of a buffer that nothing had written reached the host as 0xcd, not as zero"
            }
            Strictness::NoTimes => {
                "an event had no profiling times, since the program had not waited for it"
            }
        }
    }
}
