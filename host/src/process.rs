//! This process as part of a host program: it numbers launches and applies the selection.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Result, ensure};
use clstep_ir::demangle;
use clstep_launch::shell_words;
use clstep_os as os;
use parking_lot::Mutex;

use crate::LaunchedKernel;
use crate::Selection;
use crate::settings::{from_environment, or_exit};
use crate::shared::{MAX_NAMED_KERNELS, SharedState};

/// Holds the words after `clstep debug` that run the same program again, without the selection.
pub const COMMAND_VARIABLE: &str = "CLSTEP_COMMAND";

const KERNELS_FILE: &str = "kernels";

pub struct HostProcess {
    pub shared: SharedState,
    selection: Selection,
    /// The kernels that the selection names, in the order of their shared counters.
    named_kernels: Vec<String>,
    /// Kept only under a selection, for the message that says that it matched no launch.
    launched_kernels: Mutex<HashSet<String>>,
    seen_messages: Mutex<HashSet<String>>,
    command: String,
    exit_handler: OnceLock<extern "C" fn()>,
    drain_handler: OnceLock<fn()>,
}

/// A launch's place among those of the whole program.
#[derive(Clone, Copy)]
pub struct NumberedLaunch {
    /// Counted from 1.
    pub number: u64,
    pub is_selected: bool,
    /// Whether the program is to end after it.
    pub is_last: bool,
}

thread_local! {
    static CURRENT_LAUNCH: Cell<Option<NumberedLaunch>> = const { Cell::new(None) };
}

impl NumberedLaunch {
    /// The launch that this thread has numbered during the call that is being traced.
    pub fn current() -> Option<Self> {
        CURRENT_LAUNCH.get()
    }

    pub fn take_current() -> Option<Self> {
        CURRENT_LAUNCH.take()
    }
}

/// The first call reads the settings and joins the shared state.
pub fn process() -> &'static HostProcess {
    static PROCESS: LazyLock<HostProcess> = LazyLock::new(|| or_exit(HostProcess::attach()));
    &PROCESS
}

extern "C" fn on_exit() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if !HAS_RUN.swap(true, Relaxed) {
        process().drain_handler.get().inspect(|drain| drain());
        process().exit_handler.get().inspect(|handler| handler());
    }
}

impl SharedState {
    /// The kernels that a program with a selection has launched.
    pub fn launched_kernels(&self) -> Vec<String> {
        self.lines(KERNELS_FILE)
    }
}

impl HostProcess {
    fn attach() -> Result<Self> {
        let shared = SharedState::join()?;
        let selection: Selection = from_environment()?;
        let in_patterns = selection.launches.iter().flat_map(|it| &it.kernel);
        let named_kernels = Vec::from_iter(selection.kernels.iter().chain(in_patterns).cloned());
        ensure!(
            named_kernels.len() <= MAX_NAMED_KERNELS,
            "more than {MAX_NAMED_KERNELS} kernels are named"
        );
        let command = std::env::var(COMMAND_VARIABLE)
            .unwrap_or_else(|_| format!("-- {}", shell_words(std::env::args_os())));
        Ok(Self {
            shared,
            selection,
            named_kernels,
            launched_kernels: Mutex::default(),
            seen_messages: Mutex::default(),
            command,
            exit_handler: OnceLock::new(),
            drain_handler: OnceLock::new(),
        })
    }

