//! The emulator's session in this process, as its `CLSTEP_…` variables set it up.

use std::sync::OnceLock;

use anyhow::{Context, Result};
use clstep_compiler::Options;
use clstep_host::process;
use clstep_host::settings::{from_environment, or_exit};
use clstep_session::{EmulatorFlags, Session};

/// The session, with the id of the process that opened it.
static SESSION: OnceLock<(Session, u32)> = OnceLock::new();

/// This process's one session. The first call opens it.
pub fn session() -> &'static Session {
    let (session, _) = SESSION.get_or_init(|| (or_exit(open()), std::process::id()));
    session
}

fn open() -> Result<Session> {
    let process = process();
    let flags: EmulatorFlags = from_environment()?;
    // A command hands over the device's profile, but the variable may also have been set by hand.
    let like = match (&flags.like, &flags.profile) {
        (Some(capture), None) => Some(Session::profile_of_capture(capture).context("CLSTEP_LIKE")?),
        _ => None,
    };
    Options::parse(&flags.build_options.join(" ")).context("CLSTEP_BUILD_OPTIONS")?;
    process.set_exit_handler(finish);
    let session = Session::open(&flags, like)?.holding_infinities(process.shared.folder())?;
    Ok(session.reporting_failures(|error| clstep_host::process().fail_once(format!("{error:#}"))))
}

/// A forked child does nothing here, since what the session has counted is its parent's.
extern "C" fn finish() {
    crate::emulator::finish_debugging();
    crate::host_race::report_deferred();
    let Some((session, _)) = SESSION.get().filter(|it| it.1 == std::process::id()) else {
        return;
    };
    crate::probes::share_summaries(session);
    let finished = match process().shared.folder() {
        Some(_) => session.close(),
        // No command is there to sum up the probes.
        None => session.finish(),
    };
    if let Err(error) = finished {
        process().shared.fail(error);
    }
}
