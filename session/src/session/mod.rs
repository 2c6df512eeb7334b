//! The emulator as the flags set it up, and the places where its output goes.
//!
//! Files are only appended to, a whole entry at a time, so that several processes can share them.

mod counts;
mod generated;
mod held;
mod limits;
mod progress;
mod reports;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clstep_findings::{Identity, Kind, Suppressions};
use clstep_launch::{Description, Profile, read_versioned};
use clstep_os::Appender;
use clstep_runtime::{
    Control, End, Engine, Launch, LaunchError, MAX_BAD_ACCESSES, Outcome, Output, ProbeSettings,
    Records, Settings, Summaries,
};
use parking_lot::Mutex;

use self::counts::Tallies;
use self::generated::Copies;
pub use self::generated::generated_name;
use self::held::Held;
pub use self::held::release_held;
use self::progress::Progress;
pub use self::reports::Origin;
use self::reports::Seen;
use crate::flags::EmulatorFlags;

/// What a file of generated suppressions starts with.
pub const SUPPRESSIONS_HEADER: &str = Suppressions::HEADER;

/// One for each process.
pub struct Session {
    flags: EmulatorFlags,
    profile: Profile,
    settings: Settings,
    engine: Engine,
    suppressions: Suppressions,
    report: Option<Appender>,
    log: Option<Appender>,
    printf_json: Option<Appender>,
    table: Option<Appender>,
    /// What the probes have met.
    summaries: Mutex<Summaries>,
    generated: Option<Appender>,
    generated_entries: Mutex<BTreeSet<String>>,
    copies: Copies,
    tallies: Tallies,
    /// Where infinities go, if not to the report and the log.
    held: Option<Held>,
    progress: Progress,
    seen: Mutex<BTreeMap<Identity, Seen>>,
    /// The process that has seen those findings.
    seen_by: AtomicU32,
    /// The first failure to write.
    failure: Mutex<Option<anyhow::Error>>,
    on_failure: Option<fn(anyhow::Error)>,
}

impl Session {
    /// `like` is the device to stand in for, where the caller knows one. A `--like` that names a
    /// device must be resolved by the caller, into that or into the flags' `profile`.
    pub fn open(flags: &EmulatorFlags, like: Option<Profile>) -> Result<Session> {
        let replaces_lines = flags.table.is_some() || flags.summary;
        ensure!(
            !(replaces_lines && flags.probes.is_empty()),
            "--table and --summary need a --probe, such as --probe 12:sum"
        );
        let profile = like
            .or_else(|| flags.profile.as_deref().cloned())
            .unwrap_or_default();
        let profile = flags.limits.apply(profile);
        let defaults = Settings::default();
        let timeout = flags.timeout.filter(|&seconds| seconds > 0.0);
        let settings = Settings {
            launch: defaults.launch,
            checks: flags.checks.unwrap_or(defaults.checks),
            uniform_writes: flags.uniform_writes,
            schedule: flags.schedule.unwrap_or(defaults.schedule),
            timeout: timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            is_repeatable: false,
            is_serial: false,
            sub_group_size: profile.sub_group_size.max(1),
            // The device of a capture or of a Vulkan program may be a CPU, whose sub-groups are no warps.
            warp_width: match flags.like.is_some() || flags.limits.sub_group_size.is_some() {
                true => profile.sub_group_size,
                false => defaults.warp_width,
            },
            only_items: flags.only_items.clone(),
            tag: flags.tag,
            printf_json: flags.printf_json.is_some(),
            probes: ProbeSettings {
                is_on: true,
                prints: !replaces_lines,
                table: flags.table.as_ref().map(|_| flags.columns()),
            },
            counting: Tallies::counting(flags),
        };
        let append = |path: &Option<PathBuf>| path.as_deref().map(Appender::open).transpose();
        Ok(Session {
            flags: flags.clone(),
            profile,
            settings,
            engine: Engine::new(flags.threads.map(|count| count as usize)),
            suppressions: (flags.suppressions.as_deref().map(read_suppressions))
                .transpose()?
                .unwrap_or_default(),
            report: append(&flags.report)?,
            log: append(&flags.log)?,
            printf_json: append(&flags.printf_json)?,
            table: append(&flags.table)?,
            summaries: Mutex::default(),
            generated: append(&flags.gen_suppressions)?,
            generated_entries: Mutex::default(),
            copies: Copies::default(),
            tallies: Tallies::open(flags)?,
            held: None,
            progress: Progress::new(),
            seen: Mutex::default(),
            seen_by: std::process::id().into(),
            failure: Mutex::default(),
            on_failure: None,
        })
    }

    /// Hands each failure to write to `on_failure` at once, for a process that may never finish.
    pub fn reporting_failures(self, on_failure: fn(anyhow::Error)) -> Session {
        Session {
            on_failure: Some(on_failure),
            ..self
        }
    }

