//! A launch as a timeline, on which one can go forwards and backwards.
//!
//! Groups run one after another. Within a group, a tick takes one work-item to its next stop
//! point, to a barrier or to its end, or it releases a barrier. The user can choose which
//! work-item runs and can change memory; both are logged with their time. All else is
//! deterministic, so any past moment is reached by a replay from a checkpoint. Going forwards from
//! there repeats what happened, unless the user changes memory, which discards the future.

mod backward;
mod checkpoints;
mod fast_forward;
mod forward;
mod group;
mod look_ahead;
mod observer;
mod printer;
mod repeat;
mod stop_conditions;
mod survey;
mod traps;
mod undo;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clstep_ir::Space;
use clstep_ir::address::{self, Allocation};
use clstep_runtime::stepping::{FaultKey, Group, Old, Place, Status, Stepper};
use clstep_runtime::{End, Finding, Findings, Launch, LaunchError, Schedule, Settings};
use rustc_hash::{FxHashMap, FxHashSet};

use self::checkpoints::{BetweenGroups, WithinGroup};
use self::group::RunningGroup;
use self::printer::Printer;
pub use self::repeat::UserEvents;
pub use self::stop_conditions::{ArmedBreakpoint, Phase, StopConditions, WatchedRange, Watchpoint};
pub use self::survey::{Cut, LONGEST_SURVEY, Survey};
pub use self::traps::Trap;
use crate::interrupt::Interrupt;
use crate::{DebugProgram, Host, PointId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    /// The group's place in the schedule.
    pub group: u64,
    pub tick: u64,
}

impl Time {
    const NEVER: Time = Time::start_of(u64::MAX);

    pub const fn start_of(group: u64) -> Time {
        Time { group, tick: 0 }
    }

    /// When all of a group's work-items have finished.
    const fn end_of(group: u64) -> Time {
        Time {
            group,
            tick: u64::MAX,
        }
    }

    pub fn after(self, ticks: u64) -> Time {
        Time {
            tick: self.tick + ticks,
            ..self
        }
    }
}

/// How far to go forwards, if nothing stops the launch before.
#[derive(Clone, Copy)]
pub struct Goal {
    pub until: Time,
    /// Until this work-item comes to its next stop point or to its end.
    pub step: Option<u32>,
    /// The work-item of the present group to run first. A replay keeps the recorded order instead.
    pub focus: Option<u32>,
    pub is_interruptible: bool,
    /// A speculative run prints nothing, and does not become part of the history.
    pub is_speculative: bool,
}

impl Goal {
    pub const END: Goal = Goal {
        until: Time::NEVER,
        step: None,
        focus: None,
        is_interruptible: true,
        is_speculative: false,
    };
}

/// Why the launch has halted.
pub enum Halt {
    Reached,
    Interrupted,
    Ended,
    Hit(Hit),
}

#[derive(Clone)]
pub struct Hit {
    /// When the work-item arrived at the breakpoint, or the start of the tick with the access or fault.
    pub time: Time,
    pub item: u32,
    /// The work-item's call stack at the hit, innermost first.
    pub stack: Vec<PointId>,
    pub cause: HitCause,
}

#[derive(Clone)]
pub enum HitCause {
    /// With an empty stack, the work-item has finished.
    Breakpoint(Phase),
    Watchpoint(Watchpoint),
    Finding(Arc<Finding>),
}

/// Something that the user did.
#[derive(Clone)]
enum UserEvent {
    Focus(Option<u32>),
    Edit {
        address: u64,
        old: Vec<u8>,
        new: Vec<u8>,
    },
}

/// These, and all of shared memory.
struct GlobalAllocations(FxHashSet<Allocation>);

impl GlobalAllocations {
    fn contains(&self, allocation: &Allocation) -> bool {
        matches!(allocation, Allocation::Shared(_)) || self.0.contains(allocation)
    }
}

