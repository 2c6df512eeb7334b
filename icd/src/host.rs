//! This process as part of a program that clstep watches: the numbers of its launches.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use clstep_launch::flags::Selection;
use clstep_os as os;
use clstep_runtime::Finding;
use parking_lot::Mutex;

use crate::board::{Board, MAX_NAMED_KERNELS};
use crate::settings::{close_session, flags, or_exit};

/// Holds the words after `clstep debug` that run the same program again, but for the selection.
pub const COMMAND_VARIABLE: &str = "CLSTEP_COMMAND";

const KERNELS_FILE: &str = "kernels";

pub struct Host {
    pub board: Board,
    selection: Selection,
    /// The kernels that the selection names, in the order of the board's counters.
    named: Vec<String>,
    /// The kernels that this process has launched, while there is a selection to miss them.
    launched: Mutex<HashSet<String>>,
    told: Mutex<HashSet<String>>,
    command: String,
}

/// A launch's place among those of the program.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub number: u64,
    pub is_selected: bool,
    /// Whether the program is to end after it.
    pub is_last: bool,
}

thread_local! {
    static LATEST_TICKET: Cell<Option<Ticket>> = const { Cell::new(None) };
}

/// The ticket of the launch that this thread is enqueuing, for a trace to show.
pub fn latest_ticket() -> Option<Ticket> {
    LATEST_TICKET.get()
}

/// The same, once the call is over.
pub fn take_latest_ticket() -> Option<Ticket> {
    LATEST_TICKET.take()
}

pub fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| or_exit(Host::attach()));
    &HOST
}

impl Board {
    /// The kernels that a program with a selection has launched.
    pub fn launched_kernels(&self) -> Vec<String> {
        self.notes(KERNELS_FILE)
    }
}

impl Host {
    fn attach() -> Result<Host> {
        let board = Board::join()?;
        let selection: Selection = flags()?;
        let in_patterns = selection
            .launches
            .iter()
            .filter_map(|pattern| pattern.kernel.as_ref());
        let named: Vec<_> = selection
            .kernels
            .iter()
            .chain(in_patterns)
            .cloned()
            .collect();
        ensure!(
            named.len() <= MAX_NAMED_KERNELS,
            "more than {MAX_NAMED_KERNELS} kernels are named"
        );
        let command = std::env::var(COMMAND_VARIABLE)
            .unwrap_or_else(|_| format!("-- {}", clstep_launch::shell_words(std::env::args_os())));
        Ok(Host {
            board,
            selection,
            named,
            launched: Mutex::default(),
            told: Mutex::default(),
            command,
        })
    }

    /// Counts a launch.
    pub fn admit(&self, kernel: &str) -> Ticket {
        if self.board.is_stopped.load(Relaxed) {
            os::exit_at_once(0);
        }
        let number = self.board.launches.fetch_add(1, Relaxed) + 1;
        let ordinal = self
            .counter(kernel)
            .map_or(0, |count| count.fetch_add(1, Relaxed) + 1);
        let is_selected = self.selection.selects(kernel, number, ordinal);
        self.board.selected.fetch_add(is_selected.into(), Relaxed);
        if !self.selection.is_everything() && self.launched.lock().insert(kernel.into()) {
            self.board.note(KERNELS_FILE, kernel);
        }
        let count_of = |kernel: &str| self.counter(kernel).map_or(0, |count| count.load(Relaxed));
        let is_last = self.selection.stop_after && self.selection.is_exhausted(number, count_of);
        let ticket = Ticket {
            number,
            is_selected,
            is_last,
        };
        LATEST_TICKET.set(Some(ticket));
        ticket
    }

    /// Takes back the count of a launch that the driver refused.
    pub fn withdraw(&self, kernel: &str, ticket: Ticket) {
        let Ticket {
            number,
            is_selected,
            ..
        } = ticket;
        LATEST_TICKET.set(None);
        // If a later launch has its number already, this one's stays unused.
        let _ = self
            .board
            .launches
            .compare_exchange(number, number - 1, Relaxed, Relaxed);
        self.board.selected.fetch_sub(is_selected.into(), Relaxed);
        if let Some(count) = self.counter(kernel) {
            count.fetch_sub(1, Relaxed);
        }
    }

    fn counter(&self, kernel: &str) -> Option<&std::sync::atomic::AtomicU64> {
        Some(&self.board.named[self.named.iter().position(|name| name == kernel)?])
    }

    /// Tells of a failure that every launch of a kernel would repeat.
    pub fn fail_once(&self, message: String) {
        if self.told.lock().insert(message.clone()) {
            self.board.fail(message);
        }
    }

    /// Leaves the command a line about a finding, the first time that it comes.
    pub fn echo_finding(&self, finding: &Finding) {
        let place = finding
            .location()
            .map(|at| format!("{}:{}: ", at.file, at.line));
        let head = format!(
            "error[{}]: {}",
            finding.kind.name(),
            place.as_deref().unwrap_or_default()
        );
        // A failed call has no place, but starts with its function and its code.
        let call = finding
            .message
            .split(':')
            .next()
            .filter(|_| place.is_none());
        if self
            .told
            .lock()
            .insert(head.clone() + call.unwrap_or_default())
        {
            self.board.echo(&(head + &finding.message));
        }
    }

    /// The words after `clstep debug` that stop in a launch.
    pub fn debug_target(&self, launch: u64) -> String {
        format!("--launch {launch} {}", self.command)
    }

    /// Ends the whole program, as `--stop-after` asks.
    pub fn stop(&self) -> ! {
        close_session();
        self.board.is_stopped.store(true, Relaxed);
        match self.board.program.load(Relaxed) {
            program if program == 0 || program == std::process::id() => {}
            program => os::terminate(program),
        }
        os::exit_at_once(0)
    }
}
