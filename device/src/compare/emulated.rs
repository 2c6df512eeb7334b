//! The emulator's half of a comparison: building the source as the device sees it, and running it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clstep_compiler::Target;
use clstep_ir::Op;
use clstep_launch::{Outcome, Profile, Signature, Snapshot, Source};
use clstep_runtime::{Control, End, Kind, Output, Program, Settings};
use clstep_session::{Origin, Prepared, Session};

use super::case::{Run, reached_insts};
use super::printed::Collector;
use super::{Comparer, Witness};
use crate::driver::Placement;
use crate::explain::{self, Memo};
use crate::{Device, NO_SOURCE};

/// How many programs stay built, for a host's later launches.
const KEPT_BUILDS: usize = 32;

/// A source, built as the device would see it.
pub(super) struct Build {
    given: Source,
    /// With every file that it includes.
    pub(super) source: Source,
    pub(super) profile: Profile,
    pub(super) target: Target,
    pub(super) program: Arc<Program>,
    /// The same with the probes of the flags.
    probed: Arc<Program>,
    pub(super) memo: Memo,
}

/// The emulator's half of a comparison.
pub struct Emulated {
    pub(super) build: Arc<Build>,
    pub(super) run: Run,
    pub(super) duration: Duration,
    pub(super) sub_group_size: u32,
    pub(super) is_serial: bool,
    /// Whether there were findings that no suppression silences.
    pub has_findings: bool,
}

impl Emulated {
    pub fn memories(&self) -> &[Vec<u8>] {
        &self.run.memories
    }

    /// More time than any device needs for this launch, with its last steps of compiling.
    pub fn ample_time(&self) -> Duration {
        Duration::from_secs(60) + 10 * self.duration
    }

    /// Builds the launch for a device, and gives the work that runs it there.
    pub fn job<'a>(
        &self,
        device: &'a Device,
        snapshot: &'a Snapshot,
    ) -> Result<impl FnOnce() -> Result<Outcome> + Send + use<'a>> {
        let built = device.build(&self.build.source)?;
        let placement = Placement::for_findings(&self.run.findings);
        Ok(move || device.outcome(&built, snapshot, placement))
    }
}

impl Comparer {
    /// Runs a launch on the emulator, and reports its findings.
    pub fn emulate(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        witness: Witness,
        control: &Control,
    ) -> Result<Emulated> {
        let build = self.build(
            session,
            snapshot.source.as_ref().context(NO_SOURCE)?,
            witness,
        )?;
        let flags = session.flags();
        let like = if flags.like.is_some() {
            session.profile()
        } else {
            &build.profile
        };
        let sub_group_size = flags
            .limits
            .sub_group_size
            .unwrap_or(like.sub_group_size.max(1));
        let run = |program: &Arc<Program>, settings: &Settings, output: &dyn Output| -> Result<_> {
            let renewed = program
                .module()
                .has_state()
                .then(|| explain::program_of(program.module().clone()));
            let program = renewed.transpose()?.unwrap_or_else(|| program.clone());
            let prepared = Prepared::new(snapshot, &program, build.profile.max_work_group_size)?;
            Ok((
                session.run_into(&prepared.launch, settings, output, control)?,
                prepared,
            ))
        };

        let module = build.program.module();
        let kernel = Signature::find(module, Some(&snapshot.kernel))?.kernel;
        let insts = reached_insts(module, kernel.function);
        let shown = Settings {
            sub_group_size,
            is_serial: insts.iter().any(|inst| matches!(inst.op, Op::Atomic(_))),
            ..session.settings().clone()
        };
        let has_prints = !build.probed.module().prints.is_empty();
        let (start, unseen) = (Instant::now(), Collector::default());
        let is_seen = self.owns_stdout || !flags.probes.is_empty();
        let (outcome, mut prepared) = run(
            &build.probed,
            &shown,
            if is_seen { session } else { &unseen },
        )?;
        let duration = start.elapsed();
        if shown.count_operations {
            session.print_counts(origin.kernel, &outcome);
        }
        let has_findings = session.report(origin, &outcome.findings) > 0;
        ensure!(
            outcome.end == End::Finished,
            "the launch did not end on the emulator"
        );

        // The prints to compare have no tags and no probes, and leave no work-item out.
        let collector = Collector::default();
        let findings = outcome.findings.distinct();
        let has_race = findings.iter().any(|it| it.kind == Kind::DataRace);
        let is_serial = shown.is_serial || has_race;
        if has_prints || is_serial != shown.is_serial {
            let plain = Settings {
                is_serial,
                tag: false,
                only_items: Vec::new(),
                printf_json: true,
                ..shown
            };
            (_, prepared) = run(&build.program, &plain, &collector)?;
        }
        let run = Run {
            memories: prepared.memories(),
            printed: collector.finish(),
            findings,
        };
        Ok(Emulated {
            build,
            run,
            duration,
            sub_group_size,
            is_serial,
            has_findings,
        })
    }

    fn build(&self, session: &Session, given: &Source, witness: Witness) -> Result<Arc<Build>> {
        let mut builds = self.builds.lock();
        let is_same =
            |build: &&Arc<Build>| build.given == *given && build.profile.name == witness.name();
        if let Some(build) = builds.iter().find(is_same) {
            return Ok(build.clone());
        }
        let profile = match witness {
            Witness::Live(device) => device.profile(Some(given))?,
            Witness::Recorded(profile) => profile.clone(),
        };
        let flags = session.flags();
        let target = if flags.like.is_some() {
            session.profile()
        } else {
            &profile
        }
        .target();
        let compiled = given
            .compile(&target, &[])
            .context("the emulator cannot build the source")?;
        let program = Program::new(compiled.module.clone())?;
        let probed = if flags.probes.is_empty() {
            program.clone()
        } else {
            let probed = given.compile(&target, &flags.probes)?;
            (self.note_probes)(&flags.probes, &probed.linked.probes);
            Program::new(probed.module.clone())?
        };
        let (given, source, memo) = (given.clone(), compiled.source, Memo::default());
        builds.truncate(KEPT_BUILDS);
        builds.push_front(Arc::new(Build {
            given,
            source,
            profile,
            target,
            program,
            probed,
            memo,
        }));
        Ok(builds[0].clone())
    }
}
