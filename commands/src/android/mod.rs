//! `--android`: tracing or capturing an app on a phone, through adb.

mod adb;
mod phone;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clstep_host::app::{FOLDER, REFUSAL_FILE, SETTINGS_FILE, Settings};
use clstep_host::{Exported, InterceptMode, SHARED_STATE_VARIABLE, Selection, SharedState};
use clstep_launch::flags::parse_non_negative;
use clstep_os::{self as os, Interruption};
use tempfile::TempDir;

use self::adb::Interrupted;
use self::phone::Phone;
use crate::{FAILURE, exec, outputs};

const LIBRARY: &str = "libVkLayer_clstep.so";
/// Android kills an app that takes as much memory as a desktop can spare.
const PHONE_STAGING: &str = "512M";

#[derive(clap::Args)]
#[command(next_help_heading = "Android")]
pub struct AndroidArgs {
    /// In place of a program, start this debuggable app on the phone that adb reaches
    #[arg(long, value_name = "PACKAGE", value_parser = parse_package, conflicts_with = "words")]
    android: Option<String>,

    /// The layer that packaging/build-android makes [default: the one beside clstep]
    #[arg(long, value_name = "FILE", env = "CLSTEP_ANDROID_LAYER")]
    android_layer: Option<PathBuf>,

    /// Stop the app after this long [default: wait for its end, or for Ctrl-C]
    #[arg(long, value_name = "SECONDS", value_parser = parse_non_negative)]
    #[arg(requires = "android", conflicts_with = "words")]
    duration: Option<f64>,
}

fn parse_package(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._".contains(c);
    match text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.chars().all(is_allowed) {
        true => Ok(text.into()),
        false => Err("expected the name of an app, such as com.example.app"),
    }
}

/// What the layer is to do in the app.
pub struct Job<'a> {
    pub mode: InterceptMode,
    pub selection: &'a Exported<Selection>,
    pub variables: &'a [(OsString, OsString)],
    /// Variables that name a file or a folder, each with its name among the results.
    pub files: &'a [(&'a str, &'a str)],
    /// Where the results are unpacked, if they are to be moved and not copied.
    pub destination: Option<&'a Path>,
}

/// An app that has run, with a copy of what it left.
pub struct App {
    package: String,
    pub shared: SharedState,
    /// False if we stopped it.
    pub has_ended: bool,
    pub results: PathBuf,
    _folder: TempDir,
}

impl AndroidArgs {
    pub fn is_given(&self) -> bool {
        self.android.is_some()
    }

    /// Runs the app and hands it to `finish`, which gives the exit status. Ctrl-C ends the app, and
    /// ends us only after that.
    pub fn run(&self, job: Job, finish: impl FnOnce(&App) -> Result<i32>) -> Result<i32> {
        let handlers = adb::catch_interruptions();
        let status = self.run_app(&job).and_then(|app| finish(&app));
        let status = status.and_then(|status| outputs::commit().map(|()| status));
        drop(handlers);
        let Some(interruption) = Interruption::take() else {
            return status;
        };
        outputs::discard();
        if let Some(error) = status.err().filter(|error| !error.is::<Interrupted>()) {
            crate::show_error(&error);
        }
        Ok(interruption.pass_on())
    }

