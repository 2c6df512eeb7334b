//! What this process learns from its `CLSTEP_…` variables, and the session that they set up.

use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use clstep_compiler::Options;
use clstep_launch::flags::{self, EmulatorFlags};
use clstep_launch::{Profile, Session};
use clstep_os as os;

use crate::host::host;

/// The session, with the process that opened it: a forked child has nothing of its own to sum up.
static SESSION: OnceLock<(Session, u32)> = OnceLock::new();

/// Opens this process's one session, which stands in for the device `like` if there is one.
pub fn open_session(like: Option<Profile>) -> &'static Session {
    let open = || {
        host();
        let flags: EmulatorFlags = flags()?;
        // A command hands over the device's profile; the variable may also have been set by hand.
        let capture = flags
            .like
            .as_deref()
            .filter(|_| like.is_none() && flags.profile.is_none());
        let capture = capture
            .map(Session::profile_of_capture)
            .transpose()
            .context("CLSTEP_LIKE")?;
        Options::parse(&flags.build_options.join(" ")).context("CLSTEP_BUILD_OPTIONS")?;
        os::at_exit(close_session);
        Session::open(&flags, like.or(capture))
    };
    &SESSION
        .get_or_init(|| (or_exit(open()), std::process::id()))
        .0
}

pub extern "C" fn close_session() {
    if let Some((session, _)) = SESSION
        .get()
        .filter(|(_, process)| *process == std::process::id())
        && let Err(error) = session.finish()
    {
        host().board.fail(error);
    }
}

/// Ends the program if clstep cannot start in it: to go on would be to run it unwatched.
pub fn or_exit<T>(started: Result<T>) -> T {
    started.unwrap_or_else(|error| {
        eprintln!("clstep: error: {error:#}");
        os::exit_at_once(2)
    })
}

/// Reads a group of flags from their variables.
pub fn flags<T: clap::Args>() -> Result<T> {
    flags::from_environment().map_err(|error| {
        let message = error.to_string();
        let message = message
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        // clap names the flag, which nobody has typed.
        let group = T::augment_args(clap::Command::new("clstep"));
        let is_meant = |flag: &&clap::Arg| {
            let long = flag.get_long().unwrap_or_default();
            message.contains(&format!("'--{long} ")) || message.contains(&format!("'--{long}'"))
        };
        let variable = group
            .get_arguments()
            .find(is_meant)
            .and_then(clap::Arg::get_env);
        anyhow!(
            "{}: {message}",
            variable.unwrap_or("a variable".as_ref()).display()
        )
    })
}
