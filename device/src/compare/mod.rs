//! Repeats a launch on the emulator, and says whether and where a device's result differs.

pub(crate) mod case;
mod emulated;
mod html;
pub(crate) mod printed;
mod report;
pub(crate) mod writer;

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Result, bail};
use clstep_compiler::{Probe, ProbeError};
use clstep_launch::flags::CompareFlags;
use clstep_launch::{CaptureWriter, Outcome, Profile, Snapshot, shell_words};
use clstep_runtime::{Control, Output};
use clstep_session::{Origin, Session};
use parking_lot::Mutex;

use self::case::{Case, Run};
use self::emulated::Build;
pub use self::emulated::Emulated;
pub use self::report::Verdict;
use self::report::{Comparison, buffer_reports, one_line};
use crate::Device;
use crate::explain::{self, Explanation};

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

/// Hears how each probe has fared in a program.
type NoteProbes = fn(&[Probe], &[Result<(), ProbeError>]);

/// Compares launches, and reports each through a session.
pub struct Comparer {
    flags: CompareFlags,
    /// Whether the emulator's prints and the verdict are this process's output. In a host program
    /// they are not.
    owns_stdout: bool,
    note_probes: NoteProbes,
    builds: Mutex<VecDeque<Arc<Build>>>,
    captures: Option<Mutex<CaptureWriter>>,
}

impl Comparer {
    /// For the launches of a host program.
    pub fn new(flags: CompareFlags, note_probes: NoteProbes) -> Comparer {
        let captures = flags
            .output
            .as_ref()
            .map(|folder| Mutex::new(CaptureWriter::new(folder, u64::MAX)));
        Comparer {
            flags,
            owns_stdout: false,
            note_probes,
            builds: Mutex::default(),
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

    /// Begins the page that the flags name. A command does this once, before any comparison.
    pub fn start_files(flags: &CompareFlags) -> Result<()> {
        flags.html.as_deref().map_or(Ok(()), html::start)
    }

    /// Runs a program's launch on the emulator, for the device that the program has chosen.
    pub fn emulate_for(
        &self,
        session: &Session,
        origin: Origin,
        snapshot: &Snapshot,
        device: &Device,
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
            Witness::Live(device),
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
            is_serial: ours.is_serial,
        };
        let printed = case.print_difference(&ours.run);
        let mut is_identical = printed.is_none();
        case.differences(&ours.run.memories, &theirs.memories, |_, _| {
            is_identical = false
        });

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

    /// Saves the launch if the flags ask for that, and gives the words that name the capture.
    fn save(&self, case: &Case, origin: Origin) -> Option<String> {
        let mut writer = self.captures.as_ref()?.lock();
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
