//! Repeats a launch on the emulator, and says whether and where a device's result differs.

pub(crate) mod case;
mod html;
pub(crate) mod printed;
mod report;
pub(crate) mod writer;

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use clstep_frontend::Target;
use clstep_launch::flags::CompareFlags;
use clstep_launch::{
    CaptureWriter, Difference, Origin, Outcome, Profile, Session, Snapshot, Source, shell_words,
};
use clstep_runtime::{Control, End, Output, Program, Settings};

use self::case::{Case, Run, has_state};
use self::printed::Collector;
pub use self::report::Verdict;
use self::report::{BufferReport, Comparison};
use crate::driver::Placement;
use crate::explain::{self, Cause, Explanation, Memo};
use crate::{Device, NO_SOURCE};

/// How many programs stay built, for a host's later launches.
const KEPT_BUILDS: usize = 32;

/// Where the other result comes from.
#[derive(Clone, Copy)]
pub enum Witness<'a> {
    Live(&'a Device),
    /// A capture that was made on this device.
    Recorded(&'a Profile),
}

impl<'a> Witness<'a> {
    pub fn name(self) -> &'a str {
        match self {
            Witness::Live(device) => &device.limits().name,
            Witness::Recorded(profile) => &profile.name,
        }
    }
}

/// Compares launches, and reports each through a session.
pub struct Comparer {
    flags: CompareFlags,
    /// Whether the emulator's prints and the verdict are this process's output. In a host program
    /// they are not.
    owns_stdout: bool,
    builds: Mutex<VecDeque<Arc<Build>>>,
    captures: Option<Mutex<CaptureWriter>>,
}

/// A source, built as the device would see it.
struct Build {
    given: Source,
    /// With every file that it includes.
    source: Source,
    profile: Profile,
    target: Target,
    program: Arc<Program>,
    /// The same with the probes of the flags.
    probed: Arc<Program>,
    memo: Memo,
}

/// The emulator's half of a comparison.
pub struct Emulated {
    build: Arc<Build>,
    run: Run,
    duration: Duration,
    sub_group_size: u32,
    /// Whether there were findings that no suppression silences.
    pub has_findings: bool,
}

