//! The flags that both the command line and a host program's environment can give.
//!
//! Each has a `CLSTEP_…` variable. A command parses [`Exported`] flags and hands their variables
//! to the program; the library inside the program reads them back with [`from_environment`].

mod compare;
mod emulator;
mod selection;

use std::ffi::OsString;
use std::ops::Deref;
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

pub use compare::{CompareFlags, Tolerance};
pub use emulator::{DeviceType, EmulatorFlags, LimitFlags, PROFILE_VARIABLE};
pub use selection::{LaunchPattern, Selection};

/// Separates the values of a repeatable flag in its variable.
const SEPARATOR: char = '\n';

/// Reads a group of flags from their variables alone.
pub fn from_environment<T: Args>() -> Result<T, clap::Error> {
    let command = T::augment_args(Command::new("clstep"));
    T::from_arg_matches(&command.try_get_matches_from(["clstep"])?)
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

/// Parses a count of bytes, such as `4096`, `48K` or `2G`.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    let sizes = parse_size::Config::new().with_binary();
    sizes
        .parse_size(text)
        .map_err(|_| "expected a number of bytes, such as 4096, 48K or 2G".into())
}

fn parse_non_negative(text: &str) -> Result<f64, String> {
    let number = text
        .parse()
        .ok()
        .filter(|x: &f64| x.is_finite() && *x >= 0.0);
    number.ok_or_else(|| "expected a number that is not negative".into())
}
