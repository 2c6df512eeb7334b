//! The steps on the phone, each with what undoes it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clstep_host::app::FOLDER;
use clstep_launch::{posix_words, shell_words};

use super::LIBRARY;
use super::adb::{self, Adb, Interrupted};

/// Android 11, from which on the C library can unwind a panic.
const OLDEST_SDK: u32 = 30;
const POLL: Duration = Duration::from_millis(250);

pub struct Phone<'a> {
    adb: Adb,
    package: &'a str,
    /// The app's own folder.
    pub home: String,
    /// Commands that put back what has been changed, the first change first.
    undo: Vec<Vec<String>>,
}

impl<'a> Phone<'a> {
    /// Checks that there is a phone, and that the app can take a layer. It changes nothing.
    pub fn connect(package: &'a str) -> Result<Phone<'a>> {
        let adb = Adb::find()?;
        (adb.text(&["get-state".as_ref()])).context("cannot reach the phone")?;
        let property = |name| (adb.shell(&["getprop", name])).context("cannot identify the phone");
        let abis = property("ro.product.cpu.abilist")?;
        ensure!(
            abis.is_empty() || abis.split(',').any(|abi| abi == "arm64-v8a"),
            "the layer is for arm64-v8a, but the phone runs {abis}"
        );
        if let Ok(sdk @ ..OLDEST_SDK) = property("ro.build.version.sdk")?.parse() {
            bail!(
                "the layer needs Android 11 (API level {OLDEST_SDK}), but the phone has level {sdk}"
            );
        }
        let home = adb.shell(&["run-as", package, "pwd"]);
        Ok(Phone {
            home: home.with_context(|| format!("cannot enter the folder of {package}"))?,
            adb,
            package,
            undo: Vec::new(),
        })
    }

    /// Puts the library, and the files of a folder, into the app's folder.
    pub fn install(&mut self, library: &Path, folder: &Path) -> Result<()> {
        let package = self.package;
        let mut install = || {
            self.adb.shell(&["am", "force-stop", package])?;
            self.remove_results()?;
            self.will_run(&["run-as", package, "rm", "-f", LIBRARY]);
            self.copy(library, LIBRARY)?;
            self.adb.shell(&["run-as", package, "mkdir", FOLDER])?;
            folder.read_dir()?.try_for_each(|entry| {
                let entry = entry?;
                let name = format!("{FOLDER}/{}", entry.file_name().display());
                self.copy(&entry.path(), &name)
            })
        };
        install().context("cannot copy the layer into the app's folder")
    }

    /// adb cannot write to the app's folder, but the app can read from this one.
    fn copy(&mut self, file: &Path, name: &str) -> Result<()> {
        let stop = format!("/data/local/tmp/clstep-{}", std::process::id());
        self.will_run(&["rm", "-f", &stop]);
        let file = std::path::absolute(file)?;
        self.adb
            .text(&["push".as_ref(), file.as_ref(), stop.as_ref()])?;
        self.adb
            .shell(&["run-as", self.package, "cp", &stop, name])?;
        Ok(())
    }

    pub fn enable_layer(&mut self) -> Result<()> {
        let layer = clstep_vulkan::LAYER_NAME.to_string_lossy();
        let settings = [
            ("gpu_debug_layers", &*layer),
            ("gpu_debug_app", self.package),
            ("enable_gpu_debug_layers", "1"),
        ];
        let read = settings.map(|(name, _)| self.adb.shell(&["settings", "get", "global", name]));
        let before = read.into_iter().collect::<Result<Vec<_>>>();
        let before = before.context("cannot read the phone's settings")?;
        // They are then those of a run that was killed, and not the user's.
        let is_left_over = before[0] == layer;
        for ((name, value), before) in settings.into_iter().zip(before) {
            match is_left_over || before == "null" {
                true => self.will_run(&["settings", "delete", "global", name]),
                false => self.will_run(&["settings", "put", "global", name, &before]),
            }
            let put = self.adb.shell(&["settings", "put", "global", name, value]);
            put.with_context(|| format!("cannot change the phone's setting {name}"))?;
        }
        Ok(())
    }

    /// False if the app has no icon, so that the user must start it.
    pub fn start_app(&mut self) -> Result<bool> {
        const LAUNCHER: &str = "android.intent.category.LAUNCHER";
        let package = self.package;
        self.will_run(&["am", "force-stop", package]);
        let start = || {
            let resolve = [
                "cmd",
                "package",
                "resolve-activity",
                "--brief",
                "-c",
                LAUNCHER,
                package,
            ];
            let found = self.adb.shell(&resolve)?;
            let is_activity = |line: &&str| line.starts_with(&format!("{package}/"));
            let Some(activity) = found.lines().map(str::trim).find(is_activity) else {
                return Ok(false);
            };
            // It tells of a failure in words alone.
            let said = self.adb.shell(&["am", "start", "-W", "-n", activity])?;
            match said.lines().rfind(|line| line.starts_with("Error")) {
                Some(line) => bail!("`am start` said: {line}"),
                None => Ok(true),
            }
        };
        start().with_context(|| format!("cannot start {package}"))
    }

    /// Waits for the app's first process to end. False if the time is up before that.
    pub fn wait(&self, is_started: bool, limit: Option<Duration>) -> Result<bool> {
        let (start, mut first) = (Instant::now(), None);
        // `pidof` fails where it finds nothing, but adb is to fail only if the phone is gone.
        let command = format!("pidof {} || true", self.package);
        while limit.is_none_or(|limit| start.elapsed() < limit) {
            let running = self.adb.text(&["shell".as_ref(), command.as_ref()]);
            let running = running.context("the phone was lost while the app ran")?;
            let mut running = running.split_whitespace().map(str::to_owned);
            match &first {
                Some(first) if running.any(|process| process == *first) => {}
                Some(_) => return Ok(true),
                None => first = running.next(),
            }
            if is_started && first.is_none() {
                return Ok(true);
            }
            thread::sleep(POLL);
        }
        Ok(false)
    }

    /// Stops the app, and undoes every change but the folder of results.
    pub fn restore(&mut self) -> Result<()> {
        let adb = self.adb.uninterruptible();
        let (mut left, mut first_error) = (String::new(), None);
        for words in self.undo.drain(..).rev() {
            let words = Vec::from_iter(words.iter().map(String::as_str));
            if let Err(error) = adb.shell(&words) {
                left += &format!("\n    adb shell {}", shell_words([posix_words(words)]));
                first_error.get_or_insert(error);
            }
        }
        // A Ctrl-C in the meantime has asked for no more than this.
        let _ = adb::heed_interruption();
        match first_error {
            Some(error) => {
                bail!("cannot put the phone back as it was: {error:#}\n  run these:{left}")
            }
            None => Ok(()),
        }
    }

    /// Copies the folder of results into a folder here, and gives the copy's path.
    pub fn pull(&self, into: &Path) -> Result<PathBuf> {
        let command = posix_words(["run-as", self.package, "tar", "-cf", "-", FOLDER]);
        let archive = self.adb.output(&["exec-out".as_ref(), command.as_ref()]);
        let pulled = archive.and_then(|archive| unpack(archive, into));
        pulled.map(|()| into.join(FOLDER)).map_err(|error| {
            let cause = match error.is::<Interrupted>() {
                true => "it was interrupted".into(),
                false => format!("{error:#}"),
            };
            anyhow::anyhow!(
                "cannot pull the results: {cause}\n  they stay on the phone until the next run, \
                 and this fetches them:\n    adb exec-out {command} > results.tar"
            )
        })
    }

    pub fn remove_results(&self) -> Result<()> {
        let remove = ["run-as", self.package, "rm", "-rf", FOLDER];
        let removed = self.adb.uninterruptible().shell(&remove);
        removed.context("cannot remove the results from the phone")?;
        Ok(())
    }

    /// The last that Android's loader has logged, which says why it did not take the layer.
    pub fn loader_log(&self) -> Vec<String> {
        let log = [
            "logcat",
            "-d",
            "-v",
            "brief",
            "-s",
            "vulkan",
            "GraphicsEnvironment",
        ];
        let log = self.adb.shell(&log).unwrap_or_default();
        let lines = Vec::from_iter(log.lines().filter(|line| !line.starts_with("---")));
        let last = &lines[lines.len().saturating_sub(8)..];
        last.iter().map(|&line| line.into()).collect()
    }

    /// Notes what undoes a step, before the step: one that fails may have had its effect.
    fn will_run(&mut self, words: &[&str]) {
        let words = Vec::from_iter(words.iter().map(|&word| word.to_owned()));
        if !self.undo.contains(&words) {
            self.undo.push(words);
        }
    }
}

impl Drop for Phone<'_> {
    /// Only a panic leaves anything to undo.
    fn drop(&mut self) {
        let _ = self.restore();
    }
}

/// `adb exec-out` has no status and no stderr, so only the archive shows whether it is whole.
fn unpack(mut archive: File, into: &Path) -> Result<()> {
    let mut end = [1; 1024];
    let read = (archive.seek(SeekFrom::End(-1024))).and_then(|_| archive.read_exact(&mut end));
    if read.is_err() {
        bail!("the phone said: {}", adb::contents(archive)?.trim());
    }
    ensure!(end == [0; 1024], "the archive was cut short");
    archive.rewind()?;
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            entry.set_preserve_mtime(false);
            entry.unpack_in(into)?;
        }
    }
    Ok(())
}
