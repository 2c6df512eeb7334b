//! Runs compiled code on one thread, and answers its calls.

mod access;
mod collective;
mod combine;
mod copies;
mod counters;
mod exchange;
mod group;
mod hook;
mod idle_lanes;
mod image_lanes;
mod images;
mod inbox;
mod lockstep;
mod memory;
mod objects;
mod races;
mod repeats;
mod restrict;
mod shared;
mod spins;
mod sub_groups;
mod unwritten;
mod waits;
mod warps;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use clstep_findings::Kind;
use clstep_findings::{Circumstances, Fault, FaultKey, Log, Trace};
use clstep_ir::machine::EventId;
use clstep_ir::{FuncId, Inlined, Module, Span};
use clstep_jit::{Action, Batch, Context, SPARE_SHADOW, Site};
use clstep_os::Pages;
use smallvec::SmallVec;

pub(crate) use group::GroupState;
pub(crate) use memory::Memory;
pub(crate) use objects::Objects;
pub(crate) use waits::Freed;

use crate::engine::{GIVEN_UP, MAX_BAD_ACCESSES};
use crate::print::{Pending, Printed};
use crate::program::Compiled;
use crate::setup::Setup;
use crate::stepping::Observer;
use crate::{LaunchError, Program};

/// What one thread needs in order to run one compiled form of a kernel.
pub(crate) struct Worker {
    pub program: Arc<Program>,
    pub compiled: Arc<Compiled>,
    pub objects: Objects,
    /// One byte for each event.
    pub armed: Vec<u8>,
    /// Two for each site, if anything is counted.
    counters: Vec<u64>,
    warps: warps::Warps,
    scratch: Pages,
    /// Reused by the hook.
    operands: Vec<u64>,
    /// Reused for the batches of a team.
    team: Vec<u32>,
    race_context: races::RaceContext,
    reader: inbox::Reader,
}

/// Where prints go.
pub(crate) enum Sink<'a, 'b> {
    Stream(&'a mut Pending<'b>),
    Observer(&'a mut dyn Observer, &'a mut Printed),
}

/// A worker at work on a group.
pub(crate) struct Turn<'a, 'b> {
    pub setup: &'a Setup,
    pub worker: &'a mut Worker,
    pub group: &'a mut GroupState,
    /// `None` during a replay.
    pub log: Option<&'a mut Log>,
    pub sink: Sink<'a, 'b>,
    pub stop: &'a AtomicU32,
    /// How many statements a stepped work-item may still arrive at.
    pub budget: u64,
    /// Whether the observer has asked for a pause.
    pub is_pause_wanted: bool,
    /// Of the call of the hook that is being answered.
    repeats: repeats::Repeats,
}

impl Worker {
    pub fn new(
        setup: &Setup,
        program: Arc<Program>,
        compiled: Arc<Compiled>,
    ) -> Result<Worker, LaunchError> {
        let scratch = Pages::zeroed((SPARE_SHADOW + compiled.code.scratch_size()) as u64)?;
        let mut worker = Worker {
            objects: Objects::new(setup, &program, &compiled, scratch.start().as_ptr())?,
            armed: vec![0; compiled.unit.tables.events.len()],
            counters: match setup.settings.counting == Default::default() {
                true => Vec::new(),
                false => vec![0; 2 * compiled.code.sites.len()],
            },
            warps: Default::default(),
            operands: Vec::new(),
            team: Vec::new(),
            race_context: races::RaceContext::new(setup, &compiled),
            reader: inbox::Reader::new(&compiled.code.sites),
            program,
            compiled,
            scratch,
        };
        worker.add_shared(setup, setup.launch.shared.given_count());
        Ok(worker)
    }

    pub fn module(&self) -> &Module {
        self.program.module()
    }

