//! A launch that runs one work-item at a time, and stops wherever it is told to.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

pub use clstep_findings::FaultKey;
use clstep_findings::Log;
use clstep_ir::address::{self, Allocation, PRIVATE_ITEM_SHIFT};
use clstep_ir::machine::EventId;
use clstep_ir::{Op, Space, Span};
use clstep_jit::Action;
use clstep_os::{IeeeMode, Pages};
pub use clstep_passes::Place;
use clstep_passes::{Event, Flavour};
use rustc_hash::FxHashMap;

use crate::print::{Printed, Records};
use crate::reached::Saved;
use crate::schedule::{self, Order};
use crate::setup::Setup;
use crate::worker::{Freed, GroupState, Memory, Sink, Turn, Worker};
use crate::{
    Buffer, Control, End, Finding, Findings, Launch, LaunchError, Program, Schedule, Settings,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    NotStarted,
    /// At an `Op::Statement`, which has not run yet.
    AtStatement,
    /// Just after the instruction at which the observer asked for a pause.
    Paused,
    /// At a barrier, a collective function, a wait for copies or a yield, until [`Stepper::release`].
    Waiting,
    /// Still at that place, but free to go on.
    Released,
    Finished,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// As [`Launch::by_number`] gives it.
    pub address: u64,
    pub size: u64,
    /// An atomic update is reported twice, as a read and as a write.
    pub is_write: bool,
    pub group: u64,
    pub item: u32,
    pub span: Span,
}

/// Is told what a work-item does. Returning `true` pauses it after the instruction.
pub trait Observer {
    /// Before an access to an observed allocation, with the bytes that are there now.
    fn access(&mut self, _access: Access, _old: Old) -> bool {
        false
    }

    fn finding(&mut self, _key: FaultKey, _describe: &dyn Fn() -> Finding) -> bool {
        false
    }

    /// The text of a print, and what else it gives.
    fn print(&mut self, _text: &[u8], _records: &Records) {}
}

/// Memory as it is before an access.
#[derive(Clone, Copy, Debug)]
pub struct Old<'a> {
    pub bytes: &'a [u8],
    /// Empty, or one mark for each byte, which only [`Stepper::undo`] understands.
    pub shadow: &'a [u8],
}

/// All of a work-group's state but global memory. Work-items are named by linear local id.
#[derive(Clone, Debug)]
pub struct Group {
    state: GroupState,
    statuses: Vec<Status>,
}

impl Group {
    pub fn index(&self) -> u64 {
        self.state.index
    }

    pub fn item_count(&self) -> u32 {
        self.state.item_count()
    }

    /// Whether it has ended because it could never go on. The launch ends with it.
    pub fn is_deadlocked(&self) -> bool {
        self.state.is_deadlocked
    }

    /// The memory that a clone takes.
    pub fn byte_size(&self) -> usize {
        self.state.byte_size() + self.statuses.len()
    }
}

/// The state of a launch between two groups.
pub struct Snapshot {
    /// Each buffer that the kernel may write, and then its shadow if it has one.
    memory: Vec<Pages>,
    shared: Vec<Saved>,
    log: Log,
    counts: crate::Counts,
}

impl Snapshot {
    pub fn byte_size(&self) -> usize {
        let shared = self.shared.iter().map(Saved::byte_size);
        self.memory.iter().map(Pages::size).chain(shared).sum()
    }
}

pub struct Stepper {
    setup: Setup,
    stepped: Worker,
    /// Runs whole groups. Each is compiled on first use.
    optimised: FxHashMap<Variant, Optimised>,
    /// What has been taken from the workers.
    counts: crate::Counts,
    /// The program with breakpoints compiled in, which whole groups run if there is one.
    trapped: Option<Arc<Program>>,
    /// An unused group, for accesses to global memory through methods that take a group.
    idle: GroupState,
    statements: FxHashMap<Place, EventId>,
    written: Vec<(Arc<Buffer>, Option<Arc<Pages>>)>,
    log: Log,
    counts_findings: bool,
    checks_races: bool,
    /// See [`Stepper::narrow`].
    narrowed: FxHashMap<Allocation, Range<u64>>,
    /// Whether any memory that groups share is observed, if that is known.
    is_observed: Option<bool>,
    printed: Printed,
}

