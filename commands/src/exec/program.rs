//! A host program under any command: starting it, and what its end means.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use clstep_host::{COMMAND_VARIABLE, Exported, SHARED_STATE_VARIABLE, Selection, SharedState};
use clstep_launch::shell_words;
use clstep_os as os;
use tempfile::TempDir;

use super::Environment;
use crate::{FAILURE, outputs};

pub struct HostProgram {
    pub shared: SharedState,
    /// Whether a program that launches no kernel has left the job undone.
    pub needs_launches: bool,
    program: Vec<OsString>,
    selection: Selection,
    environment: Environment,
    folder: TempDir,
}

impl HostProgram {
    pub fn new(
        program: &[OsString],
        selection: &Exported<Selection>,
        mut environment: Environment,
    ) -> Result<HostProgram> {
        outputs::protect(named_files(program))?;
        outputs::set_aside_captures()?;
        environment.extend(&outputs::variables());
        let make = || -> std::io::Result<_> {
            let folder = os::private_folder()?;
            Ok((SharedState::create(folder.path())?, folder))
        };
        let (shared, folder) = make().with_context(crate::no_temporary_folder)?;
        environment.extend(&selection.variables);
        environment.set(SHARED_STATE_VARIABLE, folder.path());
        environment.set(COMMAND_VARIABLE, debug_words(program, &environment));
        Ok(HostProgram {
            shared,
            needs_launches: !selection.is_everything(),
            program: program.to_vec(),
            selection: selection.flags.clone(),
            environment,
            folder,
        })
    }

    /// The program with its environment, not yet started.
    fn command(&self) -> Command {
        let mut command = os::program_command(&self.program[0]);
        command
            .args(&self.program[1..])
            .envs(&self.environment.variables);
        command
    }

    /// The words after `clstep debug` that name one of its launches.
    pub fn debug_target(&self, launch: u64) -> String {
        format!(
            "--launch {launch} {}",
            debug_words(&self.program, &self.environment)
        )
    }

    /// Runs the program to its end.
    pub fn run(&self) -> Result<ExitStatus> {
        let mut command = self.command();
        os::tie_to_us(&mut command);
        let mut child = os::spawn_preloaded(&mut command, self.folder.path())
            .with_context(|| format!("cannot run '{}'", self.name()))?;
        self.shared.program.store(child.id(), Relaxed);
        Ok(os::wait(&mut child)?)
    }

    /// Says what is amiss once the program has ended, and gives our own status.
    pub fn conclude(&self, status: ExitStatus, error_status: i32) -> i32 {
        let shared = &self.shared;
        if !shared.is_reached.load(Relaxed) {
            outputs::discard();
        }
        if let messages @ [_, ..] = &shared.redirected_messages()[..] {
            eprintln!("clstep: this went to a stderr that the program had redirected:");
            messages.iter().for_each(|line| eprintln!("  {line}"));
        }
        if os::has_crashed(status) {
            eprintln!("clstep: '{}' ended with {status}", self.name());
        }
        let is_crash_explained = self.tell_of_vulkan(status);
        if !status.success()
            && !shared.is_stopped.load(Relaxed)
            && let lines @ [_, ..] = &shared.strictness()[..]
        {
            eprintln!("clstep: the program may have failed on what a device is allowed to do:");
            lines.iter().for_each(|line| eprintln!("  {line}"));
            eprintln!("  `--checks default,no-host-race` makes the emulator forgiving");
        }
        if let unchecked @ 1.. = shared.unchecked.load(Relaxed) {
            let all = shared.launches.load(Relaxed);
            eprintln!("clstep: {unchecked} of {all} launches could not be checked");
        }
        let problem = self
            .problem()
            .inspect(|problem| eprintln!("error: {problem}"));
        match os::code(status) {
            _ if is_crash_explained && error_status != 0 => error_status,
            own if own != 0 && !shared.is_stopped.load(Relaxed) => own,
            _ if problem.is_some() || shared.failures.load(Relaxed) > 0 => FAILURE,
            _ if shared.faults.load(Relaxed) > 0 => error_status,
            _ => 0,
        }
    }