impl Emulated {
    pub fn memories(&self) -> &[Vec<u8>] {
        &self.run.memories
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
    /// For the launches of a host program.
    pub fn new(flags: CompareFlags) -> Comparer {
        let captures = flags
            .output
            .as_ref()
            .map(|folder| Mutex::new(CaptureWriter::new(folder, u64::MAX)));
        Comparer {
            flags,
            owns_stdout: false,
            builds: Mutex::default(),
            captures,
        }
    }

    /// For a launch that is the whole job.
    pub fn standalone(flags: CompareFlags) -> Comparer {
        Comparer {
            owns_stdout: true,
            ..Comparer::new(flags)
        }
    }

    /// Begins the page that the flags name. A command does this once, before any comparison.
    pub fn start_files(flags: &CompareFlags) -> Result<()> {
        flags.html.as_deref().map_or(Ok(()), html::start)
    }

    /// Compares a launch that has run on a device. Gives the verdict, and whether it has findings.
    pub fn compare(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        theirs: &Outcome,
        device: &Device,
    ) -> (Verdict, bool) {
        let witness = Witness::Live(device);
        let ours = match self
            .flags
            .device
            .as_ref()
            .filter(|text| !device.is_named(text))
        {
            Some(text) => Err(anyhow!(
                "the program itself chose this device, which is not --device {text}"
            )),
            None => self.emulate(session, origin, snapshot, witness),
        };
        match ours {
            Ok(ours) => (
                self.judge(session, origin, snapshot, &ours, theirs, witness),
                ours.has_findings,
            ),
            Err(error) => (self.skip(session, origin, witness.name(), &error), false),
        }
    }

    /// Runs a launch on the emulator, and reports its findings.
    pub fn emulate(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        witness: Witness,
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
            let renewed =
                has_state(program.module()).then(|| explain::program_of(program.module().clone()));
            let program = renewed.transpose()?.unwrap_or_else(|| program.clone());
            let prepared = snapshot.prepare(&program, build.profile.max_work_group_size)?;
            Ok((
                session.run_into(&prepared.launch, settings, output, &Control::new())?,
                prepared,
            ))
        };

        let shown = Settings {
            sub_group_size,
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
        let has_findings = session.report(origin, &outcome.findings) > 0;
        ensure!(
            outcome.end == End::Finished,
            "the launch did not end on the emulator in time"
        );

        // The prints to compare have no tags and no probes, and leave no work-item out.
        let collector = Collector::default();
        if has_prints {
            let plain = Settings {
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
            findings: outcome.findings,
        };
        Ok(Emulated {
            build,
            run,
            duration,
            sub_group_size,
            has_findings,
        })
    }

    /// Compares the two results, explains a difference, and reports.
    pub fn judge(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        ours: &Emulated,
        theirs: &Outcome,
        witness: Witness,
    ) -> Verdict {
        let build = &ours.build;
        let case = Case {
            session,
            snapshot,
            source: &build.source,
            target: &build.target,
            program: build.program.clone(),
            theirs,
            profile: &build.profile,
            device: if let Witness::Live(device) = witness {
                Some(device)
            } else {
                None
            },
            tolerance: self.flags.tolerance,
            duration: ours.duration,
            sub_group_size: ours.sub_group_size,
        };
        let printed = case.print_difference(&ours.run);
        let mut is_identical = printed.is_none();
        case.differences(&ours.run.memories, &theirs.memories, |_, _| {
            is_identical = false
        });
        if !is_identical && origin.launch > 1 && has_state(case.module()) {
            let reason =
                "the program has global variables, whose contents on the device are unknown";
            return self.skip(session, origin, witness.name(), &anyhow!(reason));
        }

        let explanation = match is_identical {
            true => Explanation::default(),
            false => explain::explain(&case, &ours.run, &build.memo),
        };
        let verdict = match explanation.is_faulty || self.flags.tolerance.exact {
            _ if is_identical => Verdict::Identical,
            true => Verdict::Different,
            false => Verdict::Close,
        };
        let comparison = Comparison {
            buffers: buffer_reports(&case, &ours.run, &explanation),
            printed,
            causes: explanation.causes,
            ..Comparison::without_buffers(&build.profile.name, verdict, None)
        };
        let saved = (verdict == Verdict::Different)
            .then(|| self.save(&case, origin))
            .flatten();
        let origin = Origin {
            debug_target: saved.as_deref().or(origin.debug_target),
            ..origin
        };
        self.publish(session, origin, &comparison, Some((&case, &ours.run)))
    }

    /// Reports a launch that cannot be compared.
    pub fn skip(
        &self,
        session: &Session,
        origin: Origin,
        device: &str,
        reason: &anyhow::Error,
    ) -> Verdict {
        let reason = Some(format!("{reason:#}"));
        let comparison = Comparison::without_buffers(device, Verdict::Skipped, reason);
        self.publish(session, origin, &comparison, None)
    }

    /// Reports a launch that ended on the emulator, but crashed or hung on the device.
    pub fn lose(
        &self,
        session: &Session,
        origin: Origin,
        ours: &Emulated,
        reason: String,
    ) -> Verdict {
        let mut comparison =
            Comparison::without_buffers(&ours.build.profile.name, Verdict::Different, Some(reason));
        comparison.causes = explain::without_result(&ours.run.findings);
        self.publish(session, origin, &comparison, None)
    }

    fn build(&self, session: &Session, given: &Source, witness: Witness) -> Result<Arc<Build>> {
        let mut builds = self
            .builds
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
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
        let program = compiled.program()?;
        // Among a host's programs, a probe's line fits only some.
        let probed = match (!flags.probes.is_empty()).then(|| given.compile(&target, &flags.probes))
        {
            Some(Ok(probed)) => probed.program()?,
            _ => program.clone(),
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

    /// Saves the launch if the flags ask for that, and gives the words that name the capture.
    fn save(&self, case: &Case, origin: Origin) -> Option<String> {
        let mut writer = self.captures.as_ref()?.lock().ok()?;
        let snapshot = Snapshot {
            source: Some(case.source.clone()),
            ..case.snapshot.clone()
        };
        let saved = writer.save(origin.launch, &snapshot, Some(case.module()), case.profile);
        let saved = saved.and_then(|saved| writer.add_outcome(&saved, case.theirs).map(|()| saved));
        let words = saved
            .as_ref()
            .ok()
            .map(|saved| shell_words([&saved.folder]));
        case.session.note_failure(saved.map(drop));
        words.filter(|_| !self.owns_stdout)
    }

    fn publish(
        &self,
        session: &Session,
        origin: Origin,
        comparison: &Comparison,
        run: Option<(&Case, &Run)>,
    ) -> Verdict {
        session.record("comparison", origin, comparison.to_json());
        if let Some(path) = &self.flags.html {
            session.note_failure(html::append(path, origin, comparison, run));
        }
        let text = comparison.render(origin);
        match comparison.verdict {
            Verdict::Different | Verdict::Skipped => session.tell(&text),
            Verdict::Close if self.owns_stdout => session.text(text.as_bytes()),
            _ if !std::io::stderr().is_terminal() => {}
            _ if self.owns_stdout => session.tell(&text),
            Verdict::Close => session.tell(&one_line(origin, comparison)),
            Verdict::Identical => {}
        }
        comparison.verdict
    }
}

fn one_line(origin: Origin, comparison: &Comparison) -> String {
    let mut kinds: Vec<&str> = comparison
        .causes
        .iter()
        .map(|cause: &Cause| cause.kind)
        .collect();
    kinds.dedup();
    let why = if kinds.is_empty() {
        "within the tolerance".into()
    } else {
        kinds.join(", ")
    };
    format!("close: {} ({why})\n", comparison.headline(origin))
}

/// The buffers that differ, and then the others that the kernel may write.
fn buffer_reports(case: &Case, ours: &Run, explanation: &Explanation) -> Vec<BufferReport> {
    let theirs = case.contents(&case.theirs.memories);
    let mut reports = Vec::new();
    for ((parameter, ours), (_, theirs)) in case.contents(&ours.memories).into_iter().zip(theirs) {
        let all = || clstep_launch::mismatches(&ours.layout, &ours.bytes, &theirs.bytes);
        let mut difference: Difference = all().collect();
        let wrong = explanation.wrong.iter().filter(|(at, _)| *at == parameter);
        let wrong: Vec<_> = wrong
            .take(difference.first.len())
            .map(|(_, m)| (m.index, m.slot))
            .collect();
        let first: Vec<_> = all()
            .filter(|m| wrong.contains(&(m.index, m.slot)))
            .take(wrong.len())
            .collect();
        let is_wrong = !first.is_empty();
        if is_wrong {
            difference.first = first;
        }
        if difference.elements > 0 || case.signature().is_writable(parameter) {
            let lines = difference
                .first
                .iter()
                .map(|m| m.describe(&ours, ["emulator", "device"]))
                .collect();
            let member = difference
                .first
                .first()
                .map(|m| ours.layout.slots[m.slot].member.clone());
            let (name, count, member) =
                (ours.name.clone(), ours.count(), member.unwrap_or_default());
            let rank = (!is_wrong, difference.elements == 0);
            reports.push((
                rank,
                BufferReport {
                    parameter,
                    name,
                    count,
                    difference,
                    lines,
                    member,
                    writer: None,
                },
            ));
        }
    }
    reports.sort_by_key(|(rank, _)| *rank);
    let mut reports: Vec<BufferReport> = reports.into_iter().map(|(_, report)| report).collect();

    let first = |report: &BufferReport| Some((report.parameter, *report.difference.first.first()?));
    let numbers: Vec<_> = reports.iter().map_while(first).collect();
    if !numbers.is_empty() {
        let writers = writer::writers(case, &numbers).unwrap_or_default();
        reports
            .iter_mut()
            .zip(writers)
            .for_each(|(report, writer)| report.writer = writer);
    }
    reports
}
