//! The emulator in this process: it runs launches, and reports what they and the calls do wrong.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use clstep_compiler::{self as compiler, Probe, Target};
use clstep_findings::{FailedCall, Fault, Findings, HostFault, Triage};
use clstep_host::{NumberedLaunch, process};
use clstep_launch::Profile;
use clstep_os as os;
use clstep_runtime::{
    self as runtime, AllocationTable, Checks, End, Finding, Kind, Launch, LaunchError, Outcome,
    ProbeSettings, Settings,
};
use clstep_session::{Origin, Session};
use clstep_stepping::Debuggee;
use parking_lot::Mutex;

use crate::{debugged, interrupt, journal, recording, results, session};

pub struct Emulator {
    session: &'static Session,
    target: Target,
    /// For the launches that the selection leaves out.
    unselected: Settings,
    /// Launches take turns, so that their prints do not mix. A forked child makes a lock of its own,
    /// since the thread that held its parent's is gone.
    turn: Mutex<(u32, Arc<Mutex<()>>)>,
    allocations: Arc<AllocationTable>,
    debuggee: Option<Debuggee>,
}

static EMULATOR: OnceLock<Emulator> = OnceLock::new();

pub fn emulator() -> &'static Emulator {
    EMULATOR.get_or_init(|| {
        let session = session();
        let debuggee = debugged::debuggee(session);
        // A picture or the debugger may show bytes that an unselected launch left unwritten.
        let follows_unwritten = (debuggee.as_ref().is_some_and(Debuggee::opens_at_a_line)
            || results::has_views())
            && session.settings().checks.has(Kind::Uninitialized);
        let own = session.settings();
        let checks = match follows_unwritten {
            _ if recording::is_requested() => own.checks,
            true => Checks::BOUNDS.with(Kind::Uninitialized),
            false => Checks::BOUNDS,
        };
        Emulator {
            session,
            target: session.profile().target(),
            unselected: Settings {
                checks,
                counting: runtime::Counting {
                    coverage: own.counting.coverage,
                    ..Default::default()
                },
                probes: ProbeSettings {
                    is_on: false,
                    ..own.probes.clone()
                },
                ..own.clone()
            },
            turn: Mutex::default(),
            allocations: Arc::default(),
            debuggee,
        }
    })
}

/// Lets the debugger, if there is one, stop once more as the process exits.
pub(crate) fn finish_debugging() {
    if let Some(debuggee) = EMULATOR.get().and_then(|it| it.debuggee.as_ref()) {
        debuggee.program_ending();
    }
}

/// A launch was interrupted or could not run. The user has been told.
pub struct Unfinished;