    /// A dispatch runs on the driver whatever its faults. Gives whether those account for a crash.
    fn tell_of_vulkan(&self, status: ExitStatus) -> bool {
        let (shared, name) = (&self.shared, self.name());
        if !shared.uses_vulkan.load(Relaxed) || shared.is_stopped.load(Relaxed) {
            return false;
        }
        if shared.launches.load(Relaxed) == 0 {
            if !self.needs_launches {
                eprintln!("clstep: '{name}' used Vulkan, but submitted no compute dispatch");
            }
            return false;
        }
        if let Some((first, count)) = shared.unfinished_launches() {
            let later = match count - 1 {
                0 => String::new(),
                later => format!("; {later} more had been submitted, and were not checked"),
            };
            shared.fail(format!(
                "'{name}' ended while the device was at {first}{later}"
            ));
        }
        let is_explained = os::has_crashed(status) && shared.faults.load(Relaxed) > 0;
        if is_explained {
            eprintln!("clstep: what was found above may well have crashed the driver");
        }
        is_explained
    }

    fn problem(&self) -> Option<String> {
        let name = self.name();
        if let unreached @ [_, ..] = &os::unreached_programs(self.folder.path())[..] {
            return Some(unreached.join("; "));
        }
        if !self.shared.is_reached.load(Relaxed) {
            return Some(format!(
                "'{name}' never reached clstep: {}",
                self.likely_reason()
            ));
        }
        unmet_selection(&self.shared, &self.selection, name).filter(|_| self.needs_launches)
    }

    fn likely_reason(&self) -> String {
        let path = Path::new(&self.program[0]);
        let has = |word: &str| self.program.iter().any(|given| given == word);
        let known = match path.file_name().and_then(|name| name.to_str()) {
            Some("sudo" | "doas" | "su") => "it drops clstep's variables; run clstep inside it",
            Some("env") if has("-i") || has("-") => {
                "it drops clstep's variables; run clstep inside it"
            }
            Some("docker" | "podman" | "ssh" | "flatpak" | "snap" | "srun") => {
                "it runs the program elsewhere, without clstep's variables; run clstep there"
            }
            _ if which::which(path).is_ok_and(|found| os::is_privileged(&found)) => {
                "it is setuid or setgid, and so ignores clstep's variables"
            }
            _ => {
                let mut variables = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].into_iter();
                let bypass = variables.find(|name| std::env::var_os(name).is_some());
                let bypass = bypass.map_or(String::new(), |name| {
                    format!(
                        " Some, such as ncnn, go past Vulkan's loader while {name} is set: \
                         use VK_ADD_DRIVER_FILES."
                    )
                });
                return format!(
                    "it made no OpenCL or Vulkan call that clstep could see. Most likely it uses \
                     neither with these options, or was built without them. Otherwise it {}.{bypass}",
                    os::PRELOADING.obstacles
                );
            }
        };
        known.into()
    }

    fn name(&self) -> impl std::fmt::Display {
        self.program[0].display()
    }
}

/// What to say if no launch of a program was selected.
pub fn unmet_selection(
    shared: &SharedState,
    selection: &Selection,
    name: impl std::fmt::Display,
) -> Option<String> {
    if shared.selected.load(Relaxed) > 0 {
        return None;
    }
    Some(match shared.launches.load(Relaxed) {
        0 if selection.is_everything() => format!("'{name}' launched no kernel"),
        0 => format!("no launch matches the selection: '{name}' launched no kernel"),
        count => format!(
            "no launch matches the selection: '{name}' made {count}, of {}",
            shared.launched_kernels().join(", ")
        ),
    })
}

/// The program's own file, and whatever its arguments could name, also as `--flag=FILE`.
fn named_files(program: &[OsString]) -> impl Iterator<Item = PathBuf> {
    let values = program
        .iter()
        .filter_map(|word| word.to_str()?.split_once('='));
    let values = values.map(|(_, value)| PathBuf::from(value));
    let words = program[1..].iter().map(PathBuf::from);
    words.chain(values).chain(which::which(&program[0]))
}

/// The words after `clstep debug` that run a program in the same way.
fn debug_words(program: &[OsString], environment: &Environment) -> String {
    let flags = environment.debug_flags.iter().map(OsStr::new);
    shell_words(
        flags
            .chain(["--".as_ref()])
            .chain(program.iter().map(OsString::as_os_str)),
    )
}