    /// Gives a launch the next number. Exits if another process has met `--stop-after`.
    pub fn number_launch<'a>(&self, kernel: impl Into<LaunchedKernel<'a>>) -> NumberedLaunch {
        let kernel = kernel.into();
        if self.shared.is_stopped.load(Relaxed) {
            os::exit_at_once(0);
        }
        let number = self.shared.launches.fetch_add(1, Relaxed) + 1;
        let ordinals: HashMap<_, _> = (self.counters(kernel))
            .map(|(name, count)| (name, count.fetch_add(1, Relaxed) + 1))
            .collect();
        let is_selected = (self.selection).selects(number, |name| ordinals.get(name).copied());
        self.shared.selected.fetch_add(is_selected.into(), Relaxed);
        if !self.selection.is_everything()
            && self.launched_kernels.lock().insert(kernel.symbol.into())
        {
            self.shared
                .append_line(KERNELS_FILE, &demangle::kernel(kernel.symbol));
        }
        let count_of = |kernel: &str| self.counter(kernel).map_or(0, |count| count.load(Relaxed));
        let launch = NumberedLaunch {
            number,
            is_selected,
            is_last: self.selection.stop_after && self.selection.is_exhausted(number, count_of),
        };
        CURRENT_LAUNCH.set(Some(launch));
        launch
    }

    /// Whether the selection has this name.
    pub fn names_kernel(&self, name: &str) -> bool {
        self.named_kernels.iter().any(|it| it == name)
    }

    /// Whether a launch that is yet to be numbered, after at least `earlier` others, can be selected.
    pub fn may_select(&self, kernel: &str, earlier: u64) -> bool {
        self.selects_any(
            kernel,
            self.shared.launches.load(Relaxed) + earlier + 1..=u64::MAX,
        )
    }

    /// Whether it would be selected after just that many.
    pub fn is_likely_selected(&self, kernel: &str, earlier: u64) -> bool {
        let number = self.shared.launches.load(Relaxed) + earlier + 1;
        self.selects_any(kernel, number..=number)
    }

    fn selects_any(&self, kernel: &str, numbers: RangeInclusive<u64>) -> bool {
        let kernel = LaunchedKernel::from(kernel);
        (self.selection).selects_any(numbers, |name| kernel.is_named_by(name))
    }

    /// Takes back the number of a launch that the driver refused.
    pub fn cancel_launch(&self, kernel: &str, launch: NumberedLaunch) {
        CURRENT_LAUNCH.set(None);
        let (launches, selected) = (&self.shared.launches, &self.shared.selected);
        // If a later launch has its number already, this one's stays unused.
        let _ = launches.compare_exchange(launch.number, launch.number - 1, Relaxed, Relaxed);
        selected.fetch_sub(launch.is_selected.into(), Relaxed);
        for (_, count) in self.counters(kernel.into()) {
            count.fetch_sub(1, Relaxed);
        }
    }

    /// Those of the selection's names that fit a kernel, each with its count of launches.
    fn counters(&self, kernel: LaunchedKernel) -> impl Iterator<Item = (&str, &AtomicU64)> {
        let names = self.named_kernels.iter().map(String::as_str);
        let counters = names.zip(&self.shared.launches_by_kernel);
        counters.filter(move |(name, _)| kernel.is_named_by(name))
    }

    fn counter(&self, kernel: &str) -> Option<&AtomicU64> {
        let index = self.named_kernels.iter().position(|name| name == kernel)?;
        Some(&self.shared.launches_by_kernel[index])
    }

    /// Whether this process asks about this message for the first time.
    pub fn is_new_message(&self, message: &str) -> bool {
        self.seen_messages.lock().insert(message.into())
    }

    /// Reports a failure that every launch of a kernel would repeat.
    pub fn fail_once(&self, message: String) {
        if self.is_new_message(&message) {
            self.shared.fail(message);
        }
    }

    /// Counts a launch that could not be checked, and says why, once for each kernel and reason.
    pub fn fail_unchecked(&self, launch: u64, kernel: &str, reason: &anyhow::Error) {
        self.shared.unchecked.fetch_add(1, Relaxed);
        let rest = format!("of `{kernel}`, was not checked: {reason:#}");
        if self.is_new_message(&rest) {
            self.shared.fail(format!("launch {launch}, {rest}"));
        }
    }

    /// The words after `clstep debug` that stop in a launch.
    pub fn debug_target(&self, launch: u64) -> String {
        format!("--launch {launch} {}", self.command)
    }

    /// Has `handler` called when the process exits, also through [`Self::stop`]. Only the first
    /// handler counts.
    pub fn set_exit_handler(&self, handler: extern "C" fn()) {
        if self.exit_handler.set(handler).is_ok() {
            os::at_exit(on_exit);
        }
    }

    /// Has `handler` called before that one, to finish the launches that are still under way.
    pub fn set_drain_handler(&self, handler: fn()) {
        if self.drain_handler.set(handler).is_ok() {
            os::at_exit(on_exit);
        }
    }

    /// Ends the whole program, as `--stop-after` asks.
    pub fn stop(&self) -> ! {
        if let Some(handler) = self.exit_handler.get() {
            handler();
        }
        self.shared.is_stopped.store(true, Relaxed);
        let program = self.shared.program.load(Relaxed);
        if program != 0 && program != std::process::id() {
            os::terminate(program);
        }
        os::exit_at_once(0)
    }
}