/// Code with no stop points, and the state for running groups in it.
struct Optimised {
    worker: Worker,
    group: GroupState,
    order: Order,
    /// Whether it has yet to be told what is observed.
    is_outdated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    /// Whether it reports accesses to the observer.
    is_observed: bool,
    checks_races: bool,
}

impl Optimised {
    fn new(
        setup: &Setup,
        program: Arc<Program>,
        flavour: Flavour,
        checks_races: bool,
    ) -> Result<Optimised, LaunchError> {
        let mut options = setup.options(flavour);
        options.checks.races &= checks_races;
        let compiled = program.compile(setup.launch.kernel, options)?;
        let worker = Worker::new(setup, program, compiled)?;
        Ok(Optimised {
            group: GroupState::new(setup, &worker)?,
            worker,
            order: Order::default(),
            is_outdated: true,
        })
    }
}

/// Whether a program has a breakpoint's condition that reads shared memory.
fn has_silent_loads(program: &Program) -> bool {
    let mut insts = program
        .module()
        .functions
        .values()
        .flat_map(|it| it.insts());
    insts.any(|inst| matches!(inst.op, Op::Load(access) if access.is_silent))
}

/// The stop flag of stepped work-items. It is never set, since their budget stops them.
static NEVER_STOPPED: AtomicU32 = AtomicU32::new(0);

impl Stepper {
    /// Work-items are stepped in `stepped`, which is the launch's program or a
    /// [`Program::with_module`] of it; places refer to its module. The variables are the launch's.
    pub fn new(
        launch: &Launch,
        stepped: &Arc<Program>,
        settings: &Settings,
    ) -> Result<Stepper, LaunchError> {
        let mut setup = Setup::new(launch, settings)?;
        let stepped = stepped.with_storage_of(&launch.program);
        let compiled = setup.compile_first(&stepped, Flavour::Debug)?;
        setup.watch_all(&compiled);
        let tables = &compiled.unit.tables;
        let statements = tables
            .events
            .iter()
            .filter(|(_, event)| matches!(event, Event::Statement));
        let statements = statements
            .filter_map(|(id, _)| Some((tables.places[id]?, id)))
            .collect();
        setup.assume_written(&compiled);
        let written = setup.written_buffers(&compiled);
        let stepped = Worker::new(&setup, stepped, compiled)?;
        Ok(Stepper {
            idle: GroupState::new(&setup, &stepped)?,
            setup,
            stepped,
            optimised: FxHashMap::default(),
            counts: Default::default(),
            trapped: None,
            statements,
            written,
            log: Log::default(),
            counts_findings: true,
            checks_races: true,
            narrowed: FxHashMap::default(),
            is_observed: None,
            printed: Printed::default(),
        })
    }

    pub fn launch(&self) -> &Launch {
        &self.setup.launch
    }

    /// The index of the group that the schedule runs as the `ordinal`th.
    pub fn nth_group(&self, ordinal: u64) -> u64 {
        let count = self.launch().range.group_count();
        schedule::nth_group(self.group_schedule(), ordinal, count)
    }

    /// A group may wait for an earlier one, so such groups keep their order.
    fn group_schedule(&self) -> Schedule {
        match self.stepped.compiled.unit.may_deadlock {
            true => Schedule::Forward,
            false => self.setup.settings.schedule,
        }
    }

    /// The order in which the schedule runs a group's work-items.
    pub fn item_order(&self, group: &Group) -> Vec<u32> {
        let schedule = self.setup.settings.schedule;
        schedule::item_order(schedule, group.index(), group.item_count())
    }

    /// In lockstep, the work-items of a warp that take the next statement together. There are none
    /// if the warp must wait for [`Stepper::release`].
    pub fn next_wave(&self, group: &mut Group, warp: &[u32]) -> Vec<u32> {
        let Group { state, statuses } = group;
        let is_ready =
            |item| !matches!(statuses[item as usize], Status::Waiting | Status::Finished);
        self.stepped.next_wave(state, warp, is_ready)
    }

