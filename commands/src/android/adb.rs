//! Runs adb, and says why a step failed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use clstep_launch::posix_words;
use clstep_os as os;

/// How long a phone may be silent before it counts as gone.
const PATIENCE: Duration = Duration::from_secs(60);

/// What adb or the phone says, and what to do about it.
const ADVICE: [(&str, &str); 8] = [
    (
        "no devices",
        "connect the phone, and turn on USB debugging in its developer options",
    ),
    (
        "more than one",
        "set ANDROID_SERIAL to one of those that `adb devices` lists",
    ),
    (
        "unauthorized",
        "unlock the phone, and allow USB debugging from this computer",
    ),
    ("offline", "connect the phone again"),
    (
        "unknown package",
        "`adb shell pm list packages` lists the apps that are installed",
    ),
    (
        "not debuggable",
        "install a debug build, or one with android:debuggable=\"true\"",
    ),
    (
        "SecurityException",
        "allow USB debugging to change settings, in the developer options",
    ),
    ("No space left", "free some of the phone's storage"),
];

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ctrl-C has ended a step.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub fn catch_interruptions() -> os::Handlers {
    // SAFETY: it only stores to an atomic.
    unsafe { os::catch_interruptions(|| IS_INTERRUPTED.store(true, Relaxed)) }
}

/// Fails once for each Ctrl-C.
pub fn heed_interruption() -> Result<()> {
    match IS_INTERRUPTED.swap(false, Relaxed) {
        true => bail!(Interrupted),
        false => Ok(()),
    }
}

#[derive(Clone)]
pub struct Adb {
    program: PathBuf,
    is_interruptible: bool,
}

impl Adb {
    pub fn find() -> Result<Adb> {
        let in_sdk = |variable| {
            let tools = PathBuf::from(env::var_os(variable)?).join("platform-tools");
            which::which(tools.join("adb")).ok()
        };
        let program = (which::which("adb").ok())
            .or_else(|| {
                ["ANDROID_HOME", "ANDROID_SDK_ROOT"]
                    .into_iter()
                    .find_map(in_sdk)
            })
            .context(
                "--android needs `adb`, which is not on the PATH: install Android's platform tools \
                 (Debian and Ubuntu: apt install adb)",
            )?;
        Ok(Adb {
            program,
            is_interruptible: true,
        })
    }

    /// For the steps that must be done whatever the user presses.
    pub fn uninterruptible(&self) -> Adb {
        Adb {
            is_interruptible: false,
            ..self.clone()
        }
    }

    /// Runs a command on the phone, and gives what it prints.
    pub fn shell(&self, words: &[&str]) -> Result<String> {
        self.text(&["shell".as_ref(), posix_words(words).as_ref()])
    }

    /// The same without the last line end.
    pub fn text(&self, args: &[&OsStr]) -> Result<String> {
        Ok(contents(self.output(args)?)?
            .trim_end_matches(['\r', '\n'])
            .into())
    }

    /// Output goes to files, since a server that adb starts would keep a pipe open.
    pub fn output(&self, args: &[&OsStr]) -> Result<File> {
        let temporary = || tempfile::tempfile().with_context(crate::no_temporary_folder);
        let (mut stdout, stderr) = (temporary()?, temporary()?);
        let mut command = Command::new(&self.program);
        command.args(args).stdin(Stdio::null());
        command
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        // Ctrl-C is for us alone.
        os::set_apart(&mut command);
        let name = format!("`adb {}`", args.join(" ".as_ref()).display());
        self.heed_interruption()?;
        let mut child = (command.spawn()).with_context(|| format!("cannot run {name}"))?;

        let (mut size, mut last_heard) = (0, Instant::now());
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            let now = stdout.metadata()?.len();
            if std::mem::replace(&mut size, now) != now {
                last_heard = Instant::now();
            }
            let interruption = self.heed_interruption();
            if interruption.is_err() || last_heard.elapsed() > PATIENCE {
                child.kill().and_then(|()| child.wait())?;
                interruption?;
                bail!("{name} gave no answer in {PATIENCE:?}");
            }
            thread::sleep(Duration::from_millis(5));
        };
        if !status.success() {
            let said = contents(stderr)? + &contents(stdout)?;
            match said.trim() {
                "" => bail!("{name} ended with {status}"),
                said => bail!("{name} said: {}", with_advice(said)),
            }
        }
        stdout.rewind()?;
        Ok(stdout)
    }

    fn heed_interruption(&self) -> Result<()> {
        match self.is_interruptible {
            true => heed_interruption(),
            false => Ok(()),
        }
    }
}

fn with_advice(said: &str) -> String {
    let start = Vec::from_iter(said.lines().take(4)).join("\n  ");
    match ADVICE.iter().find(|(symptom, _)| said.contains(symptom)) {
        Some((_, advice)) => format!("{start}\n  help: {advice}"),
        None => start,
    }
}

/// No more than a message can use.
pub fn contents(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(1 << 20).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
