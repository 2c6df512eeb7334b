//! An editor's launch configuration, as a command line of clstep.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Clstep;

#[derive(Clone)]
pub struct Configuration {
    subject: Subject,
    cwd: PathBuf,
    /// `None` removes a variable.
    env: BTreeMap<String, Option<String>>,
    flags: Vec<String>,
    pub stops_on_entry: bool,
    pub is_debugged: bool,
}

#[derive(Clone)]
enum Subject {
    Launch(PathBuf),
    Program(String, Vec<String>),
}

impl Configuration {
    /// Editors add keys of their own, so unknown ones are no error.
    pub fn read(given: &Value) -> Result<Configuration, String> {
        let text = |key| {
            let text = field::<String>(given, key, "a string");
            text.map(|text| text.filter(|text| !text.is_empty()))
        };
        let is_set = |key| field(given, key, "true or false").map(|it| it == Some(true));
        let cwd = text("cwd")?.unwrap_or(".".into());
        let cwd = std::path::absolute(&cwd)
            .ok()
            .filter(|cwd| cwd.is_dir())
            .ok_or_else(|| format!("\"cwd\": there is no folder '{cwd}'"))?;
        let args = words(given, "args")?;
        let subject = match (text("launch")?, text("program")?) {
            (Some(_), None) if !args.is_empty() => {
                return Err("\"args\" are for a \"program\"; a launch takes \"flags\"".into());
            }
            (Some(path), None) => Subject::Launch(cwd.join(path)),
            (None, Some(program)) => Subject::Program(program, args),
            _ => {
                return Err("a configuration needs either \"launch\", a launch file, \
                            or \"program\", a host program"
                    .into());
            }
        };
        Ok(Configuration {
            subject,
            cwd,
            env: field(given, "env", "an object of strings")?.unwrap_or_default(),
            flags: words(given, "flags")?,
            stops_on_entry: is_set("stopOnEntry")?,
            is_debugged: !is_set("noDebug")?,
        })
    }

    pub fn name(&self) -> String {
        match &self.subject {
            Subject::Launch(path) => path.display().to_string(),
            Subject::Program(program, _) => program.clone(),
        }
    }

    /// Whether the stub connects as soon as the kernel has compiled, unlike in a host program.
    pub fn connects_at_once(&self) -> bool {
        self.is_debugged && matches!(self.subject, Subject::Launch(_))
    }

    /// The command, whose stub will connect to `socket`. It fails if that could not start.
    pub fn command(&self, clstep: &Clstep, socket: &Path) -> Result<Command, String> {
        let mut words: Vec<OsString> = match (&self.subject, self.is_debugged) {
            (_, true) => vec!["debug".into(), "--adapter".into(), socket.into()],
            (Subject::Launch(_), false) => vec!["run".into()],
            (Subject::Program(..), false) => vec!["exec".into()],
        };
        let flags = self.flags.iter().map(OsString::from);
        match &self.subject {
            Subject::Launch(path) => words.extend([path.into()].into_iter().chain(flags)),
            Subject::Program(program, args) => {
                self.require_program(program)?;
                words.extend(flags.chain(["--".into(), program.into()]));
                words.extend(args.iter().map(OsString::from));
            }
        }
        (clstep.check)(&words).map_err(|problem| format!("\"flags\": {problem}"))?;

        let mut command = Command::new(&clstep.executable);
        // Into a pipe, Python would print nothing until it ends.
        command.env("PYTHONUNBUFFERED", "1");
        command.args(words).current_dir(&self.cwd);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command)
    }

    fn require_program(&self, program: &str) -> Result<(), String> {
        let mut variables = self.env.iter();
        let folders = match variables.find(|(name, _)| name.eq_ignore_ascii_case("PATH")) {
            Some((_, Some(folders))) => Some(folders.into()),
            _ => std::env::var_os("PATH"),
        };
        if which::which_in(program, folders, &self.cwd).is_ok() {
            return Ok(());
        }
        Err(if self.cwd.join(program).is_file() {
            format!(
                "\"program\": '{program}' is no executable's path. For a script, name its \
                 interpreter here and the script in \"args\"; for a kernel, use \"launch\""
            )
        } else {
            format!("\"program\": cannot find '{program}'")
        })
    }
}

fn field<T: DeserializeOwned>(given: &Value, key: &str, what: &str) -> Result<Option<T>, String> {
    serde::Deserialize::deserialize(&given[key]).map_err(|_| format!("\"{key}\" must be {what}"))
}

/// A list of strings, or one string that is split as by a shell.
fn words(given: &Value, key: &str) -> Result<Vec<String>, String> {
    match given[key].as_str() {
        Some(line) => shlex::split(line).ok_or_else(|| format!("\"{key}\" has an open quote")),
        None => field(given, key, "a list of strings").map(Option::unwrap_or_default),
    }
}
