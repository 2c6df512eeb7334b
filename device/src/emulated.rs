//! The emulator's half of a comparison: building the source as the device sees it, and running it.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clstep_compiler::{Probe, ProbeError, Target};
use clstep_ir::Op;
use clstep_launch::{Outcome, Profile, Signature, Snapshot, Source};
use clstep_runtime::{Control, End, Finding, Kind, Output, Program, Settings};
use clstep_session::{Origin, Prepared, Session};
use parking_lot::Mutex;

use crate::device::{Device, DeviceProgram, DeviceSide};
use crate::experiment::{Collector, Run, fresh, reached_insts, uses_sub_groups};
use crate::explain::Histories;

pub const NO_SOURCE: &str = "the launch has no source, because the program loaded a binary. Clear \
    the program's kernel cache and run it again, so that it builds from source";

/// Why a launch has no result to compare. It is the kernel's fault, and no failure of the comparison.
#[derive(Debug)]
pub struct Deadlocked;

impl std::fmt::Display for Deadlocked {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("the launch ended in a deadlock on the emulator")
    }
}

/// How many programs stay built, for a host's later launches.
const KEPT_BUILDS: usize = 128;

/// A source, built as the device would see it.
pub(crate) struct Build {
    /// As the launch has it, for finding this build again.
    given: Source,
    /// With every file that it includes.
    pub(crate) source: Source,
    pub(crate) profile: Profile,
    pub(crate) target: Target,
    pub(crate) program: Arc<Program>,
    /// The same with the probes of the flags.
    probed: Arc<Program>,
    pub(crate) histories: Histories,
    /// The device's build of it, which is asked for the size of sub-groups. `None` if there are none.
    with_sub_groups: OnceLock<Option<Box<dyn DeviceProgram>>>,
}

impl Build {
    /// The size that the device gives this launch's sub-groups, if it matters and can be asked.
    fn sub_group_size(&self, device: &dyn Device, snapshot: &Snapshot) -> Option<u32> {
        // Vulkan tells one size for all pipelines.
        if snapshot.dispatch.is_some() {
            return uses_sub_groups(self.program.module()).then_some(self.profile.sub_group_size);
        }
        let build = || {
            let matters = uses_sub_groups(self.program.module());
            matters.then(|| device.build(&self.source).ok())?
        };
        let program = self.with_sub_groups.get_or_init(build).as_ref()?;
        let prepared = Prepared::new(snapshot, &self.program, self.profile.max_work_group_size);
        let local = prepared.ok()?.launch.range.local;
        program.sub_group_size(&snapshot.kernel, &local[..snapshot.range.global.len()])
    }
}

/// The emulator's half of a comparison.
pub struct Emulated {
    pub(crate) build: Arc<Build>,
    pub(crate) run: Run,
    pub(crate) duration: Duration,
    pub(crate) sub_group_size: u32,
    pub(crate) is_serial: bool,
    /// The flag that gives the debugger the device's sub-groups, where it needs one.
    pub(crate) debug_flag: String,
    /// The findings that no suppression silences.
    pub findings: Vec<Finding>,
}

impl Emulated {
    pub fn memories(&self) -> &[Vec<u8>] {
        &self.run.memories
    }

    /// More time than any device needs to finish compiling this launch and to run it.
    pub fn ample_time(&self) -> Duration {
        Duration::from_secs(60) + 10 * self.duration
    }

    /// Builds the launch for a device, and gives the work that runs it there.
    pub fn job<'a>(
        &self,
        device: &'a dyn Device,
        snapshot: &'a Snapshot,
    ) -> Result<impl FnOnce() -> Result<Outcome> + Send + use<'a>> {
        let program = device.build(&self.build.source)?;
        let placement = self.run.placement();
        Ok(move || program.run_with_prints(snapshot, placement))
    }

    /// Runs a launch and reports its findings. Its prints are shown if asked for, or if it has
    /// probes.
    pub(crate) fn run(
        build: Arc<Build>,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        side: DeviceSide,
        shows_prints: bool,
        control: &Control,
    ) -> Result<Emulated> {
        let flags = session.flags();
        let like = if flags.like.is_some() {
            session.profile()
        } else {
            &build.profile
        };
        let is_chosen = flags.limits.sub_group_size.is_some() || flags.like.is_some();
        let asked = side.live().filter(|_| !is_chosen);
        let asked = asked.and_then(|device| build.sub_group_size(device, snapshot));
        let sub_group_size = flags.limits.sub_group_size.or(asked);
        let sub_group_size = sub_group_size.unwrap_or(like.sub_group_size.max(1));
        let debug_flag = asked.map_or(String::new(), |size| format!("--sub-group-size {size} "));
        let target = origin.debug_target.map(|it| debug_flag.clone() + it);
        let origin = Origin {
            debug_target: target.as_deref(),
            ..origin
        };
        let run = |program: &Arc<Program>, settings: &Settings, output: &dyn Output| -> Result<_> {
            let program = fresh(program, &snapshot.kernel)?;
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
            ..session.settings_for(origin.launch)
        };
        let has_prints = !build.probed.module().prints.is_empty();
        let (start, unseen) = (Instant::now(), Collector::default());
        let is_seen = shows_prints || !flags.probes.is_empty();
        let (mut outcome, mut prepared) = run(
            &build.probed,
            &shown,
            if is_seen { session } else { &unseen },
        )?;
        let duration = start.elapsed();
        session.count(&prepared.launch, &shown, &mut outcome.counts);
        let triage = (outcome.findings).triage(|it| session.is_suppressed(origin.kernel, it));
        session.report_triaged(origin, &triage);
        ensure!(outcome.end != End::Deadlocked, Deadlocked);
        ensure!(
            outcome.end == End::Finished,
            "the launch did not end on the emulator"
        );

        // A second run gives prints with no tags, probes or filter, and a racy kernel's result on
        // one thread.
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
            debug_flag,
            findings: triage.shown,
        })
    }
}

/// Is told whether each probe has found its place in a program.
pub(crate) type NoteProbes = fn(&[Probe], &[Result<(), ProbeError>]);

/// The latest builds.
pub(crate) struct Builds {
    latest: Mutex<VecDeque<Arc<Build>>>,
    note_probes: NoteProbes,
}

impl Builds {
    pub fn new(note_probes: NoteProbes) -> Builds {
        let latest = Mutex::default();
        Builds {
            latest,
            note_probes,
        }
    }

    pub fn get(&self, session: &Session, given: &Source, side: DeviceSide) -> Result<Arc<Build>> {
        let mut builds = self.latest.lock();
        let is_same =
            |build: &&Arc<Build>| build.given == *given && build.profile.name == side.name();
        if let Some(build) = builds.iter().find(is_same) {
            return Ok(build.clone());
        }
        let profile = match side {
            DeviceSide::Live(device) => device.profile(Some(given))?,
            DeviceSide::Recorded(profile) => profile.clone(),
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
        session.cover(&compiled.module);
        let program = Program::new(compiled.module.clone())?;
        let probed = if flags.probes.is_empty() {
            program.clone()
        } else {
            let probed = given.compile(&target, &flags.probes)?;
            (self.note_probes)(&flags.probes, &probed.linked.probes);
            Program::new(probed.module.clone())?
        };
        builds.truncate(KEPT_BUILDS);
        builds.push_front(Arc::new(Build {
            given: given.clone(),
            source: compiled.source,
            profile,
            target,
            program,
            probed,
            histories: Histories::default(),
            with_sub_groups: OnceLock::new(),
        }));
        Ok(builds[0].clone())
    }
}
