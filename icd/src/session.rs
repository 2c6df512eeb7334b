//! The emulator's session in this process, as its `CLSTEP_…` variables set it up.

use std::sync::OnceLock;

use anyhow::Context;
use clstep_compiler::Options;
use clstep_host::process;
use clstep_host::settings::{from_environment, or_exit};
use clstep_launch::Profile;
use clstep_session::{EmulatorFlags, Session};

/// The session, with the process that opened it: a forked child has nothing of its own to sum up.
static SESSION: OnceLock<(Session, u32)> = OnceLock::new();

/// Opens this process's one session, which stands in for the device `like` if there is one.
pub fn open_session(like: Option<Profile>) -> &'static Session {
    let open = || {
        process();
        let flags: EmulatorFlags = from_environment()?;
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
        process().set_exit_handler(close_session);
        Session::open(&flags, like.or(capture))
    };
    &SESSION
        .get_or_init(|| (or_exit(open()), std::process::id()))
        .0
}

extern "C" fn close_session() {
    if let Some((session, _)) = SESSION
        .get()
        .filter(|(_, process)| *process == std::process::id())
        && let Err(error) = session.finish()
    {
        process().shared.fail(error);
    }
}
