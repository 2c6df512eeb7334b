//! Takes a launch from its two results to a verdict, and publishes that.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail};
use clstep_launch::flags::CompareFlags;
use clstep_launch::{CaptureWriter, Outcome, Snapshot, shell_words};
use clstep_runtime::{Control, Output};
use clstep_session::{Origin, Session};

use crate::device::{Device, DeviceSide};
use crate::emulated::{Builds, Emulated, NO_SOURCE, NoteProbes};
use crate::experiment::{Case, Run};
use crate::explain::{self, Explanation};
use crate::report::{Comparison, Verdict, buffer_reports, html};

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
        Emulated::run(build, session, origin, snapshot, self.owns_stdout, control)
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
            device: side.live(),
            tolerance: self.flags.tolerance,
            duration: ours.duration,
            sub_group_size: ours.sub_group_size,
            is_serial: ours.is_serial,
        };
        let printed = case.print_difference(&ours.run);
        let mut is_identical = printed.is_none();
        case.differences(&ours.run.memories, &theirs.memories, |_, _| {
            is_identical = false
        });

        let explanation = match is_identical {
            true => Explanation::default(),
            false => explain::explain(&case, &ours.run, &build.models),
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
    pub fn report_no_result(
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

    /// Saves the launch if the flags ask for that, and gives the words that name the capture.
    fn save(&self, case: &Case, origin: Origin) -> Option<String> {
        let writer = self.captures.as_ref()?;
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
            Verdict::Different | Verdict::Skipped => session.write_message(&text),
            Verdict::Close if self.owns_stdout => session.text(text.as_bytes()),
            // The rest is shown only to someone who is watching.
            _ if !std::io::stderr().is_terminal() => {}
            _ if self.owns_stdout => session.write_message(&text),
            Verdict::Close => session.write_message(&comparison.render_close(origin)),
            Verdict::Identical => {}
        }
        comparison.verdict
    }
}
