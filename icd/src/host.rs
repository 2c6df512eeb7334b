//! This process as part of a program that clstep watches: its flags and the numbers of its launches.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use clstep_frontend::{Options, Probe, ProbeError};
use clstep_launch::flags::{self, EmulatorFlags, Selection};
use clstep_launch::{Profile, Session};
use clstep_os as os;
use clstep_runtime::Finding;
use parking_lot::Mutex;

use crate::board::{Board, MAX_NAMED_KERNELS};

/// Holds the words after `clstep debug` that run the same program again, but for the selection.
pub const COMMAND_VARIABLE: &str = "CLSTEP_COMMAND";

const KERNELS_FILE: &str = "kernels";
const PLACED_FILE: &str = "placed-probes";
const REFUSED_FILE: &str = "refused-probes";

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

/// The session, with the process that opened it: a forked child has nothing of its own to sum up.
static SESSION: OnceLock<(Session, u32)> = OnceLock::new();

/// Opens this process's one session, which stands in for the device `like` if there is one.
pub fn open_session(like: Option<Profile>) -> &'static Session {
    let open = || {
        host();
        let flags: EmulatorFlags = flags()?;
        // A command hands over the device's profile; the variable may also have been set by hand.
        let capture = flags
            .like
            .as_deref()
            .filter(|_| like.is_none() && flags.profile.is_none());
        let capture = capture
            .map(Session::profile_of_capture)
            .transpose()
            .context("CLSTEP_LIKE")?;
        Options::parse(&flags.build_options.join(" ")).context("CLSTEP_BUILD_OPTIONS")?;
        os::at_exit(close_session);
        Session::open(&flags, like.or(capture))
    };
    &SESSION
        .get_or_init(|| (or_exit(open()), std::process::id()))
        .0
}

extern "C" fn close_session() {
    if let Some((session, _)) = SESSION
        .get()
        .filter(|(_, process)| *process == std::process::id())
        && let Err(error) = session.finish()
    {
        host().board.fail(error);
    }
}

/// Ends the program if clstep cannot start in it: to go on would be to run it unwatched.
pub fn or_exit<T>(started: Result<T>) -> T {
    started.unwrap_or_else(|error| {
        eprintln!("clstep: error: {error:#}");
        os::exit_at_once(2)
    })
}

/// Reads a group of flags from their variables.
pub fn flags<T: clap::Args>() -> Result<T> {
    flags::from_environment().map_err(|error| {
        let message = error.to_string();
        let message = message
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        // clap names the flag, which nobody has typed.
        let group = T::augment_args(clap::Command::new("clstep"));
        let is_meant = |flag: &&clap::Arg| {
            let long = flag.get_long().unwrap_or_default();
            message.contains(&format!("'--{long} ")) || message.contains(&format!("'--{long}'"))
        };
        let variable = group
            .get_arguments()
            .find(is_meant)
            .and_then(clap::Arg::get_env);
        anyhow!(
            "{}: {message}",
            variable.unwrap_or("a variable".as_ref()).display()
        )
    })
}

impl Board {
    /// The kernels that a program with a selection has launched.
    pub fn launched_kernels(&self) -> Vec<String> {
        self.notes(KERNELS_FILE)
    }

    /// Why a probe is in none of the programs that were built, if it is in none.
    pub fn probe_failure(&self, probe: &Probe) -> Option<String> {
        let probe = probe.to_string();
        if self.notes(PLACED_FILE).contains(&probe) {
            return None;
        }
        let refusals = self.notes(REFUSED_FILE);
        let reason = refusals
            .iter()
            .find_map(|line| line.strip_prefix(&probe)?.strip_prefix('\t'));
        Some(
            reason
                .unwrap_or("no program has a statement on that line")
                .into(),
        )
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

    /// Notes how each probe fared in a program. One need not suit every program.
    pub fn note_probes(&self, probes: &[Probe], outcomes: &[Result<(), ProbeError>]) {
        for (probe, outcome) in probes.iter().zip(outcomes) {
            match outcome {
                Ok(()) => self.board.note(PLACED_FILE, &probe.to_string()),
                Err(ProbeError::NoStatement) => {}
                Err(error) => self.board.note(REFUSED_FILE, &format!("{probe}\t{error}")),
            }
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
