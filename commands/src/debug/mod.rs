//! `clstep debug`: a launch or a host program under gdb or lldb.
//!
//! The stub runs wherever the launches do, and connects to this command, which starts the debugger
//! and relays between the two. So the stub never waits for a debugger that will not come, and the
//! debugger hears of the program's own exit status.

mod address;
mod debugger;
mod relay;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use clstep_gdb::Invitation;
use clstep_host::{Exported, RecordingFlags};
use clstep_runtime::{Control, End, Finding, Output, Records};
use clstep_stepping::{Host, Line, WorkItem};

use self::relay::Relay;
use crate::exec::{self, Environment};
use crate::loaded::Loaded;
use crate::target::Target;

#[derive(clap::Args)]
#[command(override_usage = Target::usage("debug [OPTIONS]"))]
pub struct Args {
    #[command(flatten)]
    debugging: Flags,
    #[command(flatten)]
    recording: Exported<RecordingFlags>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Debugging")]
#[group(id = "debugging")]
struct Flags {
    /// gdb, lldb, or the path of either [default: gdb, else lldb]
    #[arg(long, value_name = "WHICH", env = "CLSTEP_DEBUGGER")]
    debugger: Option<PathBuf>,
    /// Run a debugger's command; repeatable
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    ex: Vec<String>,
    /// Quit after those commands
    #[arg(long)]
    batch: bool,
    /// Open in this work-item
    #[arg(long, value_name = "X[,Y[,Z]]")]
    item: Option<WorkItem>,
    /// Open where the work-item has a finding on this line, or else first comes to it
    #[arg(long, value_name = "[FILE:]LINE")]
    at: Option<Line>,
    /// Run the launch to its end first, and open at this finding; its `debug:` line gives the id
    #[arg(long, value_name = "ID", value_parser = |text: &str| u32::from_str_radix(text, 16))]
    finding: Option<u32>,
    /// Start no debugger, but wait for one at PORT on loopback, at HOST:PORT, or at a socket's path
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["ex", "batch"])]
    listen: Option<String>,
    /// Write the debugger's scripts, and sources that are no files, to this folder
    #[arg(long, value_name = "DIR")]
    support_dir: Option<PathBuf>,
    /// The socket of the `clstep dap` that has started this command
    #[arg(long, hide = true, value_name = "SOCKET", conflicts_with_all = ["ex", "batch", "listen"])]
    adapter: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<i32> {
    if args.target.is_program() {
        debug_program(args)
    } else {
        debug_launch(args)
    }
}

fn debug_launch(args: Args) -> Result<i32> {
    let mut loaded = args.target.load()?;
    let prepared = loaded.prepare()?;
    if let Some(item) = args.debugging.item {
        item.locate(&prepared.launch.range)
            .map_err(|problem| anyhow!("--item: {problem}"))?;
    }
    // Whoever has asked for results wants the launch to finish.
    let invitation = Invitation {
        max_history: Some(args.recording.max_history),
        quitting_kills: loaded.results.is_empty(),
        ..Invitation::default()
    };
    let (invitation, relay) = invite(args.debugging, invitation)?;
    let loaded = Arc::new(loaded);
    relaying(relay, || {
        let (launch, session) = (&prepared.launch, &loaded.session);
        let debuggee = clstep_emulator::accept(invitation, loaded.clone());
        debuggee.program_built(&loaded.program, &loaded.linked);
        let settings = session.settings_for(loaded.number);
        let undebugged = || session.run(launch, &settings, &Control::new());
        let outcome = debuggee.run(launch, &settings, loaded.origin().launch, true, undebugged)?;
        session.cover_launch(launch, &outcome.counts);
        let has_findings = session.report(loaded.origin(), &outcome.findings) > 0;
        if outcome.end == End::Finished {
            return loaded.finish(&prepared, has_findings);
        }
        session.finish()?;
        Ok(if has_findings || outcome.end == End::Deadlocked {
            session.flags().error_status()
        } else {
            0
        })
    })
}

fn debug_program(args: Args) -> Result<i32> {
    args.target.launch.refuse_inputs_for_program()?;
    let mut environment = Environment::emulating()?;
    exec::prepare_emulator(&args.target.emulator, &mut environment)?;
    let results =
        exec::ProgramResults::plan(&args.target.launch.results.buffers, &mut environment)?;
    environment.extend(&args.recording.variables);
    let invitation = Invitation {
        is_program: true,
        ..Invitation::default()
    };
    let (invitation, relay) = invite(args.debugging, invitation)?;
    let invitation = serde_json::to_string(&invitation).context("a folder's name is not UTF-8")?;
    environment.set(Invitation::VARIABLE, invitation);
    let host = args.target.host(environment)?;
    relaying(relay, || {
        let status = host.run()?;
        results.finish(&host.shared);
        Ok(exec::conclude(&host, status, &args.target.emulator))
    })
}

/// Fills in the rest of an invitation. An editor's adapter needs no relay.
fn invite(flags: Flags, what: Invitation) -> Result<(Invitation, Option<Relay>)> {
    let what = Invitation {
        item: flags.item,
        line: flags.at.clone(),
        finding: flags.finding,
        ..what
    };
    let Some(socket) = flags.adapter.clone() else {
        let relay = Relay::open(flags, what)?;
        return Ok((relay.invitation(), Some(relay)));
    };
    let folder = flags
        .support_dir
        .unwrap_or(socket.with_file_name("sources"));
    let invitation = Invitation {
        socket,
        folder: std::path::absolute(folder)?,
        is_for_editor: true,
        ..what
    };
    Ok((invitation, None))
}

fn relaying(relay: Option<Relay>, work: impl FnOnce() -> Result<i32>) -> Result<i32> {
    match relay {
        Some(relay) => relay.run(work),
        None => work(),
    }
}

impl Host for Loaded {
    fn print(&self, text: &[u8], records: &Records) {
        self.session.text(text);
        self.session.records(records);
    }

    fn is_suppressed(&self, kernel: &str, finding: &Finding) -> bool {
        self.session.is_suppressed(kernel, finding)
    }
}