pub struct Timeline {
    /// The launch's number.
    pub number: u64,
    pub kernel: String,
    pub sub_group_size: u32,
    pub tracks_unwritten: bool,
    stepper: Stepper,
    program: Arc<DebugProgram>,
    host: Arc<dyn Host>,
    interrupt: Arc<Interrupt>,
    group: u64,
    group_count: u64,
    /// The place in the schedule of a group that ended in a deadlock. No later one runs.
    deadlocked: Option<u64>,
    /// How many prints the groups before this one have made.
    print_count: u64,
    printer: Printer,
    /// How many neighbours take each statement together.
    lockstep: Option<usize>,
    /// `None` until the group is started.
    running: Option<RunningGroup>,
    /// The furthest that the launch has run. Running before this time is a replay, and prints nothing.
    history_end: Time,
    /// Findings before this time have been counted, and a replay must not count them again.
    checked_until: Time,
    events: BTreeMap<Time, Vec<UserEvent>>,
    /// Whether it repeats a launch that has ended, and the user has changed nothing since.
    is_repeat: bool,
    /// The findings that have stopped the launch, to stop a replay too.
    findings: BTreeMap<Time, (FaultKey, Hit)>,
    known_causes: FxHashSet<FaultKey>,
    between_groups: BetweenGroups,
    within_group: WithinGroup,
    /// The allocations that all groups share.
    global_allocations: GlobalAllocations,
    /// The instructions at which the runtime halts, each with whether this kernel can reach it.
    armed: FxHashMap<Place, bool>,
    /// The allocations whose reads and writes the runtime reports.
    observed: FxHashMap<Allocation, (bool, bool)>,
    /// Whether it reports all writes to shared memory.
    logs_shared: bool,
    /// How many groups the next fast-forward takes.
    fast_forward_groups: u64,
}

impl Timeline {
    pub fn new(
        launch: &Launch,
        number: u64,
        settings: &Settings,
        program: Arc<DebugProgram>,
        host: Arc<dyn Host>,
        interrupt: Arc<Interrupt>,
    ) -> Result<Timeline, LaunchError> {
        // Time spent at a debugger's prompt is not the kernel's.
        let settings = Settings {
            timeout: None,
            ..settings.clone()
        };
        let mut stepper = Stepper::new(launch, &program.instrumented, &settings)?;
        let buffers = launch
            .args
            .iter()
            .zip(0..)
            .filter(|(arg, _)| arg.view().is_some());
        let variables = launch.module().variables.iter();
        let variables =
            variables.filter(|(_, it)| matches!(it.space, Space::Global | Space::Constant));
        let buffers = buffers.map(|(_, index)| Allocation::Parameter(index));
        Ok(Timeline {
            printer: Printer::new(host.clone()),
            print_count: 0,
            between_groups: BetweenGroups::new(&mut stepper)?,
            within_group: WithinGroup::default(),
            global_allocations: GlobalAllocations(
                buffers
                    .chain(variables.map(|(id, _)| Allocation::Variable(id)))
                    .collect(),
            ),
            stepper,
            number,
            sub_group_size: settings.sub_group_size,
            tracks_unwritten: settings.checks.has(clstep_runtime::Kind::Uninitialized),
            kernel: launch.kernel().title().into_owned(),
            program,
            host,
            interrupt,
            group: 0,
            group_count: launch.range.group_count(),
            deadlocked: None,
            lockstep: match settings.schedule {
                Schedule::Lockstep(width) => Some(width as usize),
                _ => None,
            },
            running: None,
            history_end: Time::default(),
            checked_until: Time::default(),
            events: BTreeMap::new(),
            is_repeat: false,
            findings: BTreeMap::new(),
            known_causes: FxHashSet::default(),
            armed: FxHashMap::default(),
            observed: FxHashMap::default(),
            logs_shared: false,
            fast_forward_groups: 1,
        })
    }

    pub fn launch(&self) -> &Launch {
        self.stepper.launch()
    }

    pub fn program(&self) -> &Arc<DebugProgram> {
        &self.program
    }

    pub fn now(&self) -> Time {
        Time {
            group: self.group,
            tick: self.running.as_ref().map_or(0, |running| running.tick),
        }
    }

    pub fn findings(&self) -> Findings {
        self.stepper.findings()
    }

    pub fn take_counts(&mut self) -> clstep_runtime::Counts {
        std::mem::take(self.stepper.counts())
    }

    pub fn find_finding(&self, id: u32) -> Option<Finding> {
        self.findings()
            .find(id, |it| self.host.is_suppressed(&self.kernel, it))
    }

    pub fn unsuppressed_findings(&self) -> impl Iterator<Item = Finding> {
        let is_suppressed = |it: &Finding| self.host.is_suppressed(&self.kernel, it);
        self.findings().triage(is_suppressed).shown.into_iter()
    }

    /// Whether a finding has stopped the launch, perhaps as met by another work-item.
    pub fn has_stopped_for(&self, finding: &Finding) -> bool {
        let places = |it: &Finding| {
            let related = it.related.iter().map(|related| &related.location);
            it.location()
                .into_iter()
                .chain(related)
                .map(|at| (at.line, at.column))
                .collect::<BTreeSet<_>>()
        };
        self.findings.values().any(|(_, hit)| match &hit.cause {
            HitCause::Finding(known) => {
                known.kind == finding.kind && places(known) == places(finding)
            }
            _ => false,
        })
    }