    /// The sites at which a suspended batch's functions are, outermost first.
    pub fn suspended_at<'a>(&'a self, frame: &'a [u8]) -> impl Iterator<Item = &'a Site> {
        let code = &self.compiled.code;
        let site_of = move |function: FuncId| {
            let layout = &code.layout.functions[&function];
            let state = frame[layout.state as usize..]
                .first_chunk()
                .map(|&bytes| u32::from_ne_bytes(bytes))?;
            Some(&code.sites[*layout.resume_points.get(state.checked_sub(1)? as usize)? as usize])
        };
        std::iter::successors(site_of(self.compiled.unit.root), move |site| {
            match site.action {
                Action::Invoke(callee, _) => site_of(callee),
                _ => None,
            }
        })
    }

    /// A quick test of whether another frame is suspended where this one is, through the same calls.
    pub fn is_suspended_like(&self, frame: &[u8]) -> impl Fn(&[u8]) -> bool + use<> {
        let state = |frame: &[u8], at: usize| frame[at..].first_chunk::<4>().copied();
        let functions = &self.compiled.code.layout.functions;
        let states: SmallVec<[_; 4]> = (self.suspended_at(frame))
            .map(|site| functions[&site.function].state as usize)
            .map(|at| (at, state(frame, at)))
            .collect();
        move |other| !states.is_empty() && states.iter().all(|&(at, own)| state(other, at) == own)
    }

    /// The wait or the stop at which a batch is, unless it has not started or has finished.
    pub fn suspension<'a>(&'a self, frame: &'a [u8]) -> Option<(&'a Site, EventId)> {
        let site = self.suspended_at(frame).last()?;
        if let Action::Suspend(event) = site.action {
            Some((site, event))
        } else {
            None
        }
    }

    /// The source's call stack, for a batch that is at `site`. It has a library's frames only if
    /// it has none of the user's.
    pub fn trace(&self, site: &Site, frame: &[u8]) -> Trace {
        let callers: Vec<&Site> = self
            .suspended_at(frame)
            .take_while(|call| call.function != site.function)
            .collect();
        let mut trace = Trace::new();
        for site in std::iter::once(site).chain(callers.into_iter().rev()) {
            let (mut span, mut chain): (Span, Inlined) = (site.span, site.inlined);
            while let Some(call) = self.compiled.unit.tables.chains[chain] {
                trace.push((call.callee, span));
                (span, chain) = (call.span, call.outer);
            }
            trace.push((site.function, span));
        }
        let is_users = |&(_, span): &(_, Span)| !self.module().sources.is_in_library(span);
        if trace.iter().any(is_users) {
            trace.retain(is_users);
        }
        trace
    }
}

impl<'a, 'b> Turn<'a, 'b> {
    pub fn new(
        setup: &'a Setup,
        worker: &'a mut Worker,
        group: &'a mut GroupState,
        log: Option<&'a mut Log>,
        sink: Sink<'a, 'b>,
        stop: &'a AtomicU32,
    ) -> Turn<'a, 'b> {
        if let Some((monitor, detector)) = group.monitor.as_mut().zip(setup.detector.as_ref())
            && matches!(sink, Sink::Observer(..))
        {
            monitor.probe_ledger(&detector.races);
        }
        Turn {
            setup,
            worker,
            group,
            log,
            sink,
            stop,
            budget: u64::MAX,
            is_pause_wanted: false,
            repeats: Default::default(),
        }
    }

