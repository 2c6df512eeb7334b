//! A command of the host program, as the checks know it.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use clstep_findings::{Actor, HostFault, Misuse};
use clstep_host::NumberedLaunch;
use clstep_runtime::{Kind, Program};
use rustc_hash::FxBuildHasher;

use crate::host_race::{self, Stamp};
use crate::shared::Allocation;
use crate::site::Site;
use crate::{emulator, recording};

/// Taking a stack costs more than a small command, so only the first calls of each function and
/// kernel are sampled: a few of all, and more of those that can race in the usual ways.
const SAMPLES: u32 = 16;
const SAMPLES_AT_RISK: u32 = 256;

/// The call that enqueues a command.
pub struct Call {
    pub function: &'static str,
    /// With the program and the index of the kernel.
    pub launch: Option<(NumberedLaunch, Arc<Program>, usize)>,
    /// Equal for the commands of one queue.
    pub queue: usize,
    pub is_blocking: bool,
    /// Whether it leaves the host's memory in use when it returns, as a map or a transfer may.
    pub uses_host_memory: bool,
    /// Whether the program has the means to run other commands beside it.
    pub is_concurrent: bool,
}

/// The costly work that was done for one function and kernel, or for a few that share a hash.
#[derive(Default)]
pub(crate) struct Counts {
    /// Of calls that were not at risk, and of those that were.
    samples: [AtomicU32; 2],
    pub dry_runs: AtomicU32,
}

/// A command that has not begun.
pub struct Enqueued {
    call: Call,
    site: Option<Site>,
}

pub struct Command {
    pub(crate) call: Call,
    pub(crate) site: Option<Site>,
    /// Whether it runs within its own call, whose stack is therefore at hand while it runs.
    is_prompt: bool,
    /// `None` if it needs no wait, as when host races are not looked for.
    pub(crate) stamp: Option<Stamp>,
}

impl Call {
    /// To be called within the call.
    pub fn enqueue(self) -> Enqueued {
        let site = self.is_sampled().then(Site::capture);
        Enqueued { call: self, site }
    }

    fn kernel(&self) -> Option<Cow<'_, str>> {
        let (_, program, index) = self.launch.as_ref()?;
        Some(program.module().kernels[*index].title())
    }

    pub(crate) fn counts(&self) -> &'static Counts {
        static ALL: LazyLock<[Counts; 1024]> =
            LazyLock::new(|| std::array::from_fn(|_| Counts::default()));
        let key = FxBuildHasher.hash_one((self.function, self.kernel())) as usize;
        &ALL[key % ALL.len()]
    }

    fn is_sampled(&self) -> bool {
        if self.launch.is_none() && recording::recorder().is_some() {
            return true;
        }
        let checks = emulator().checks();
        if self.is_blocking && !self.uses_host_memory
            || !checks.has(Kind::HostRace) && !checks.has(Kind::InvalidAccess)
        {
            return false;
        }
        let is_at_risk = self.is_concurrent || self.uses_host_memory;
        let count = &self.counts().samples[usize::from(is_at_risk)];
        let most = if is_at_risk { SAMPLES_AT_RISK } else { SAMPLES };
        count.load(Relaxed) < most && count.fetch_add(1, Relaxed) < most
    }
}

impl Enqueued {
    /// Begins the command, which the API orders after `predecessors`. All of those have ended.
    pub fn begin<'a>(
        self,
        predecessors: impl Iterator<Item = &'a Command>,
        is_prompt: bool,
    ) -> Arc<Command> {
        let stamps = predecessors.filter_map(|command| command.stamp.as_ref());
        // Such a command is over before the host can do anything that would race with it.
        let is_alone = self.call.is_blocking && is_prompt && host_race::is_idle();
        Arc::new(Command {
            call: self.call,
            site: self.site,
            is_prompt,
            stamp: (host_race::is_on() && !is_alone).then(|| host_race::stamp(stamps)),
        })
    }
}

impl Command {
    /// A call that is no command of any queue, and is over when it returns.
    pub(crate) fn immediate(function: &'static str, is_sampled: bool) -> Arc<Command> {
        let call = Call {
            function,
            launch: None,
            queue: 0,
            is_blocking: true,
            uses_host_memory: false,
            is_concurrent: false,
        };
        Arc::new(Command {
            call,
            site: is_sampled.then(Site::capture),
            is_prompt: true,
            stamp: None,
        })
    }

    /// The host has learnt from `function` that this command has ended.
    pub fn note_wait(&self, function: &'static str) {
        if let Some(stamp) = &self.stamp {
            host_race::wait(Some(stamp), function);
        }
    }

    /// Whether the host knows that it has ended. Without a stamp, it is taken to.
    pub fn is_awaited(&self) -> bool {
        self.stamp.as_ref().is_none_or(host_race::is_awaited)
    }

    /// Reports a fault of this command, which is running.
    pub fn report(&self, misuse: Misuse, earlier: Option<Actor>) {
        self.report_about(None, misuse, earlier);
    }

    /// Likewise, for one that may concern shared memory.
    pub(crate) fn report_about(
        &self,
        shared: Option<&Allocation>,
        misuse: Misuse,
        earlier: Option<Actor>,
    ) {
        let is_selected = |(numbered, ..): &(NumberedLaunch, _, _)| numbered.is_selected;
        if !self.call.launch.as_ref().is_none_or(is_selected) {
            return;
        }
        let mut actor = self.actor();
        if self.site.is_none() && self.is_prompt {
            actor.stack = Site::capture().frames();
        }
        emulator().report_host(HostFault {
            misuse,
            actor,
            earlier,
            shared: shared.map(Allocation::describe),
        });
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.site.is_some()
    }

    pub(crate) fn actor(&self) -> Actor {
        let number = self.call.launch.as_ref().map(|launch| launch.0.number);
        Actor {
            function: Some(self.call.function),
            launch: number.zip(self.call.kernel().map(String::from)),
            stack: self.site.as_ref().map(Site::frames).unwrap_or_default(),
        }
    }
}
