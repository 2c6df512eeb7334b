//! One launch under comparison: runs of it on the emulator, and how far each is from the device.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clstep_compiler::Target;
use clstep_ir::{FuncId, Function, Inst, Module, Span};
use clstep_launch::flags::Tolerance;
use clstep_launch::{
    Arg, Contents, Layout, Mismatch, Outcome, Profile, Signature, Snapshot, Source, mismatches,
};
use clstep_runtime::{Checks, Control, End, Finding, Kind, Location, Program, Schedule, Settings};
use clstep_session::{Prepared, Session};

use super::edit::{fresh, reached_insts};
use super::padding::UnlistedData;
use super::printed::{Collector, PrintDifference, Printed};
use super::shared::{FIRST_SHARED, SharedPart};
use crate::device::{Device, Placement};

#[derive(Clone)]
pub(crate) struct Case<'a> {
    pub session: &'a Session,
    pub snapshot: &'a Snapshot,
    /// With every file that it includes.
    pub source: &'a Source,
    /// What the emulator compiled it for.
    pub target: &'a Target,
    pub program: Arc<Program>,
    /// What the device made of it.
    pub theirs: &'a Outcome,
    pub profile: &'a Profile,
    /// `None` where the outputs were recorded.
    pub device: Option<&'a dyn Device>,
    pub tolerance: Tolerance,
    /// How long the emulator's first run took.
    pub duration: Duration,
    pub sub_group_size: u32,
    /// Whether it runs on one thread. With atomics or a race, timing could otherwise change a
    /// result, and an experiment would take that for its own effect.
    pub is_serial: bool,
    pub unlisted: &'a UnlistedData,
    pub shared: &'a [SharedPart],
}

/// How an experiment runs the launch.
#[derive(Clone)]
pub(crate) struct Trial {
    pub program: Arc<Program>,
    pub schedule: Schedule,
    /// Replaces the launch's local size.
    pub local: Option<[u64; 3]>,
    pub checks: Checks,
    /// It is given up after this many times the first run's duration.
    pub time_factor: u32,
}

/// What a run on the emulator left behind.
pub(crate) struct Run {
    pub memories: Vec<Vec<u8>>,
    pub printed: Printed,
    pub findings: Vec<Finding>,
}

impl Run {
    /// How the same launch is best laid out on a device.
    pub fn placement(&self) -> Placement {
        match self.findings.iter().any(|it| it.kind == Kind::OutOfBounds) {
            true => Placement::Guarded,
            false => Placement::Plain,
        }
    }
}

/// What a wrong integer or a wrong line adds to a distance. A float adds the number of bits in its
/// error in ulp.
const WRONG_WEIGHT: u64 = 32;