    fn run_app(&self, job: &Job) -> Result<App> {
        let package = self.android.as_deref().expect("it is given");
        let library = self.library()?;
        outputs::protect([library.clone()])?;
        let folder = match job.destination {
            Some(destination) => os::private_folder_in(destination)
                .with_context(|| outputs::cannot_write(destination))?,
            None => os::private_folder().with_context(crate::no_temporary_folder)?,
        };
        let mut phone = Phone::connect(package)?;
        let outgoing = folder.path().join("outgoing");
        write_settings(job, &phone.home, &outgoing).context("cannot write the layer's settings")?;

        let started = (phone.install(&library, &outgoing))
            .and_then(|()| phone.enable_layer())
            .and_then(|()| phone.start_app());
        let ended = started.map(|is_started| self.wait(&phone, package, is_started));
        let restored = phone.restore();
        let ended = match ended {
            Ok(ended) => ended,
            Err(error) => {
                let Err(left) = restored.and_then(|()| phone.remove_results()) else {
                    return Err(error);
                };
                crate::show_error(&error);
                return Err(left);
            }
        };
        // What has been recorded is worth having, whatever else has failed.
        let has_ended = matches!(ended, Ok(true));
        let lost = ended.err().filter(|error| !error.is::<Interrupted>());
        let problems = Vec::from_iter(lost.into_iter().chain(restored.err()));
        problems.iter().for_each(crate::show_error);
        let results = phone.pull(folder.path())?;
        let shared = SharedState::open(&results).context("the results are damaged")?;
        shared.failures.fetch_add(problems.len() as u64, Relaxed);
        if let Err(error) = phone.remove_results() {
            crate::show_error(&error);
            shared.failures.fetch_add(1, Relaxed);
        }
        if let Ok(version) = fs::read_to_string(results.join(REFUSAL_FILE)) {
            bail!(
                "'{}' is of clstep {version}: build it again with packaging/build-android",
                library.display()
            );
        }
        ensure!(
            shared.is_reached.load(Relaxed),
            "{package} never reached clstep: it made no Vulkan instance, runs as a 32-bit process, \
             or Android did not load the layer{}",
            String::from_iter(phone.loader_log().iter().map(|line| format!("\n  {line}")))
        );
        Ok(App {
            package: package.into(),
            shared,
            has_ended,
            results,
            _folder: folder,
        })
    }

    fn wait(&self, phone: &Phone, package: &str, is_started: bool) -> Result<bool> {
        match is_started {
            true => {
                eprintln!("clstep: {package} is running; Ctrl-C stops it and pulls the results")
            }
            false => eprintln!(
                "clstep: {package} has no icon, so start it yourself; Ctrl-C stops it and pulls \
                 the results"
            ),
        }
        let limit = self
            .duration
            .and_then(|it| Duration::try_from_secs_f64(it).ok());
        phone.wait(is_started, limit)
    }

    fn library(&self) -> Result<PathBuf> {
        if let Some(given) = &self.android_layer {
            ensure!(
                given.is_file(),
                "--android-layer: there is no file '{}'",
                given.display()
            );
            return Ok(given.clone());
        }
        let program = std::env::current_exe()?;
        // The second is where a checkout has it.
        let places = [LIBRARY.into(), format!("../packages/{LIBRARY}")];
        let mut places = places.iter().map(|place| program.with_file_name(place));
        places.find(|place| place.is_file()).with_context(|| {
            format!(
                "there is no {LIBRARY} beside '{}': make it with packaging/build-android, and put \
                 it there or name it with --android-layer",
                program.display()
            )
        })
    }
}

/// Makes the folder as the app is to find it.
fn write_settings(job: &Job, home: &str, folder: &Path) -> Result<()> {
    let given = job.variables.iter().chain(&job.selection.variables);
    let text = |word: &OsString| word.to_string_lossy().into_owned();
    let mut variables = BTreeMap::from_iter(given.map(|(name, value)| (text(name), text(value))));
    let staging = variables.entry("CLSTEP_MAX_STAGING".into());
    staging.or_insert(PHONE_STAGING.into());
    variables.insert(InterceptMode::VARIABLE.into(), job.mode.name().into());
    variables.insert(SHARED_STATE_VARIABLE.into(), format!("{home}/{FOLDER}"));
    for (variable, name) in job.files {
        variables.insert((*variable).into(), format!("{home}/{FOLDER}/{name}"));
    }
    fs::create_dir(folder)?;
    SharedState::create(folder)?;
    let settings = serde_json::to_vec(&Settings::new(variables))?;
    Ok(fs::write(folder.join(SETTINGS_FILE), settings)?)
}

impl App {
    /// Says what is amiss, and gives our status.
    pub fn conclude(&self, selection: &Selection, needs_launches: bool) -> i32 {
        // An app's stderr goes nowhere.
        for line in self.shared.redirected_messages() {
            eprintln!("{line}");
        }
        let problem = exec::unmet_selection(&self.shared, selection, &self.package)
            .filter(|_| needs_launches || !selection.is_everything())
            .inspect(|problem| eprintln!("error: {problem}"));
        match problem.is_some() || self.shared.failures.load(Relaxed) > 0 {
            true => FAILURE,
            false => 0,
        }
    }
}