    /// Starts the group that the schedule runs as the `ordinal`th.
    pub fn start_group(&mut self, ordinal: u64) -> Result<Group, LaunchError> {
        let mut state = GroupState::new(&self.setup, &self.stepped)?;
        state.start(&self.setup, &self.stepped, ordinal, self.nth_group(ordinal));
        Ok(Group {
            statuses: vec![Status::NotStarted; state.item_count() as usize],
            state,
        })
    }

    pub fn status(&self, group: &Group, item: u32) -> Status {
        group.statuses[item as usize]
    }

    /// Innermost first; the others are at an `Op::Call`. Empty before the start and after the end.
    pub fn stack(&self, group: &Group, item: u32) -> Vec<Place> {
        let places = self
            .stepped
            .suspended_at(group.state.frame(item))
            .filter_map(|site| match site.action {
                Action::Suspend(event) | Action::Invoke(_, event) => {
                    self.stepped.compiled.unit.tables.places[event]
                }
                _ => None,
            });
        let mut stack: Vec<Place> = places.collect();
        stack.reverse();
        stack
    }

    /// What a work-item has brought to the collective function that it waits at or, once it is
    /// released, what it takes away.
    pub fn exchanged(&self, group: &Group, item: u32) -> u64 {
        group.state.header(item).exchange[1]
    }

    /// Sets or clears the stop at an `Op::Statement`, and says whether this kernel can reach it.
    pub fn arm(&mut self, statement: Place, is_armed: bool) -> bool {
        let event = self.statements.get(&statement);
        event
            .inspect(|event| self.stepped.armed[event.as_u32() as usize] = is_armed.into())
            .is_some()
    }

    /// Chooses which accesses to an allocation are reported to the observer. Those run slower.
    pub fn observe(&mut self, allocation: Allocation, reads: bool, writes: bool) {
        if let Allocation::Shared(index) = allocation {
            self.stepped.add_shared(&self.setup, index + 1);
            if self.stepped.objects.shared.count <= index {
                return;
            }
        }
        self.note_observation();
        let region = self
            .stepped
            .compiled
            .code
            .layout
            .region(allocation.number().into());
        self.stepped.objects.observe(region, reads, writes);
    }

    /// Likewise for every shared allocation, also those that the launch has yet to come to.
    pub fn observe_shared(&mut self, reads: bool, writes: bool) {
        self.stepped.objects.shared.is_observed = [reads, writes];
        self.note_observation();
        for index in 0..self.stepped.objects.shared.count {
            self.observe(Allocation::Shared(index), reads, writes);
        }
    }

    fn note_observation(&mut self) {
        self.is_observed = None;
        self.optimised
            .values_mut()
            .for_each(|it| it.is_outdated = true);
    }

    /// Lets whole groups keep quiet about the other bytes of the allocations that these addresses lie
    /// in, and so run at nearly full speed.
    pub fn narrow(&mut self, addresses: impl IntoIterator<Item = Range<u64>>) {
        self.narrowed.clear();
        self.note_observation();
        for Range { start, end } in addresses {
            let (allocation, offset) = address::split(start);
            let last = offset.saturating_add_unsigned(end - start);
            let [start, end] = [offset, last].map(|offset| offset.max(0) as u64);
            let bytes = self.narrowed.entry(allocation).or_insert(start..end);
            *bytes = bytes.start.min(start)..bytes.end.max(end);
        }
    }

    /// Whether the kernel has an instruction that may write to an allocation.
    pub fn may_write(&self, allocation: Allocation) -> bool {
        self.stepped.compiled.summary.may_write(allocation)
    }