impl Case<'_> {
    pub fn module(&self) -> &Module {
        self.program.module()
    }

    pub fn signature(&self) -> Signature<'_> {
        let found = Signature::find(self.module(), Some(&self.snapshot.kernel));
        found.expect("the emulator has run this kernel")
    }

    pub fn is_shader(&self) -> bool {
        self.snapshot.dispatch.is_some()
    }

    pub fn locate(&self, span: Span) -> Location {
        Location::new(&self.module().sources, span)
    }

    /// The start of a line, named as messages name it.
    pub fn locate_line(&self, file: &str, line: u32) -> Option<Location> {
        let sources = &self.module().sources;
        let mut starts = sources.iter().flat_map(|(id, file)| {
            let starts = file.line_starts().iter();
            starts.map(move |&start| Span::empty(id, start))
        });
        let is_it = |&span: &Span| {
            let position = sources.position(span);
            position.file == file && position.line == line
        };
        Some(self.locate(starts.find(is_it)?))
    }

    /// The source's instructions in the kernel and in all that it calls.
    pub fn insts(&self) -> Vec<&Inst> {
        reached_insts(self.module(), self.signature().kernel.function)
    }

    /// The experiment that changes nothing.
    pub fn trial(&self) -> Trial {
        let schedule = self.session.settings().schedule;
        Trial {
            program: fresh(&self.program, &self.snapshot.kernel)
                .unwrap_or_else(|_| self.program.clone()),
            schedule,
            local: None,
            checks: Checks::BOUNDS,
            time_factor: 200,
        }
    }

    /// The experiment that edits each function before the emulator compiles it.
    pub fn trial_with_rewrite(
        &self,
        rewrite: impl Fn(&Module, FuncId, &mut Function) + Send + Sync + 'static,
    ) -> Trial {
        let mut trial = self.trial();
        trial.program = trial.program.with_rewrite(Arc::new(rewrite));
        trial
    }

    pub fn prepare(&self, program: &Arc<Program>) -> Result<Prepared> {
        Prepared::new(self.snapshot, program, self.profile.max_work_group_size)
    }

    pub fn settings(&self, trial: &Trial) -> Settings {
        Settings {
            checks: trial.checks,
            schedule: trial.schedule,
            timeout: Some(self.duration * trial.time_factor + Duration::from_secs(2)),
            sub_group_size: self.sub_group_size,
            is_serial: self.is_serial,
            printf_json: self.theirs.printed.is_some() && !self.module().prints.is_empty(),
            ..Settings::default()
        }
    }

    pub fn run(&self, trial: &Trial) -> Result<Run> {
        let mut prepared = self.prepare(&trial.program)?;
        prepared.launch.range.local = trial.local.unwrap_or(prepared.launch.range.local);
        let (collector, settings) = (Collector::default(), self.settings(trial));
        let outcome =
            self.session
                .run_into(&prepared.launch, &settings, &collector, &Control::new())?;
        ensure!(
            outcome.end == End::Finished,
            "the launch did not end in time"
        );
        Ok(Run {
            memories: prepared.memories(),
            printed: collector.finish(),
            findings: outcome.findings.distinct(),
        })
    }

    /// Runs another kernel on the emulator, and gives its memories.
    pub fn run_helper(&self, program: Arc<Program>, snapshot: &Snapshot) -> Result<Vec<Vec<u8>>> {
        let helper = Case {
            snapshot,
            program,
            ..self.clone()
        };
        Ok(helper.run(&helper.trial())?.memories)
    }

    /// Has the emulator compile a trial, and stops it at once.
    pub fn compile(&self, trial: &Trial) -> Result<()> {
        let launch = self.prepare(&trial.program)?.launch;
        let control = Control::new();
        control.interrupt();
        self.session.engine().run(
            &launch,
            &self.settings(trial),
            &Collector::default(),
            &control,
        )?;
        Ok(())
    }

    /// When a search must settle for what it has found.
    pub fn deadline(&self) -> Instant {
        Instant::now()
            + (self.duration * 100).clamp(Duration::from_secs(30), Duration::from_secs(300))
    }

    /// The shared allocation that a number beyond the parameters stands for.
    pub fn shared_part(&self, parameter: usize) -> Option<&SharedPart> {
        self.shared.get(parameter.checked_sub(FIRST_SHARED)?)
    }

    /// The memory of a buffer, an image or a shared allocation, and its bytes there.
    pub fn window(&self, parameter: usize) -> (usize, std::ops::Range<usize>) {
        match self.shared_part(parameter) {
            Some(part) => (part.memory, part.window.clone()),
            None => self.snapshot.args[parameter]
                .window()
                .expect("only a buffer has elements"),
        }
    }

    /// The buffers, images and shared allocations, each with its parameter, in order.
    pub fn contents<'m>(&self, memories: &'m [Vec<u8>]) -> Vec<(usize, Contents<'m>)> {
        let parameters =
            (0..self.snapshot.args.len()).chain((FIRST_SHARED..).take(self.shared.len()));
        let contents = parameters.filter_map(|at| Some((at, self.contents_of(at, memories)?)));
        contents.collect()
    }

    /// Where the bytes end within an element, zeros complete it, so that they are compared too.
    pub fn contents_of<'m>(
        &self,
        parameter: usize,
        memories: &'m [Vec<u8>],
    ) -> Option<Contents<'m>> {
        let mut contents = match self.shared_part(parameter) {
            Some(SharedPart {
                name,
                layout,
                memory,
                window,
                ..
            }) => Contents::new(
                name.clone(),
                layout.clone(),
                &memories[*memory][window.clone()],
            ),
            None => {
                self.signature()
                    .contents(parameter, &self.snapshot.args[parameter], memories)?
            }
        };
        let whole = contents.bytes.len().next_multiple_of(contents.layout.size);
        if whole > contents.bytes.len() {
            contents.bytes.to_mut().resize(whole, 0);
        }
        self.unlisted.add_slots(parameter, &mut contents);
        Some(contents)
    }

    /// The numbers in which two versions of a parameter's contents differ, in order.
    pub fn mismatches_in<'m>(
        &'m self,
        parameter: usize,
        ours: &'m Contents,
        theirs: &'m Contents,
    ) -> impl Iterator<Item = Mismatch> + 'm {
        let (layout, unlisted) = (&ours.layout, self.unlisted);
        mismatches(layout, &ours.bytes, &theirs.bytes)
            .filter(move |it| !unlisted.is_padding(parameter, layout, it.index, it.slot))
    }

    /// The memory that holds an element of a parameter, and the element's first byte in it.
    pub fn element_at(&self, parameter: usize, layout: &Layout, index: usize) -> (usize, usize) {
        let (memory, window) = self.window(parameter);
        let Some(Arg::Image { image, .. }) = self.snapshot.args.get(parameter) else {
            return (memory, window.start + index * layout.size);
        };
        let pixel = clstep_runtime::unflatten(index as u64, image.size);
        (memory, window.start + image.offset(pixel) as usize)
    }

    /// Visits each number in which two results differ, with its parameter.
    pub fn differences(
        &self,
        ours: &[Vec<u8>],
        theirs: &[Vec<u8>],
        mut visit: impl FnMut(usize, Mismatch),
    ) {
        for ((parameter, ours), (_, theirs)) in
            self.contents(ours).into_iter().zip(self.contents(theirs))
        {
            self.mismatches_in(parameter, &ours, &theirs)
                .for_each(|found| visit(parameter, found));
        }
    }

    pub fn print_difference(&self, run: &Run) -> Option<PrintDifference> {
        let has_prints = !self.module().prints.is_empty();
        run.printed
            .compare(self.theirs.printed.as_ref().filter(|_| has_prints)?)
    }

    /// 0 if the run has the device's values, and more the further it is from them.
    pub fn distance(&self, run: &Run) -> u64 {
        let mut distance = self
            .print_difference(run)
            .map_or(0, |lines| lines.count() * WRONG_WEIGHT);
        self.differences(&run.memories, &self.theirs.memories, |_, mismatch| {
            distance += mismatch.ulp().map_or(WRONG_WEIGHT, |ulp| {
                u64::from(u64::BITS - ulp.leading_zeros())
            });
        });
        distance
    }

    /// The numbers of a run that are further from the device's than the tolerance allows.
    pub fn wrong(&self, run: &Run) -> Mismatches {
        self.mismatches(run, false)
    }

    pub fn is_identical(&self, run: &Run) -> bool {
        let mut is_identical = self.print_difference(run).is_none();
        self.differences(&run.memories, &self.theirs.memories, |_, _| {
            is_identical = false
        });
        is_identical
    }

    /// The numbers of a run that differ from the device's in any bit.
    pub fn inexact(&self, run: &Run) -> Mismatches {
        self.mismatches(run, true)
    }

    fn mismatches(&self, run: &Run, exact: bool) -> Mismatches {
        let tolerance = Tolerance {
            exact,
            ..self.tolerance
        };
        let mut numbers = Vec::new();
        self.differences(
            &run.memories,
            &self.theirs.memories,
            |parameter, mismatch| {
                numbers.extend((!tolerance.accepts(&mismatch)).then_some((parameter, mismatch)));
            },
        );
        Mismatches {
            numbers,
            printed: self.print_difference(run),
        }
    }

    /// For each wrong number, the bits that other memories have there.
    pub fn bits_in(&self, wrong: &Mismatches, memories: &[Vec<u8>]) -> Vec<u64> {
        let contents: BTreeMap<_, _> = self.contents(memories).into_iter().collect();
        let bits = wrong
            .numbers
            .iter()
            .map(|(parameter, Mismatch { index, slot, .. })| {
                let found = &contents[parameter];
                found.layout.slots[*slot].read(&found.bytes[index * found.layout.size..])
            });
        bits.collect()
    }

    /// For each wrong number, and then for wrong prints, whether another run changes it.
    pub fn changes(&self, wrong: &Mismatches, run: &Run) -> Vec<bool> {
        let numbers = wrong.numbers.iter().zip(self.bits_in(wrong, &run.memories));
        let printed = wrong
            .printed
            .as_ref()
            .map(|before| self.print_difference(run).as_ref() != Some(before));
        numbers
            .map(|((_, mismatch), bits)| bits != mismatch.ours)
            .chain(printed)
            .collect()
    }
}

/// The numbers and the printed lines in which a run differs from the device.
pub(crate) struct Mismatches {
    /// Each with its parameter, in order.
    pub numbers: Vec<(usize, Mismatch)>,
    pub printed: Option<PrintDifference>,
}

impl Mismatches {
    pub fn count(&self) -> u64 {
        self.numbers.len() as u64 + self.printed.as_ref().map_or(0, PrintDifference::count)
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.printed.is_none()
    }
}

/// Whether an experiment changed more than half of what is wrong, so that the rest may be chance.
pub(crate) fn is_most(changes: &[bool]) -> bool {
    2 * changes.iter().filter(|&&is_changed| is_changed).count() > changes.len()
}