    /// Keeps findings of infinities in a command's folder, until it calls [`release_held`].
    pub fn holding_infinities(self, folder: Option<&Path>) -> Result<Session> {
        let folder = folder.filter(|_| self.settings.checks.has(Kind::Nan));
        let held = folder.map(|folder| Held::open(folder, &self.flags));
        Ok(Session {
            held: held.transpose()?,
            ..self
        })
    }

    /// The device of the capture at `path`.
    pub fn profile_of_capture(path: &Path) -> Result<Profile> {
        let device = Description::read(path)?.device;
        device
            .with_context(|| format!("'{}' is no capture: it describes no device", path.display()))
    }

    pub fn flags(&self) -> &EmulatorFlags {
        &self.flags
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The settings of the launch with this number.
    pub fn settings_for(&self, launch: u64) -> Settings {
        Settings {
            launch,
            ..self.settings.clone()
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Runs a launch, with its prints on stdout, a progress bar, and its counts if they are wanted.
    pub fn run(
        &self,
        launch: &Launch,
        settings: &Settings,
        control: &Control,
    ) -> Result<Outcome, LaunchError> {
        let mut outcome = self.run_into(launch, settings, self, control)?;
        if outcome.end == End::GivenUp {
            self.write_message(&format!(
                "note: `{}` seems to loop for ever, and was stopped after {MAX_BAD_ACCESSES} bad accesses in one work-group\n",
                launch.kernel().title()
            ));
        }
        if outcome.end == End::Deadlocked {
            let kernel = &launch.kernel().title();
            self.write_message(&format!(
                "note: `{kernel}` was stopped, because it could never end\n"
            ));
        }
        if self.flags.show_lanes {
            let (kernel, lanes) = (&launch.kernel().title(), outcome.lanes);
            self.write_message(&format!("note: `{kernel}` ran {lanes} at a time\n"));
        }
        self.count(launch, settings, &mut outcome.counts);
        Ok(outcome)
    }

    /// Runs a launch with a progress bar.
    pub fn run_into(
        &self,
        launch: &Launch,
        settings: &Settings,
        output: &dyn Output,
        control: &Control,
    ) -> Result<Outcome, LaunchError> {
        launch.validate()?;
        self.progress.during(launch, control, || {
            self.engine.run(launch, settings, output, control)
        })
    }

    /// Writes text for people: to stderr, or to the log.
    pub fn write_message(&self, text: &str) {
        self.write_styled(&clstep_ir::encoding::printable(text));
    }

    /// The same for a finding or a build log, whose only control characters are our own colours.
    pub fn write_styled(&self, text: &str) {
        match &self.log {
            Some(_) => self.append(&self.log, text.as_bytes()),
            None => drop(
                self.progress
                    .hidden(|| io::stderr().write_all(text.as_bytes())),
            ),
        }
    }

    /// Takes what the probes have met so far.
    pub fn take_summaries(&self) -> Summaries {
        std::mem::take(&mut self.summaries.lock())
    }

    /// Sums up the probes, and then closes.
    pub fn finish(&self) -> Result<()> {
        if let Some(summary) = crate::sum_up_probes(&self.flags, &self.take_summaries()) {
            self.text(summary.as_bytes());
        }
        self.close()
    }

    /// Says which findings came again, and fails if anything could not be written.
    pub fn close(&self) -> Result<()> {
        self.report_repeats();
        self.failure.lock().take().map_or(Ok(()), Err)
    }

    fn append(&self, appender: &Option<Appender>, bytes: &[u8]) {
        if let Some(appender) = appender.as_ref().filter(|_| !bytes.is_empty()) {
            self.note_failure(appender.append(bytes).map(drop).map_err(Into::into));
        }
    }

    /// Keeps the first failure to write for [`Session::finish`].
    pub fn note_failure(&self, result: Result<()>) {
        match (result, self.on_failure) {
            (Ok(()), _) => {}
            (Err(error), Some(on_failure)) => on_failure(error),
            (Err(error), None) => _ = self.failure.lock().get_or_insert(error),
        }
    }
}

fn read_suppressions(path: &Path) -> Result<Suppressions> {
    let suppressions: Suppressions = read_versioned(path)?;
    let checked = suppressions.validate();
    checked.map_err(|error| anyhow!("{}: {error}", path.display()))?;
    Ok(suppressions)
}

impl Output for Session {
    fn text(&self, bytes: &[u8]) {
        let bytes = &clstep_os::fit_for_stdout(bytes);
        let mut stdout = io::stdout().lock();
        match self
            .progress
            .hidden(|| stdout.write_all(bytes).and_then(|()| stdout.flush()))
        {
            // A reader such as `head` has all that it wants.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            result => self.note_failure(result.context("cannot write to stdout")),
        }
    }

    fn records(&self, records: &Records) {
        self.append(&self.printf_json, &records.json);
        self.append(&self.table, &records.rows);
        self.summaries.lock().merge(&records.summaries);
    }
}