    /// Runs a work-item until it has arrived at `budget` statements (1 at least) or at an armed
    /// one, is paused, waits or finishes. Returns its status and how many it arrived at.
    pub fn resume(
        &mut self,
        group: &mut Group,
        item: u32,
        budget: u64,
        observer: &mut dyn Observer,
    ) -> Result<(Status, u64), LaunchError> {
        let status = &mut group.statuses[item as usize];
        if matches!(status, Status::Waiting | Status::Finished) {
            return Ok((*status, 0));
        }
        let (batch, budget, _mode) = (group.state.batch(item), budget.max(1), IeeeMode::enter());
        let mut turn = self.turn(&mut group.state, observer);
        turn.budget = budget;
        turn.run(&[batch]);
        let arrivals = budget - turn.budget;
        self.setup.failure.take().map_or(Ok(()), Err)?;
        if let Schedule::Lockstep(_) = self.setup.settings.schedule {
            self.stepped.note_step(&mut group.state, item);
        }
        let suspension = self
            .stepped
            .suspension(group.state.frame(item))
            .filter(|_| self.stepped.compiled.code.suspends);
        *status =
            match suspension.map(|(_, event)| &self.stepped.compiled.unit.tables.events[event]) {
                None => Status::Finished,
                Some(Event::Statement) => Status::AtStatement,
                Some(Event::Pause) => Status::Paused,
                Some(_) => Status::Waiting,
            };
        Ok((*status, arrivals))
    }

    /// When every work-item waits or has finished: frees those that may go on and returns `true`,
    /// or ends the group and returns `false`.
    pub fn release(&mut self, group: &mut Group, observer: &mut dyn Observer) -> bool {
        let freed = match self.turn(&mut group.state, observer).release() {
            Freed::All => (0..group.item_count()).collect(),
            Freed::Some(items) => items,
            Freed::None => return false,
        };
        for item in freed {
            let status = &mut group.statuses[item as usize];
            if *status == Status::Waiting {
                *status = Status::Released;
            }
        }
        true
    }

