//! Takes a launch from its two results to a verdict, and publishes that.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail};
use clstep_launch::flags::CompareFlags;
use clstep_launch::{CaptureWriter, Outcome, Profile, Snapshot, shell_words};
use clstep_runtime::{Control, Output};
use clstep_session::{Origin, Session};

use crate::device::{Device, DeviceSide};
use crate::emulated::{Builds, Emulated, NO_SOURCE, NoteProbes};
use crate::experiment::{Case, Run, SharedPart, UnlistedData, ensure_no_addresses};
use crate::explain::{self, Explanation};
use crate::report::{Comparison, Judgement, Verdict, buffer_reports, html};

/// Compares launches, and reports each through a session.
pub struct Comparer {
    flags: CompareFlags,
    /// Whether the emulator's prints and the verdict go to stdout. In a host program they do not,
    /// since stdout is the program's.
    owns_stdout: bool,
    builds: Builds,
    captures: Option<CaptureWriter>,
}

impl Comparer {
    /// What the page of `--html` starts with. Each comparison is appended.
    pub const EMPTY_PAGE: &str = include_str!("report/page.html");

    /// For the launches of a host program.
    pub fn new(flags: CompareFlags, note_probes: NoteProbes) -> Comparer {
        let captures = flags.output.as_ref().map(CaptureWriter::new);
        Comparer {
            flags,
            owns_stdout: false,
            builds: Builds::new(note_probes),
            captures,
        }
    }

    /// For a launch that is the whole job.
    pub fn standalone(flags: CompareFlags) -> Comparer {
        Comparer {
            owns_stdout: true,
            ..Comparer::new(flags, |_, _| ())
        }
    }

    /// Runs a launch on the emulator, and reports its findings.
    pub fn emulate(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        side: DeviceSide,
        control: &Control,
    ) -> Result<Emulated> {
        let source = snapshot.source.as_ref().context(NO_SOURCE)?;
        let build = self.builds.get(session, source, side)?;
        Emulated::run(
            build,
            session,
            origin,
            snapshot,
            side,
            self.owns_stdout,
            control,
        )
    }

    /// Runs a program's launch on the emulator, for the device that the program has chosen.
    pub fn emulate_for(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        device: &dyn Device,
    ) -> Result<Emulated> {
        if let Some(text) = self
            .flags
            .device
            .as_ref()
            .filter(|text| !device.is_named(text))
        {
            bail!("the program itself chose this device, which is not --device {text}");
        }
        self.emulate(
            session,
            origin,
            snapshot,
            DeviceSide::Live(device),
            &Control::new(),
        )
    }

    /// Compares the two results, explains a difference, and reports.
    pub fn judge(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        ours: &Emulated,
        theirs: &Outcome,
        side: DeviceSide,
    ) -> Judgement {
        let (build, none) = (&ours.build, UnlistedData::default());
        let case = Case {
            session,
            snapshot,
            source: &build.source,
            target: &build.target,
            program: build.program.clone(),
            theirs,
            profile: &build.profile,
            device: side.live(),
            tolerance: self.flags.tolerance,
            duration: ours.duration,
            sub_group_size: ours.sub_group_size,
            is_serial: ours.is_serial,
            unlisted: &none,
            shared: &[],
        };
        let shared = match SharedPart::all(&case, &ours.run.memories) {
            Ok(shared) => shared,
            Err(error) => return self.skip(session, origin, side.name(), &error),
        };
        let case = Case {
            shared: &shared,
            ..case
        };
        let unlisted = match ensure_no_addresses(&case, &ours.run.memories)
            .and_then(|()| UnlistedData::find(&case, &ours.run.memories))
        {
            Ok(unlisted) => unlisted,
            Err(error) => return self.skip(session, origin, side.name(), &error),
        };
        let case = Case {
            unlisted: &unlisted,
            ..case
        };

        let has_reader =
            self.owns_stdout || self.flags.html.is_some() || session.flags().report.is_some();
        let (is_identical, exact) = (case.is_identical(&ours.run), case.tolerance.exact);
        let history = build.histories.of(&snapshot.kernel);
        let explanation = if is_identical {
            Explanation::default()
        } else if self.owns_stdout {
            explain::search(&case, &ours.run, &mut history.lock())
        } else {
            explain::explain(
                &case,
                &ours.run,
                &mut history.lock(),
                origin.launch,
                has_reader || exact,
            )
        };
        let verdict = match explanation.is_faulty || exact {
            _ if is_identical => Verdict::Identical,
            true => Verdict::Different,
            false => Verdict::Close,
        };
        let mut comparison = Comparison::without_buffers(&build.profile.name, verdict, None);
        if has_reader || verdict == Verdict::Different {
            (comparison.buffers, comparison.unlisted) =
                buffer_reports(&case, &ours.run, &explanation);
            comparison.printed = case.print_difference(&ours.run);
        }
        comparison.explanation = explanation;
        let saved = (verdict == Verdict::Different)
            .then(|| self.save(&case, origin))
            .flatten();
        let target = saved.as_deref().or(origin.debug_target);
        let target = target.map(|it| ours.debug_flag.clone() + it);
        let origin = Origin {
            debug_target: target.as_deref(),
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
    ) -> Judgement {
        let reason = Some(format!("{reason:#}"));
        let comparison = Comparison::without_buffers(device, Verdict::Skipped, reason);
        self.publish(session, origin, &comparison, None)
    }

    /// Reports a launch that ended on the emulator, but crashed or hung on the device.
    pub fn report_no_result(
        &self,
        session: &Session,
        origin: Origin,
        ours: &Emulated,
        reason: String,
    ) -> Judgement {
        let mut comparison =
            Comparison::without_buffers(&ours.build.profile.name, Verdict::Different, Some(reason));
        comparison.explanation.causes = explain::without_result(&ours.run.findings);
        self.publish(session, origin, &comparison, None)
    }

    /// Saves the launch if the flags ask for that, and gives the words that name the capture.
    fn save(&self, case: &Case, origin: Origin) -> Option<String> {
        let writer = self.captures.as_ref()?;
        let entry = (case.source.spirv.as_ref()).and_then(|it| it.shader.entry.as_ref());
        let snapshot = Snapshot {
            kernel: entry.unwrap_or(&case.snapshot.kernel).clone(),
            source: Some(case.source.clone()),
            ..case.snapshot.clone()
        };
        let profile = Profile {
            sub_group_size: case.sub_group_size,
            ..case.profile.clone()
        };
        let saved = writer.save_as(
            origin.launch,
            &case.snapshot.kernel,
            &snapshot,
            Some(case.module()),
            &profile,
        );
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
    ) -> Judgement {
        if session.flags().report.is_some() {
            session.record("comparison", origin, comparison.to_json());
        }
        if let Some(path) = &self.flags.html {
            session.note_failure(html::append(path, origin, comparison, run));
        }
        let judgement = comparison.judgement(origin);
        let text = &judgement.text;
        match (comparison.verdict, comparison.explanation.found_in) {
            (Verdict::Different, Some(earlier)) => {
                let headline = comparison.headline(origin);
                session.write_message(&format!("different: {headline}, like launch {earlier}\n"));
            }
            (Verdict::Different | Verdict::Skipped, _) => session.write_message(text),
            // A program ends with a summary of the rest.
            _ if !self.owns_stdout => {}
            (Verdict::Close, _) => session.text(clstep_ir::encoding::printable(text).as_bytes()),
            (Verdict::Identical, _) if std::io::stderr().is_terminal() => {
                session.write_message(text)
            }
            (Verdict::Identical, _) => {}
        }
        judgement
    }
}