impl Emulator {
    pub fn profile(&self) -> &Profile {
        self.session.profile()
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn sub_group_size(&self) -> u64 {
        self.session.settings().sub_group_size.into()
    }

    pub(crate) fn checks(&self) -> Checks {
        self.session.settings().checks
    }

    pub fn is_debugged(&self) -> bool {
        self.debuggee.is_some()
    }

    pub fn probes(&self) -> &[Probe] {
        &self.session.flags().probes
    }

    /// A build's options, followed by those of `--build-options`.
    pub fn with_build_options(&self, options: &str) -> String {
        format!("{options} {}", self.session.flags().build_options.join(" "))
    }

    /// Makes a linked program ready to run.
    pub fn load(&self, linked: &compiler::Linked) -> Result<Arc<runtime::Program>, LaunchError> {
        crate::probes::note(self.probes(), &linked.probes);
        self.session.cover(&linked.module);
        let program = runtime::Program::in_host(linked.module.clone(), &self.allocations)?;
        if let Some(recorder) = recording::recorder() {
            recorder.program_built(&program, linked);
        }
        if let Some(debuggee) = &self.debuggee {
            debuggee.program_built(&program, linked);
        }
        Ok(program)
    }

    /// Runs a launch and reports its findings. Ends the program if it was the last that is wanted.
    pub fn run(&self, launch: &Launch, numbered: NumberedLaunch) -> Result<(), Unfinished> {
        let sub_group_size = self.session.settings().sub_group_size;
        self.run_with(launch, numbered, sub_group_size).map(drop)
    }

    /// The same with sub-groups of this size. Gives how it ended.
    pub fn run_with(
        &self,
        launch: &Launch,
        numbered: NumberedLaunch,
        sub_group_size: u32,
    ) -> Result<End, Unfinished> {
        let turn = self.own_turn();
        let _turn = turn.lock();
        let settings = &Settings {
            sub_group_size,
            ..self.settings(numbered)
        };
        let kernel = &launch.kernel().title();
        if !launch.module().prints.is_empty() {
            os::flush_streams();
        }
        recording::record(|it| match launch.validate() {
            Ok(()) => it.begin_launch(launch, settings, numbered.number, numbered.is_selected),
            Err(_) => Ok(()),
        });
        let report = |mut outcome: Outcome| {
            recording::record(|it| it.end_launch(launch, Some(&outcome)));
            crate::probes::share_summaries(self.session);
            self.session.cover_launch(launch, &outcome.counts);
            let findings = std::mem::take(&mut outcome.findings);
            let triage = findings.triage(|finding| {
                // An unselected launch has more checks only for the sake of others, or of the debugger.
                let is_added =
                    finding.kind != Kind::OutOfBounds && settings.checks.has(finding.kind);
                !numbered.is_selected && is_added || self.session.is_suppressed(kernel, finding)
            });
            self.report_launch(kernel, numbered.number, &triage);
            outcome
        };
        let run = || {
            interrupt::deferring(|control| self.session.run(launch, settings, control).map(report))
        };
        let outcome = match &self.debuggee {
            Some(debuggee) => debuggee
                .run(launch, settings, numbered.number, numbered.is_selected, run)
                .map(report),
            None => run(),
        };
        let result = match outcome.map(|outcome| outcome.end) {
            Ok(End::Finished) if numbered.is_selected => {
                results::deliver(self.session, launch, numbered.number);
                Ok(End::Finished)
            }
            Ok(end @ (End::Finished | End::TimedOut)) => Ok(end),
            // Its results are not whole, even if its findings are suppressed.
            Ok(end @ (End::GivenUp | End::Deadlocked)) => {
                process().shared.faults.fetch_add(1, Relaxed);
                Ok(end)
            }
            Ok(End::Interrupted) => Err(Unfinished),
            Err(error) => {
                recording::record(|it| it.end_launch(launch, None));
                process().fail_once(format!("cannot run `{kernel}`: {error}"));
                Err(Unfinished)
            }
        };
        if numbered.is_last || self.debuggee.as_ref().is_some_and(Debuggee::is_killed) {
            process().stop();
        }
        result
    }

    fn settings(&self, numbered: NumberedLaunch) -> Settings {
        let own = self.session.settings();
        let mut settings = match numbered.is_selected {
            true => own.clone(),
            false => self.unselected.clone(),
        };
        settings.launch = numbered.number;
        if (self.debuggee.as_ref()).is_some_and(|it| it.awaits(numbered.number)) {
            settings.checks = own.checks;
        }
        if recording::recorder().is_some() {
            settings.is_repeatable = true;
            // A race must be found, so that its results are recorded, or come out the same in a replay.
            match own.checks.has(Kind::DataRace) {
                true => settings.checks = settings.checks.with(Kind::DataRace),
                false => settings.is_serial = true,
            }
        }
        settings
    }

    fn own_turn(&self) -> Arc<Mutex<()>> {
        let (mut turn, process) = (self.turn.lock(), std::process::id());
        if turn.0 != process {
            *turn = (process, Arc::default());
        }
        turn.1.clone()
    }

    /// Reports what was found out about a launch from outside it. Gives the finding, unless it is
    /// suppressed.
    pub fn report_finding(&self, kernel: &str, launch: u64, finding: Finding) -> Option<Finding> {
        let findings = Findings::from(finding);
        let mut triage = findings.triage(|it| self.session.is_suppressed(kernel, it));
        self.report_launch(kernel, launch, &triage);
        triage.shown.pop()
    }

    fn report_launch(&self, kernel: &str, launch: u64, triage: &Triage) {
        if !triage.shown.is_empty() {
            let target = process().debug_target(launch);
            self.report(
                Origin {
                    launch,
                    kernel,
                    debug_target: Some(&target),
                },
                triage,
            );
        }
    }

    pub fn report_call(&self, call: FailedCall) {
        if self.session.settings().checks.has(Kind::Api) {
            let failed = Finding::from(call);
            let triage = Findings::from(failed).triage(|it| self.session.is_suppressed("", it));
            let origin = Origin {
                launch: 0,
                kernel: "",
                debug_target: None,
            };
            self.report(origin, &triage);
        }
    }

    pub(crate) fn report_host(&self, fault: HostFault) {
        if self.checks().has(fault.misuse.kind()) {
            let mut actors = std::iter::once(&fault.actor).chain(&fault.earlier);
            let launch = actors.find_map(|actor| actor.launch.clone());
            let (launch, kernel) = launch.unwrap_or_default();
            let findings = Findings::from(Finding::from(fault));
            let origin = Origin {
                launch,
                kernel: &kernel,
                debug_target: None,
            };
            self.report(
                origin,
                &findings.triage(|it| self.session.is_suppressed(&kernel, it)),
            );
        }
    }

    fn report(&self, origin: Origin, triage: &Triage) {
        for finding in &triage.shown {
            match journal::append(origin, finding) {
                Ok(false)
                    if self.session.flags().log.is_none() && !self.session.holds_back(finding) =>
                {
                    keep_if_redirected(origin, finding)
                }
                // The log, the command or the journal's reader shows it.
                Ok(_) => {}
                Err(error) => process().fail_once(format!("cannot write the journal: {error}")),
            }
        }
        self.session.report_triaged(origin, triage);
        process()
            .shared
            .faults
            .fetch_add(triage.shown.len() as u64, Relaxed);
    }
}

/// Keeps a line about a finding for the command to repeat, the first time that the finding comes.
fn keep_if_redirected(origin: Origin, finding: &Finding) {
    let (kind, message) = (finding.kind.name(), &finding.message);
    let place = |finding: &Finding| {
        let at = finding.location();
        at.map_or(String::new(), |at| format!("{}:{}: ", at.file, at.line))
    };
    let call = match &finding.fault {
        Fault::Call(call) => format!("{} {}", call.function, call.code),
        _ => String::new(),
    };
    if process().is_new_message(&format!("{kind}{}{call}", place(finding))) {
        let shown = session().with_files(origin, finding);
        let note = String::from_iter(shown.notes.iter().map(|it| format!(" ({it})")));
        let line = format!("error[{kind}]: {}{message}{note}", place(&shown));
        process().shared.keep_if_redirected(&line);
    }
}