    fn turn<'a>(
        &'a mut self,
        group: &'a mut GroupState,
        observer: &'a mut dyn Observer,
    ) -> Turn<'a, 'a> {
        let (log, sink) = (
            self.counts_findings.then_some(&mut self.log),
            Sink::Observer(observer, &mut self.printed),
        );
        Turn::new(
            &self.setup,
            &mut self.stepped,
            group,
            log,
            sink,
            &NEVER_STOPPED,
        )
    }

    /// Makes whole groups run a [`Program::with_module`] in which an `Op::Unsupported` is a trap:
    /// it ends the run as interrupted.
    pub fn set_traps(&mut self, program: Option<&Arc<Program>>) {
        if self.trapped.as_ref().map(Arc::as_ptr) != program.map(Arc::as_ptr) {
            self.trapped = program.cloned();
            for (_, mut old) in self.optimised.drain() {
                self.counts.merge(old.worker.take_counts());
            }
        }
    }

    /// Runs whole groups on this thread, in optimised code with no stop points, in the order in
    /// which a stepped group's work-items would run. The observer is told of prints, findings and
    /// observed accesses to global and local memory; asking for a pause ends the run after that
    /// group. Returns how it ended and the first group that was not completed. Groups are given by
    /// their places in the schedule, and lockstep is not kept.
    pub fn run_groups(
        &mut self,
        groups: Range<u64>,
        observer: &mut dyn Observer,
        control: &Control,
    ) -> Result<(End, u64), LaunchError> {
        let group_schedule = self.group_schedule();
        let objects = self.stepped.objects.objects.iter();
        let shared = objects.filter(|object| object.space != Some(Space::Private));
        let further = self.stepped.objects.shared.is_observed;
        let is_observed = *self.is_observed.get_or_insert_with(|| {
            further != [false; 2] || shared.clone().any(|it| it.is_observed != [false; 2])
        });
        let checks_races = self.checks_races;
        let variant = Variant {
            is_observed,
            checks_races,
        };
        let setup = &mut self.setup;
        let Optimised {
            worker,
            group,
            order,
            is_outdated,
        } = match self.optimised.entry(variant) {
            Entry::Occupied(optimised) => optimised.into_mut(),
            Entry::Vacant(empty) => {
                let program = self.trapped.as_ref().unwrap_or(&setup.launch.program);
                let summary = &self.stepped.compiled.summary;
                let shows_order = summary.has_atomics() || summary.prints;
                let flavour = match setup.best_flavour() {
                    _ if is_observed => Flavour::Observed,
                    // Lanes would take atomics and prints in another order than stepped work-items,
                    // and a condition would not see what the work-items before it have stored.
                    Flavour::Wide if !shows_order && !has_silent_loads(program) => Flavour::Wide,
                    _ => Flavour::Scalar,
                };
                let program = program.with_storage_of(&setup.launch.program);
                empty.insert(Optimised::new(setup, program, flavour, checks_races)?)
            }
        };
        if *is_outdated {
            worker.add_shared(setup, self.stepped.objects.shared.count);
            worker.objects.shared.is_observed = further;
            for index in self.stepped.objects.shared.count..worker.objects.shared.count {
                let region = worker
                    .compiled
                    .code
                    .layout
                    .region(Allocation::Shared(index).number().into());
                worker.objects.observe(region, further[0], further[1]);
            }
        }
        for object in shared.take(if std::mem::take(is_outdated) {
            usize::MAX
        } else {
            0
        }) {
            let layout = &worker.compiled.code.layout;
            let region = layout.region(object.allocation.number().into());
            let [reads, writes] = object.is_observed;
            worker.objects.observe(region, reads, writes);
            let bytes = self.narrowed.get(&object.allocation).cloned();
            worker.objects.narrow(region, bytes.unwrap_or_default());
        }
        let _mode = IeeeMode::enter();
        let count = setup.launch.range.group_count();
        let schedule = match setup.settings.schedule {
            Schedule::Lockstep(_) => Schedule::Forward,
            schedule => schedule,
        };
        for index in groups.clone() {
            group.start(
                setup,
                worker,
                index,
                schedule::nth_group(group_schedule, index, count),
            );
            let (log, sink) = (
                self.counts_findings.then_some(&mut self.log),
                Sink::Observer(observer, &mut self.printed),
            );
            let mut turn = Turn::new(setup, worker, group, log, sink, &control.stop);
            let is_complete =
                control.stop.load(Ordering::Relaxed) == 0 && order.run_group(&mut turn, schedule);
            let is_paused = turn.is_pause_wanted;
            match setup.failure.take() {
                Some(LaunchError::Unsupported(_)) if self.trapped.is_some() => {
                    return Ok((End::Interrupted, index));
                }
                failure => failure.map_or(Ok(()), Err)?,
            }
            match (is_complete, is_paused) {
                _ if group.is_deadlocked => return Ok((End::Deadlocked, index + 1)),
                (false, _) => return Ok((End::Interrupted, index)),
                (true, true) => return Ok((End::Finished, index + 1)),
                (true, false) => {}
            }
        }
        Ok((End::Finished, groups.end))
    }

    /// As [`Launch::by_number`], but quicker.
    fn by_number(&self, address: u64) -> u64 {
        if let Some(shared) = self.launch().shared.by_number(address) {
            return shared;
        }
        let (tag, offset) = address::tag_and_offset(address);
        let number = self.stepped.objects.tag_index.number(tag).unwrap_or(tag);
        address::base_of(number).wrapping_add_signed(offset)
    }

    /// Reads at a kernel's address, up to the end of its allocation. Returns how many bytes.
    pub fn read(&self, group: &Group, address: u64, into: &mut [u8]) -> usize {
        let Some(rest) = self.rest(&group.state, address) else {
            return 0;
        };
        let count = into.len().min(rest.size());
        rest.part(0, count as u64).read(&mut into[..count]);
        count
    }

    /// One mark for each of these bytes, which is zero where that is written. Empty if all are.
    pub fn unwritten(&self, group: &Group, address: u64, size: u64) -> Vec<u8> {
        let rest = self.rest(&group.state, address);
        let rest = rest.filter(|rest| rest.size() as u64 >= size);
        rest.map_or(Vec::new(), |rest| rest.part(0, size).raw_marks())
    }

    /// Writes at a kernel's address, whole or not at all. The bytes then count as initialised.
    pub fn write(&mut self, group: &mut Group, address: u64, bytes: &[u8]) -> bool {
        let rest = self
            .rest(&group.state, address)
            .filter(|rest| rest.size() >= bytes.len());
        rest.inspect(|rest| rest.part(0, bytes.len() as u64).write(bytes))
            .is_some()
    }

    /// Puts back what an [`Observer::access`] was shown before a write to global memory.
    pub fn undo(&mut self, address: u64, old: Old) {
        if let Some(rest) = self.rest(&self.idle, address) {
            let memory = rest.part(0, old.bytes.len() as u64);
            memory.write(old.bytes);
            memory.set_marks(old.shadow);
        }
    }

    /// The memory from an address to the end of its allocation.
    fn rest<'a>(&'a self, group: &'a GroupState, address: u64) -> Option<Memory<'a>> {
        let (allocation, offset) = address::split(self.by_number(address));
        if let Allocation::Shared(index) = allocation {
            // The setup keeps it alive.
            return Memory::of_shared(&self.setup.reached(index)?, offset.try_into().ok()?);
        }
        let object = &self.stepped.objects.objects[self
            .stepped
            .compiled
            .code
            .layout
            .region(allocation.number().into())];
        let item = if object.space == Some(Space::Private) {
            offset >> PRIVATE_ITEM_SHIFT
        } else {
            0
        };
        let item = u32::try_from(item)
            .ok()
            .filter(|&item| item < group.item_count())?;
        let pointer = self.stepped.pointer_of(item, allocation.number(), offset);
        self.stepped.memory(
            group,
            item,
            pointer,
            object.size.checked_sub(pointer.offset as u64)?,
        )
    }

    pub fn snapshot(&mut self) -> Result<Snapshot, LaunchError> {
        let mut memory = Vec::new();
        for (buffer, shadow) in &self.written {
            let mut copy = Pages::zeroed(buffer.size())?;
            buffer.read(0, copy.bytes_mut());
            memory.push(copy);
            memory.extend(shadow.as_deref().cloned());
        }
        Ok(Snapshot {
            memory,
            shared: self.setup.save_shared()?,
            log: self.log.clone(),
            counts: self.counts().clone(),
        })
    }

    /// Panics unless the snapshot is one of this stepper.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        let targets = self.written.iter().flat_map(|(buffer, shadow)| {
            let shadow = shadow.as_ref().map(|shadow| shadow.start().as_ptr());
            let starts = std::iter::once(buffer.as_ptr()).chain(shadow);
            starts.map(|start| (start, buffer.size() as usize))
        });
        for ((target, size), saved) in targets.zip(&snapshot.memory) {
            // SAFETY: a buffer and its shadow have this size, and slicing checks the copy's.
            unsafe { target.copy_from(saved.bytes()[..size].as_ptr(), size) }
        }
        self.setup.restore_shared(&snapshot.shared);
        self.log = snapshot.log.clone();
        *self.counts() = snapshot.counts.clone();
    }

    /// Findings are counted only while this is on, as it is at first. Turn it off for a replay.
    pub fn count_findings(&mut self, is_on: bool) {
        self.counts_findings = is_on;
    }

    /// Whole groups are checked for races only while this is on, as it is at first. Turn it off for
    /// groups that have run before: their races are kept.
    pub fn check_races(&mut self, is_on: bool) {
        self.checks_races = is_on;
    }

    pub(crate) fn describer(&self, named: Allocation) -> clstep_findings::Describer<'_> {
        self.setup.describer(self.stepped.module(), [named])
    }

    /// The findings so far.
    pub fn findings(&self) -> Findings {
        self.setup.findings(self.stepped.module(), self.log.clone())
    }

    /// What has been counted outside replays.
    pub fn counts(&mut self) -> &mut crate::Counts {
        let optimised = self.optimised.values_mut().map(|it| &mut it.worker);
        for worker in optimised.chain([&mut self.stepped]) {
            self.counts.merge(worker.take_counts());
        }
        &mut self.counts
    }
}
