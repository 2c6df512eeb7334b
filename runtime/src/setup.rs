//! What all workers of one launch share.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use clstep_findings::{Describer, Extent, Fault, Findings, Log};
use clstep_ir::address::Allocation;
use clstep_ir::{Module, Space};
use clstep_os::Pages;
use clstep_passes::{
    Facts, Flavour, Given, GroupShape, MAX_WIDE_ID, Options, Packing, SharedOptions,
    argument_offsets,
};
use parking_lot::Mutex;

use crate::aliases::first_aliases;
use crate::allocations::Tags;
use crate::evidence::LaunchEvidence;
use crate::footprint::Recorder;
use crate::print::Printer;
use crate::program::Compiled;
use crate::race::{RaceDetector, SpareChunks};
use crate::reached::ReachedList;
use crate::{Argument, Buffer, Kind, Launch, LaunchError, NdRange, Program, Schedule, Settings};

/// A smaller launch is over before vector code would have been compiled. The choice must not
/// depend on time, or a kernel with a race would not be reproducible.
const MIN_WIDE_LAUNCH: u64 = 512;
/// Likewise for code with unrolled loops, or with the most lanes.
pub(crate) const MIN_LARGE_LAUNCH: u64 = 1 << 16;
/// Groups with fewer work-items share their batches.
const MIN_UNPACKED_GROUP: u64 = 16;

pub(crate) struct Setup {
    pub launch: Launch,
    pub settings: Settings,
    /// The arguments that are passed by value.
    pub arguments: Pages,
    pub argument_offsets: Vec<u32>,
    /// For each parameter, the shadow of its root buffer, if that is needed.
    pub shadows: Vec<Option<Arc<Pages>>>,
    /// Looked up for the first code that uses addresses, so that other kernels use up no tags.
    tags: OnceLock<Result<Tags, LaunchError>>,
    pub reached: ReachedList,
    pub printer: Printer,
    /// The race check, if it has anything to see.
    pub detector: Option<RaceDetector>,
    pub spare: SpareChunks,
    /// Held for each atomic operation that the processor cannot do.
    pub misaligned_atomics: Mutex<()>,
    /// Set in a dry run.
    pub recorder: Option<Recorder>,
    /// Set once it is known that whole groups will run, and several may share a batch.
    packing: Option<Packing>,
    /// Why the launch cannot go on.
    pub failure: OnceLock<LaunchError>,
}

