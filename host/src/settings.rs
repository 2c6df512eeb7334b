//! How settings travel from a command to the library inside a host program.
//!
//! Each flag has a `CLSTEP_…` variable. A command parses [`Exported`] flags and hands their
//! variables to the program, in which [`from_environment`] reads them back.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use anyhow::{Result, anyhow};
use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use clstep_os as os;

/// Separates the values of a repeatable flag in its variable.
pub const SEPARATOR: char = '\n';

/// What is done with a program's calls to a real device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InterceptMode {
    Trace,
    Capture,
    Compare,
}

impl InterceptMode {
    /// Holds the mode's name.
    pub const VARIABLE: &str = "CLSTEP_INTERCEPT";

    pub fn name(self) -> &'static str {
        match self {
            Self::Trace => "trace",
            Self::Capture => "capture",
            Self::Compare => "compare",
        }
    }

    /// This process's mode, or `None` if it runs on the emulator.
    pub fn current() -> Option<Self> {
        static CURRENT: LazyLock<Option<InterceptMode>> = LazyLock::new(|| {
            use InterceptMode::*;
            let name = variable(InterceptMode::VARIABLE)?;
            let mut modes = [Trace, Capture, Compare].into_iter();
            modes.find(|mode| name == mode.name())
        });
        *CURRENT
    }
}

static PROVIDED: OnceLock<BTreeMap<String, String>> = OnceLock::new();

/// Adds to the environment as we read it. The real one cannot be changed under other threads.
pub(crate) fn provide(variables: BTreeMap<String, String>) {
    PROVIDED.get_or_init(|| variables);
}

pub(crate) fn variable(name: &str) -> Option<OsString> {
    let provided = PROVIDED.get().and_then(|variables| variables.get(name));
    provided.map(Into::into).or_else(|| std::env::var_os(name))
}

/// A flag as a command line would have it, if its variable was provided.
fn provided_word(flag: &Arg) -> Option<String> {
    let value = PROVIDED.get()?.get(flag.get_env()?.to_str()?)?;
    let long = flag.get_long()?;
    match flag.get_action().takes_values() {
        true => Some(format!("--{long}={value}")),
        false => {
            let parser = BoolishValueParser::new();
            let is_set = parser
                .parse_ref(&Command::default(), None, value.as_ref())
                .ok()?;
            is_set.then(|| format!("--{long}"))
        }
    }
}

/// Reads a group of flags from their variables alone.
pub fn from_environment<T: Args>() -> Result<T> {
    let mut command = T::augment_args(Command::new("clstep").no_binary_name(true));
    let words = Vec::from_iter(command.get_arguments().filter_map(provided_word));
    command
        .try_get_matches_from_mut(words)
        .and_then(|matches| T::from_arg_matches(&matches))
        .map_err(|error| name_variable(&command, &error))
}

/// clap's message names a flag, but the user has set a variable.
fn name_variable(command: &Command, error: &clap::Error) -> anyhow::Error {
    let text = error.to_string();
    let first_line = text.lines().next().unwrap_or_default();
    let message = first_line.trim_start_matches("error: ");
    let is_named = |flag: &&Arg| {
        let long = flag.get_long().unwrap_or_default();
        message.contains(&format!("'--{long} ")) || message.contains(&format!("'--{long}'"))
    };
    let flag = command.get_arguments().find(is_named);
    let variable = flag.and_then(Arg::get_env).unwrap_or("a variable".as_ref());
    anyhow!("{}: {message}", variable.display())
}

/// Ends the program if clstep cannot start in it, rather than let it run unchecked.
pub fn or_exit<T>(started: Result<T>) -> T {
    started.unwrap_or_else(|error| {
        eprintln!(
            "clstep: error: {}",
            clstep_ir::encoding::printable(&format!("{error:#}"))
        );
        os::exit_at_once(2)
    })
}

/// A group of flags, with the variables that say the same to a host program.
#[derive(Clone, Debug)]
pub struct Exported<T> {
    pub flags: T,
    /// One for each flag that was given. Paths are absolute.
    pub variables: Vec<(OsString, OsString)>,
}

impl<T> Deref for Exported<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.flags
    }
}

impl<T: Args> FromArgMatches for Exported<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let group = T::augment_args(Command::new("clstep"));
        let variables = group.get_arguments().filter_map(|flag| {
            let id = flag.get_id().as_str();
            if matches.value_source(id)? == ValueSource::DefaultValue {
                return None;
            }
            let value = match matches.try_get_one::<PathBuf>(id) {
                Ok(Some(path)) if path.exists() || flag.get_long() != Some("like") => {
                    std::path::absolute(path).ok()?.into()
                }
                _ => {
                    let values: Vec<_> = matches.get_raw(id)?.collect();
                    let separator = flag.get_value_delimiter().unwrap_or(SEPARATOR);
                    values.join(&OsString::from(separator.to_string()))
                }
            };
            Some((flag.get_env()?.to_owned(), value))
        });
        Ok(Exported {
            variables: variables.collect(),
            flags: T::from_arg_matches(matches)?,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl<T: Args> Args for Exported<T> {
    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}