    pub fn is_global(&self, allocation: Allocation) -> bool {
        self.global_allocations.contains(&allocation)
    }

    pub fn may_write(&self, allocation: Allocation) -> bool {
        self.stepper.may_write(allocation)
    }

    pub fn has_group(&self) -> bool {
        self.running.is_some()
    }

    /// The present group. There is one whenever the launch has halted before its end.
    pub fn group(&self) -> &Group {
        &self.running().group
    }

    /// How the launch has ended, once it has run as far as it can.
    pub fn ending(&self) -> End {
        self.deadlocked.map_or(End::Finished, |_| End::Deadlocked)
    }

    /// How many groups run.
    fn group_limit(&self) -> u64 {
        self.deadlocked.map_or(self.group_count, |last| last + 1)
    }

    /// Notes how the groups before `end` have just ended. After an edit, a deadlock may be gone.
    fn note_ended(&mut self, end: u64, is_deadlocked: bool) {
        let known = self.deadlocked.filter(|&group| group >= end);
        self.deadlocked = is_deadlocked.then(|| end - 1).or(known);
        self.group = end;
    }

    /// A group's place in the schedule.
    pub fn ordinal_of(&self, index: u64) -> u64 {
        let likely = [index, self.group_count - 1 - index].into_iter();
        let mut ordinals = likely.chain(0..self.group_count);
        ordinals
            .find(|&ordinal| self.stepper.nth_group(ordinal) == index)
            .expect("every group runs")
    }

    pub fn first_item(&self) -> u32 {
        self.running().first()
    }

    pub fn global_id(&self, item: u32) -> [u64; 3] {
        self.launch().range.global_id(self.group().index(), item)
    }

    /// The work-item that ran last.
    pub fn current_item(&self) -> u32 {
        self.running().current
    }

    /// How many ticks a work-item has taken.
    pub fn ticks_of(&self, item: u32) -> u64 {
        self.running().progress[item as usize].ticks
    }

    pub fn status(&self, item: u32) -> Status {
        match self.ticks_of(item) {
            0 => Status::NotStarted,
            _ => self.stepper.status(self.group(), item),
        }
    }

    /// Where a work-item has halted, and then its callers. It is empty once the work-item has finished.
    pub fn stack(&self, item: u32) -> Vec<PointId> {
        let places = self.stepper.stack(self.group(), item);
        self.program.points().stack(&places)
    }

    /// Reads in the present group, or in a copy from [`Timeline::look_ahead`].
    pub fn read(&self, group: &Group, address: u64, into: &mut [u8]) -> usize {
        self.stepper.read(group, address, into)
    }

    /// One mark for each of these bytes, which is zero where that is written. Empty if all are.
    pub fn unwritten(&self, address: u64, size: u64) -> Vec<u8> {
        self.stepper.unwritten(self.group(), address, size)
    }

    /// Changes memory, whole or not at all. This discards the recorded future.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> bool {
        let address = self.launch().by_number(address);
        let mut old = vec![0; bytes.len()];
        if self.read(self.group(), address, &mut old) < bytes.len() {
            return false;
        }
        let now = self.now();
        self.events.split_off(&now.after(1));
        for (cause, _) in self.findings.split_off(&now.after(1)).into_values() {
            self.known_causes.remove(&cause);
        }
        (self.history_end, self.checked_until, self.is_repeat) = (now, now, false);
        self.printer
            .discard_after(self.print_count + self.running().print_count);
        let edit = UserEvent::Edit {
            address,
            old,
            new: bytes.into(),
        };
        self.events.entry(now).or_default().push(edit);
        self.apply_events();
        true
    }

    fn running(&self) -> &RunningGroup {
        self.running
            .as_ref()
            .expect("a halted launch is inside a group")
    }

    /// Does again what the user did at this time. Doing so twice changes nothing.
    fn apply_events(&mut self) {
        let (Some(events), Some(running)) = (self.events.get(&self.now()), &mut self.running)
        else {
            return;
        };
        for event in events {
            match event {
                UserEvent::Focus(focus) => running.focus = *focus,
                UserEvent::Edit { address, old, new } => {
                    if self
                        .global_allocations
                        .contains(&address::split(*address).0)
                    {
                        self.within_group.log().note(
                            *address,
                            Old {
                                bytes: old,
                                shadow: &[],
                            },
                        );
                    }
                    self.stepper.write(&mut running.group, *address, new);
                }
            }
        }
    }
}
