//! One launch under comparison: runs of it on the emulator, and how far each is from the device.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clstep_compiler::Target;
use clstep_ir::{FuncId, Module, Op, Span};
use clstep_launch::flags::Tolerance;
use clstep_launch::{
    Arg, Contents, Layout, Mismatch, Outcome, Profile, Signature, Snapshot, Source, mismatches,
};
use clstep_runtime::{Checks, Control, End, Finding, Location, Program, Schedule, Settings};
use clstep_session::{Prepared, Session};

use super::printed::{Collector, PrintDifference, Printed};
use crate::Device;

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
    pub device: Option<&'a Device>,
    pub tolerance: Tolerance,
    /// How long the emulator's first run took.
    pub duration: Duration,
    pub sub_group_size: u32,
    /// Whether timing could change a result, which an experiment would take for its own effect.
    pub is_serial: bool,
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
    pub patience: u32,
}

/// What a run on the emulator left behind.
pub(crate) struct Run {
    pub memories: Vec<Vec<u8>>,
    pub printed: Printed,
    pub findings: Vec<Finding>,
}

/// The weight of a wrong integer or a wrong line; a float weighs by the bits of its error.
const GROSS: u64 = 32;

impl Case<'_> {
    pub fn module(&self) -> &Module {
        self.program.module()
    }

    pub fn signature(&self) -> Signature<'_> {
        let found = Signature::find(self.module(), Some(&self.snapshot.kernel));
        found.expect("the emulator has run this kernel")
    }

    pub fn locate(&self, span: Span) -> Location {
        Location::new(&self.module().sources, span)
    }

    /// The source's instructions in the kernel and in all that it calls.
    pub fn insts(&self) -> Vec<&clstep_ir::Inst> {
        reached_insts(self.module(), self.signature().kernel.function)
    }

    /// The experiment that changes nothing.
    pub fn trial(&self) -> Trial {
        let schedule = self.session.settings().schedule;
        Trial {
            program: self.fresh_program(),
            schedule,
            local: None,
            checks: Checks::BOUNDS,
            patience: 200,
        }
    }

    /// The program, with its own variables as they were at first.
    pub fn fresh_program(&self) -> Arc<Program> {
        let renewed = || crate::explain::program_of(self.module().clone()).ok();
        self.module()
            .has_state()
            .then(renewed)
            .flatten()
            .unwrap_or_else(|| self.program.clone())
    }

    pub fn settings(&self, trial: &Trial) -> Settings {
        Settings {
            checks: trial.checks,
            schedule: trial.schedule,
            timeout: Some(self.duration * trial.patience + Duration::from_secs(2)),
            sub_group_size: self.sub_group_size,
            is_serial: self.is_serial,
            printf_json: self.theirs.printed.is_some() && !self.module().prints.is_empty(),
            ..Settings::default()
        }
    }

    pub fn run(&self, trial: &Trial) -> Result<Run> {
        let mut prepared = Prepared::new(
            self.snapshot,
            &trial.program,
            self.profile.max_work_group_size,
        )?;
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

    /// Has the emulator compile a trial, and stops it at once.
    pub fn compile(&self, trial: &Trial) -> Result<()> {
        let launch = Prepared::new(
            self.snapshot,
            &trial.program,
            self.profile.max_work_group_size,
        )?
        .launch;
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

    /// The buffers and images, each with its parameter.
    pub fn contents<'m>(&self, memories: &'m [Vec<u8>]) -> Vec<(usize, Contents<'m>)> {
        let args = self.snapshot.args.iter().enumerate();
        args.filter_map(|(at, arg)| Some((at, self.signature().contents(at, arg, memories)?)))
            .collect()
    }

    /// The memory that holds an element of a parameter, and the element's first byte in it.
    pub fn element_at(&self, parameter: usize, layout: &Layout, index: usize) -> (usize, usize) {
        let arg = &self.snapshot.args[parameter];
        let (memory, window) = arg.window().expect("only a buffer has elements");
        let Arg::Image { image, .. } = arg else {
            return (memory, window.start + index * layout.size);
        };
        let pixel = clstep_runtime::unflatten(index as u64, image.size);
        (memory, image.offset(pixel) as usize)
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
            mismatches(&ours.layout, &ours.bytes, &theirs.bytes)
                .for_each(|found| visit(parameter, found));
        }
    }

    pub fn print_difference(&self, run: &Run) -> Option<PrintDifference> {
        // Addresses are bound to differ.
        let shows_address = |print: &clstep_ir::Print| matches!(print, clstep_ir::Print::Format { format, .. } if format.windows(2).any(|w| w == b"%p"));
        let prints = &self.module().prints;
        let is_comparable = !prints.is_empty() && !prints.values().any(shows_address);
        run.printed
            .compare(self.theirs.printed.as_ref().filter(|_| is_comparable)?)
    }

    /// 0 if the run has the device's values, and more the further it is from them.
    pub fn distance(&self, run: &Run) -> u64 {
        let mut distance = self
            .print_difference(run)
            .map_or(0, |lines| lines.count() * GROSS);
        self.differences(&run.memories, &self.theirs.memories, |_, mismatch| {
            distance += mismatch
                .ulp()
                .map_or(GROSS, |ulp| u64::from(u64::BITS - ulp.leading_zeros()));
        });
        distance
    }

    /// The numbers of a run that are further from the device's than the tolerance allows.
    pub fn wrong(&self, run: &Run) -> Wrong {
        self.beyond(
            Tolerance {
                exact: false,
                ..self.tolerance
            },
            run,
        )
    }

    /// The numbers of a run that differ from the device's in any bit.
    pub fn inexact(&self, run: &Run) -> Wrong {
        self.beyond(
            Tolerance {
                exact: true,
                ..self.tolerance
            },
            run,
        )
    }

    fn beyond(&self, tolerance: Tolerance, run: &Run) -> Wrong {
        let mut numbers = Vec::new();
        self.differences(
            &run.memories,
            &self.theirs.memories,
            |parameter, mismatch| {
                numbers.extend((!tolerance.accepts(&mismatch)).then_some((parameter, mismatch)));
            },
        );
        Wrong {
            numbers,
            printed: self.print_difference(run),
        }
    }

    /// For each wrong number, the bits that other memories have there.
    pub fn bits_in(&self, wrong: &Wrong, memories: &[Vec<u8>]) -> Vec<u64> {
        let contents = self.contents(memories);
        let bits = wrong
            .numbers
            .iter()
            .map(|(parameter, Mismatch { index, slot, .. })| {
                let (_, found) = contents
                    .iter()
                    .find(|(at, _)| at == parameter)
                    .expect("it is a buffer");
                found.layout.slots[*slot].read(&found.bytes[index * found.layout.size..])
            });
        bits.collect()
    }

    /// For each wrong number, and then for wrong prints, whether another run changes it.
    pub fn changes(&self, wrong: &Wrong, run: &Run) -> Vec<bool> {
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

/// What needs a cause.
pub(crate) struct Wrong {
    /// Each with its parameter, in order.
    pub numbers: Vec<(usize, Mismatch)>,
    pub printed: Option<PrintDifference>,
}

impl Wrong {
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.printed.is_none()
    }
}

pub(super) fn reached_insts(module: &Module, root: FuncId) -> Vec<&clstep_ir::Inst> {
    let (mut reached, mut insts) = (vec![root], Vec::new());
    for at in 0.. {
        let Some(&function) = reached.get(at) else {
            break;
        };
        for inst in module.functions[function].insts() {
            if let Op::Call(callee) = inst.op
                && !reached.contains(&callee)
                && !module.functions[callee].is_builtin
            {
                reached.push(callee);
            }
            insts.push(inst);
        }
    }
    insts
}