    /// Runs batches of the group until each finishes or is suspended. Returns `false` if the launch
    /// was stopped.
    pub fn run(&mut self, batches: &[Batch]) -> bool {
        if self.worker.compiled.unit.may_deadlock {
            self.before_spinning(batches);
        }
        self.worker
            .objects
            .bind_local(self.group.local.start().as_ptr());
        let code = &raw const self.worker.compiled.code;
        let mut context = Context {
            hook: hook::hook,
            scratch: self
                .worker
                .scratch
                .start()
                .as_ptr()
                .wrapping_add(SPARE_SHADOW),
            inbox: self.worker.reader.inbox(),
            counters: self.worker.counters(self.log.is_none()),
            stop: self.stop,
            arguments: self.setup.arguments.start().as_ptr(),
            regions: self.worker.objects.regions.as_ptr(),
            region_of_number: self.worker.compiled.code.layout.region_of_number.as_ptr(),
            tag_slots: self.worker.objects.tag_index.as_ptr(),
            tag_mask: self.worker.objects.tag_index.mask(),
            shared_count: self.worker.objects.shared.count.into(),
            cached: self.worker.objects.shared.cache.as_ptr(),
            cache_mask: self.worker.objects.shared.cache.mask(),
            has_tagged_shared: self.setup.launch.shared.has_tagged().into(),
            located: 0,
            batch: std::ptr::null(),
            budget: self.budget,
            armed: self.worker.armed.as_ptr(),
            pause: 0,
            queries: self.group.queries,
            owner: std::ptr::from_mut(self).cast(),
        };
        // SAFETY: the regions describe this launch's buffers and this group's local memory, and the
        // batches its frames. The hook is the only user of `self` meanwhile, and moves none of that.
        let is_complete = unsafe { (*code).run(&raw mut context, batches) };
        self.budget = context.budget;
        self.empty_inbox();
        is_complete
    }

    fn global_id(&self, item: u32) -> [u64; 3] {
        self.group.global_id(self.setup, item)
    }

    /// Counts a fault of a work-item that is at `site`.
    fn report(&mut self, site: &Site, item: u32, fault: Fault) {
        let (kernel, types) = (self.setup.launch.kernel(), &self.setup.module().types);
        if fault
            .overrun()
            .is_some_and(|it| kernel.is_robust(types, it))
            && !self.setup.settings.checks.has_robust_access()
        {
            return;
        }
        let trace = |worker: &Worker, group: &GroupState| worker.trace(site, group.frame_of(item));
        // Most faults are in the kernel's own body, and repeat often: these need no trace.
        let is_called =
            site.function != self.worker.compiled.unit.root || site.inlined != Inlined::default();
        let calls = is_called.then(|| trace(self.worker, self.group));
        let span = calls.as_ref().map_or(site.span, |calls| calls[0].1);
        self.report_in(Circumstances::of(&calls), span, item, fault, trace);
    }

    fn report_at(
        &mut self,
        span: Span,
        item: u32,
        fault: Fault,
        trace: impl Fn(&Worker, &GroupState) -> Trace,
    ) {
        let circumstances = Circumstances::of([&trace(self.worker, self.group)]);
        self.report_in(circumstances, span, item, fault, trace);
    }

    fn report_in(
        &mut self,
        mut circumstances: Circumstances,
        span: Span,
        item: u32,
        fault: Fault,
        trace: impl Fn(&Worker, &GroupState) -> Trace,
    ) {
        let key = fault.key(span);
        let (precursors, mut count) = (&mut self.group.precursors, 1);
        precursors.note(item, key, &fault, &mut circumstances);
        for follower in self.repeats.after(item) {
            precursors.copy(item, follower);
            count += 1;
        }
        let id = self.global_id(item);
        self.report_for(key, circumstances, (id, count), fault, trace);
    }

    fn report_for(
        &mut self,
        key: FaultKey,
        circumstances: Circumstances,
        (id, count): ([u64; 3], u64),
        fault: Fault,
        trace: impl Fn(&Worker, &GroupState) -> Trace,
    ) {
        if matches!(self.sink, Sink::Stream(_))
            && matches!(key.kind, Kind::OutOfBounds | Kind::InvalidAccess)
        {
            self.group.bad_accesses += count;
            if self.group.bad_accesses >= MAX_BAD_ACCESSES {
                let _ =
                    self.stop
                        .compare_exchange(0, GIVEN_UP, Ordering::Relaxed, Ordering::Relaxed);
            }
        }
        let trace = || trace(self.worker, self.group);
        if let Sink::Observer(observer, _) = &mut self.sink {
            let describer = || {
                self.setup
                    .describer(self.worker.module(), fault.allocation())
            };
            let describe = || describer().finding(&fault, &trace(), id, 1);
            self.is_pause_wanted |= observer.finding(key, &describe);
        }
        if let Some(log) = &mut self.log {
            log.record(key, circumstances, fault, (id, count), trace);
        }
    }
}