impl Setup {
    pub fn new(launch: &Launch, settings: &Settings) -> Result<Setup, LaunchError> {
        launch.validate()?;
        let (argument_offsets, size) = argument_offsets(launch.module(), launch.kernel());
        let given = launch.shared.given();
        let mut arguments = Pages::zeroed(Given::slot(size, given.len()).into())?;
        for (index, &(Given { target, .. }, address)) in given.iter().enumerate() {
            let start = target
                .and_then(|it| launch.shared.get(it))
                .map_or(0, |it| it.address);
            let words = [address, address.wrapping_sub(start)].map(u64::to_le_bytes);
            arguments.bytes_mut()[Given::slot(size, index) as usize..][..Given::SLOT as usize]
                .copy_from_slice(words.as_flattened());
        }
        for (index, (arg, &offset)) in launch.args.iter().zip(&argument_offsets).enumerate() {
            let bytes = match (arg, launch.sampler_value(index)) {
                (Argument::Value(bytes), _) => bytes,
                (_, Some(sampler)) => &sampler.to_le_bytes()[..],
                _ => continue,
            };
            arguments.bytes_mut()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        let shadow = |arg: &Argument| {
            arg.view()
                .filter(|_| settings.checks.has(Kind::Uninitialized))?
                .buffer
                .shadow()
        };
        Ok(Setup {
            shadows: launch.args.iter().map(shadow).collect(),
            tags: OnceLock::new(),
            reached: ReachedList::default(),
            printer: Printer::new(launch.module(), &launch.kernel().title(), settings),
            launch: launch.clone(),
            settings: Settings {
                sub_group_size: (launch.kernel().required_sub_group_size)
                    .unwrap_or(settings.sub_group_size)
                    .max(1),
                is_repeatable: settings.is_repeatable && launch.program.has_atomics(launch.kernel),
                ..settings.clone()
            },
            arguments,
            argument_offsets,
            detector: None,
            spare: SpareChunks::default(),
            misaligned_atomics: Mutex::default(),
            recorder: None,
            packing: None,
            failure: OnceLock::new(),
        })
    }

    pub fn module(&self) -> &Module {
        self.launch.module()
    }

    pub fn tags(&self) -> Result<&Tags, LaunchError> {
        let tags = self.tags.get_or_init(|| Tags::of(&self.launch));
        tags.as_ref().map_err(LaunchError::clone)
    }

    /// The fastest flavour that keeps to the schedule.
    pub fn best_flavour(&self) -> Flavour {
        let range = &self.launch.range;
        let has_small_ids =
            (0..3).all(|axis| range.offset[axis] + range.global[axis] <= MAX_WIDE_ID);
        let is_large = range.global.iter().product::<u64>() >= MIN_WIDE_LAUNCH;
        match self.settings.schedule {
            _ if self.recorder.is_some() => Flavour::Observed,
            Schedule::Lockstep(_) => Flavour::Lockstep,
            _ if self.settings.is_repeatable => Flavour::Scalar,
            Schedule::Forward if is_large && has_small_ids && clstep_jit::supports_lanes() => {
                Flavour::Wide
            }
            _ => Flavour::Scalar,
        }
    }

    /// Compiles the only code that will run, and sets up the race check for it.
    pub fn compile_for_launch(&mut self) -> Result<Arc<Compiled>, LaunchError> {
        let (program, flavour) = (self.launch.program.clone(), self.best_flavour());
        self.packing = self.best_packing();
        let compiled = self.compile_first(&program, flavour)?;
        self.watch_unproved(&compiled);
        Ok(compiled)
    }

    /// Which groups should share a batch, if they are too small to fill one.
    fn best_packing(&self) -> Option<Packing> {
        let (range, lanes) = (&self.launch.range, MIN_UNPACKED_GROUP);
        // A warp never holds several groups.
        let is_priced = self.settings.counting.costs;
        if range.local.iter().product::<u64>() >= lanes || !range.is_uniform() || is_priced {
            return None;
        }
        let groups = range.groups();
        let axis = (0..3).find(|&axis| groups[axis] > 1)?;
        let items = groups[axis] * range.local.iter().product::<u64>();
        // Ids are far cheaper along an axis, even if that leaves half of the lanes empty.
        Some(match 2 * items >= lanes {
            true => Packing::Along(axis),
            false => Packing::Anywhere,
        })
    }

    /// Also gives a shadow to each buffer in which the code may leave a struct's members unset.
    pub fn compile_first(
        &mut self,
        program: &Program,
        flavour: Flavour,
    ) -> Result<Arc<Compiled>, LaunchError> {
        let compiled = self.compile(program, flavour)?;
        let unsetting = compiled.unit.unsetting.iter();
        let aliases: Vec<u32> = unsetting.map(|&index| self.first_alias(index)).collect();
        if aliases.is_empty() {
            return Ok(compiled);
        }
        for (index, arg) in self.launch.args.iter().enumerate() {
            let is_shared = arg.view().is_some_and(|view| view.address.is_some());
            if !is_shared && aliases.contains(&self.first_alias(index as u32)) {
                self.shadows[index] = arg
                    .view()
                    .and_then(|view| view.buffer.shadow_for_unsetting());
            }
        }
        self.compile(program, flavour)
    }

    pub fn compile(
        &self,
        program: &Program,
        flavour: Flavour,
    ) -> Result<Arc<Compiled>, LaunchError> {
        program.compile(self.launch.kernel, self.options(flavour))
    }

    pub fn options(&self, flavour: Flavour) -> Options {
        let (range, has) = (&self.launch.range, |kind| self.settings.checks.has(kind));
        let checks = clstep_passes::Checks {
            alignment: has(Kind::Misaligned),
            lifetimes: has(Kind::InvalidAccess),
            races: has(Kind::DataRace),
            uniform_writes: self.settings.uniform_writes,
            uninitialized: has(Kind::Uninitialized),
            divergence: has(Kind::BarrierDivergence),
            division: has(Kind::DivisionByZero),
            assertions: has(Kind::Assertion),
            overflow: has(Kind::Overflow),
            conversion: has(Kind::Conversion),
            nan: has(Kind::Nan),
        };
        let aliases = match checks.races {
            true => first_aliases(&self.launch),
            false => BTreeMap::new(),
        };
        let alias = |index| match aliases.get(&Allocation::Parameter(index)) {
            Some(&Allocation::Parameter(first)) => first,
            _ => index,
        };
        let group = GroupShape {
            size: range.local.map(|size| size as u32),
            is_flat: range.global.map(|size| size == 1),
            is_uniform: range.is_uniform(),
            is_aligned: range.offset[0].is_multiple_of(clstep_jit::MAX_LANES as u64),
            is_large: range.global.iter().product::<u64>() >= MIN_LARGE_LAUNCH
                && self
                    .launch
                    .program
                    .has_loops_or_barriers(self.launch.kernel),
            sub_group_size: (self.launch).max_sub_group_size(self.settings.sub_group_size) as u32,
            packing: self.packing,
        };
        Options {
            flavour,
            checks,
            counting: self.settings.counting,
            skips_probes: !self.settings.probes.is_on && self.launch.module().has_probes(),
            keeps_only_steering: self
                .recorder
                .as_ref()
                .is_some_and(|it| it.is_feedback_apart),
            shadowed: self.shadows.iter().map(Option::is_some).collect(),
            aliases: (0..self.launch.args.len() as u32).map(alias).collect(),
            restricted_overlaps: self.restricted_overlaps(),
            shared: self
                .launch
                .shared
                .is_reachable()
                .then(|| self.shared_options(&aliases)),
            group: (flavour == Flavour::Wide).then_some(group),
        }
    }

    fn shared_options(&self, aliases: &BTreeMap<Allocation, Allocation>) -> SharedOptions {
        let shared = &self.launch.shared;
        let given = 0..shared.given_count();
        let has_shadow = |index| self.reached(index).is_some_and(|it| it.shadow.is_some());
        let shadowed: Vec<bool> = given.clone().map(has_shadow).collect();
        let is_checked = self.settings.checks.has(Kind::Uninitialized);
        SharedOptions {
            given: shared.given().iter().map(|&(given, _)| given).collect(),
            aliases: (given.map(Allocation::Shared))
                .map(|own| aliases.get(&own).copied().unwrap_or(own))
                .collect(),
            may_be_unwritten: is_checked && (shadowed.contains(&true) || shared.may_be_unwritten()),
            shadowed,
        }
    }

    /// Sets up the race check for the only code that will run, without what this launch proves needless.
    pub fn watch_unproved(&mut self, compiled: &Compiled) {
        let range = &self.launch.range;
        let claims = compiled.unit.claims.proved(&Facts {
            global: range.global,
            local: range.local,
            offset: range.offset,
            is_local_open: self.launch.is_local_open(),
            arguments: self.arguments.bytes(),
            read: &|allocation, offset, size| self.launch.peek(allocation, offset, size),
        });
        let mut proved = 0;
        for claim in claims {
            self.arguments.bytes_mut()[claim.flag as usize] = 1;
            proved += 1;
        }
        if proved < compiled.unit.watched.len() {
            let detector = RaceDetector::new(
                &self.launch,
                &self.settings,
                compiled,
                Some(self.spare.clone()),
            );
            self.detector = Some(detector);
        }
    }

    /// Sets up a debugger's race check, for code that has no less to watch than any other that will run.
    pub fn watch_all(&mut self, compiled: &Compiled) {
        let detector = || RaceDetector::new(&self.launch, &self.settings, compiled, None);
        self.detector = (!compiled.unit.watched.is_empty()).then(detector);
    }

    fn restricted_overlaps(&self) -> Vec<[u32; 2]> {
        let params = &self.launch.kernel().params;
        let bytes = |index: usize| match &self.launch.args[index] {
            Argument::Buffer(view) => {
                let start = view.buffer.as_ptr().addr() as u64 + view.offset;
                start..start + view.size
            }
            _ => 0..0,
        };
        let is_checked = self.settings.checks.has(Kind::InvalidAccess);
        let mut pairs = Vec::new();
        for own in (0..params.len()).filter(|&index| is_checked && params[index].is_restrict) {
            for other in (0..params.len()).filter(|&other| other != own) {
                let [a, b] = [own, other].map(bytes);
                if a.start.max(b.start) < a.end.min(b.end) {
                    pairs.push([own as u32, other as u32]);
                }
            }
        }
        pairs
    }

    /// The first parameter that has the same root buffer as this one, which may be itself.
    fn first_alias(&self, index: u32) -> u32 {
        let buffer = |arg: &Argument| arg.view().map(|view| Arc::as_ptr(&view.buffer));
        let own = buffer(&self.launch.args[index as usize]);
        let first = self
            .launch
            .args
            .iter()
            .position(|arg| own.is_some() && buffer(arg) == own);
        first.map_or(index, |first| first as u32)
    }

    /// The buffers that a kernel may write, each once.
    pub fn written_buffers(&self, compiled: &Compiled) -> Vec<(Arc<Buffer>, Option<Arc<Pages>>)> {
        let mut buffers: Vec<(Arc<Buffer>, _)> = Vec::new();
        for &allocation in compiled
            .code
            .layout
            .allocations
            .iter()
            .filter(|&&each| compiled.summary.may_write(each))
        {
            let found = match allocation {
                Allocation::Parameter(index) => {
                    let view = self.launch.args[index as usize].view();
                    view.map(|view| (view.buffer.clone(), self.shadows[index as usize].clone()))
                }
                Allocation::Variable(id)
                    if self
                        .module()
                        .variables
                        .get(id)
                        .is_some_and(|found| found.space == Space::Global) =>
                {
                    self.launch
                        .program
                        .storage(id)
                        .map(|buffer| (buffer.clone(), None))
                }
                _ => None,
            };
            buffers.extend(
                found.filter(|(new, _)| !buffers.iter().any(|(known, _)| Arc::ptr_eq(known, new))),
            );
        }
        buffers
    }

    /// Without shadows nobody knows which bytes a launch wrote, so none may be blamed later.
    pub fn assume_written(&self, compiled: &Compiled) {
        if self.settings.checks.has(Kind::Uninitialized) || self.recorder.is_some() {
            return;
        }
        for (index, arg) in self.launch.args.iter().enumerate() {
            if let Some(view) = arg.view().filter(|_| {
                compiled
                    .summary
                    .may_write(Allocation::Parameter(index as u32))
            }) {
                view.buffer
                    .mark_written(view.offset..view.offset + view.size);
            }
        }
    }

    /// `module` is that of the code which filled the log.
    pub fn findings(&self, module: &Module, mut log: Log) -> Findings {
        if let Some(detector) = &self.detector {
            detector.report(&self.launch, &mut log);
        }
        if log.is_empty() {
            return Findings::default();
        }
        let describer = self.describer(module, log.faults().filter_map(Fault::allocation));
        Findings::new(log, &describer, &LaunchEvidence(self))
    }

    /// One that knows these allocations, if they are shared.
    pub fn describer<'a>(
        &self,
        module: &'a Module,
        named: impl IntoIterator<Item = Allocation>,
    ) -> Describer<'a> {
        let shared = named.into_iter().filter_map(|allocation| match allocation {
            Allocation::Shared(index) => Some((index, self.launch.shared_extent(index)?)),
            _ => None,
        });
        let extent = |arg: &Argument| Extent {
            size: match arg {
                Argument::Value(bytes) => bytes.len() as u64,
                Argument::Local(size) => *size,
                arg => arg.view().map_or(0, |view| view.size),
            },
            image: match arg {
                Argument::Image(_, image) => Some(*image),
                _ => None,
            },
        };
        let NdRange {
            global,
            local,
            offset,
            ..
        } = self.launch.range;
        let last_group = |axis: usize| {
            (global[axis] > local[axis]).then(|| offset[axis] + global[axis] - local[axis])
        };
        Describer {
            module,
            kernel: self.launch.kernel,
            arguments: self.launch.args.iter().map(extent).collect(),
            shared: shared.collect(),
            last_group: [0, 1, 2].map(last_group),
            global_size: global,
        }
    }

    pub fn timeout(&self) -> Fault {
        Fault::Timeout {
            limit: self.settings.timeout.unwrap_or_default(),
        }
    }

    pub fn check(&self) -> Result<(), LaunchError> {
        self.failure
            .get()
            .map_or(Ok(()), |failure| Err(failure.clone()))
    }
}
