//! Brings the stub and a debugger together.

use std::io::{self, Write};
use std::net::Shutdown;
use std::process::{Child, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clstep_gdb::Invitation;
use clstep_os::{self as os, Listener, Stream, TerminalModes};
use tempfile::{TempDir, TempPath};

use super::Flags;
use super::address::{Address, listen, listen_at_path};
use super::debugger::{self, Debugger};
use crate::FAILURE;

/// How often a waiting thread checks whether it should go on waiting.
const POLL: Duration = Duration::from_millis(20);
/// How long a debugger that has detached gets to quit by itself.
const GRACE: Duration = Duration::from_millis(300);

pub struct Relay {
    invitation: Invitation,
    flags: Flags,
    /// `None` where the user connects one.
    debugger: Option<Debugger>,
    for_stub: Listener,
    for_debugger: Listener,
    address: Address,
    _socket_file: Option<TempPath>,
    _folder: TempDir,
}

impl Relay {
    /// `what` says what is debugged; the flags and the sockets fill in the rest of the invitation.
    pub fn open(flags: Flags, what: Invitation) -> Result<Relay> {
        let debugger = flags
            .listen
            .is_none()
            .then(|| Debugger::find(flags.debugger.as_deref()))
            .transpose()?;
        let private = os::private_folder().with_context(crate::no_temporary_folder)?;
        let folder = std::path::absolute(flags.support_dir.as_deref().unwrap_or(private.path()))?;
        debugger::write_support_files(&folder)
            .with_context(|| format!("cannot write to '{}'", folder.display()))?;
        let socket = private.path().join("stub");
        let for_stub = Listener::at_path(&socket)
            .context("cannot make a socket; set TMPDIR to a short path")?;
        let (for_debugger, address) = match &flags.listen {
            Some(address) => {
                listen(address).with_context(|| format!("cannot listen at '{address}'"))?
            }
            None if os::HAS_SOCKET_FILES => listen_at_path(&private.path().join("gdb"))?,
            None => listen("0")?,
        };
        let invitation = Invitation {
            socket,
            folder,
            shares_terminal: what.is_program && debugger.is_some(),
            awaits_attach: !what.quitting_kills && matches!(debugger, Some(Debugger::Lldb(_))),
            ..what
        };
        let _socket_file = match &address {
            Address::Socket(path) => Some(TempPath::try_from_path(path)?),
            _ => None,
        };
        Ok(Relay {
            invitation,
            flags,
            debugger,
            for_stub,
            for_debugger,
            address,
            _socket_file,
            _folder: private,
        })
    }

    pub fn invitation(&self) -> Invitation {
        self.invitation.clone()
    }

    /// Relays while `work` runs the launches, and returns its exit status once the debugger has quit.
    pub fn run(self, work: impl FnOnce() -> Result<i32>) -> Result<i32> {
        if self.debugger.is_none() {
            eprintln!(
                "{}",
                debugger::instructions(&self.invitation.folder, &self.address)
            );
        }
        let status = OnceLock::new();
        thread::scope(|scope| {
            let relaying = scope.spawn(|| self.connect(&status));
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            let _ = status.set(if let Ok(Ok(status)) = outcome {
                status
            } else {
                FAILURE
            });
            let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            // The debugger may stay open for long, and an error should not wait for it.
            let status = outcome.unwrap_or_else(|error| {
                crate::show_error(&error);
                FAILURE
            });
            relaying
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                .map(|()| status)
        })
    }

    fn connect(&self, status: &OnceLock<i32>) -> Result<()> {
        let Some(stub) = accept_once(&self.for_stub, |_| true, || status.get().is_none())? else {
            return Ok(());
        };
        let modes = TerminalModes::save().filter(|_| self.debugger.is_some() && !self.flags.batch);
        let mut child = self.start_debugger()?;
        if child.is_some() {
            os::catch_ctrl_c();
        }
        let is_expected = || match &mut child {
            Some(child) => matches!(child.try_wait(), Ok(None)),
            None => status.get().is_none(),
        };
        let connection = accept_once(
            &self.for_debugger,
            |peer| self.address.admits(peer),
            is_expected,
        )?;
        ensure!(
            connection.is_some() || child.is_none(),
            "the debugger ended before it had connected"
        );
        if let Some(debugger) = connection {
            // lldb ignores Ctrl-C while a script's command runs, and gdb while it waits for an answer.
            let ctrl_c = self.debugger.as_ref().map(|debugger| match debugger {
                Debugger::Gdb(_) => clstep_gdb::CANCEL,
                Debugger::Lldb(_) => clstep_gdb::CTRL_C,
            });
            // A debugger that has let go of a program would compete with it for what is typed.
            let on_leaving = || {
                if let Some((child, modes)) = child.as_mut().zip(modes.as_ref())
                    && self.invitation.is_program
                {
                    end_debugger(child);
                    modes.restore();
                }
            };
            relay(&stub, &debugger, status, ctrl_c, on_leaving);
        }
        if let Some(mut child) = child {
            // Waiting for a program has put the usual handler back.
            os::catch_ctrl_c();
            child.wait()?;
            modes.inspect(TerminalModes::restore);
        }
        Ok(())
    }

    fn start_debugger(&self) -> Result<Option<Child>> {
        let Some(debugger) = &self.debugger else {
            return Ok(None);
        };
        let mut command = debugger.command(
            &self.invitation,
            &self.address,
            &self.flags.ex,
            self.flags.batch,
        );
        if self.invitation.is_program {
            command.stdin(if self.flags.batch {
                Stdio::null()
            } else {
                os::terminal_input()
            });
        }
        command
            .spawn()
            .map(Some)
            .with_context(|| format!("cannot run '{}'", command.get_program().display()))
    }
}

/// Ends a debugger, unless it is about to quit by itself.
fn end_debugger(debugger: &mut Child) {
    thread::sleep(GRACE);
    if matches!(debugger.try_wait(), Ok(None)) {
        os::terminate(debugger.id());
        let _ = debugger.wait();
    }
}

/// Waits for the first connection that is admitted, for as long as one is expected, and refuses all others.
fn accept_once(
    listener: &Listener,
    admits: impl Fn(&Stream) -> bool,
    mut is_expected: impl FnMut() -> bool,
) -> io::Result<Option<Stream>> {
    while is_expected() {
        if let Some(connection) = listener.accept_one(POLL, &admits)? {
            return Ok(Some(connection));
        }
    }
    Ok(None)
}

/// Either side may go away at any time, which is no error: the other then sees its stream end.
/// `ctrl_c` is the byte that tells the stub of Ctrl-C, in the debugger's place.
fn relay(
    mut stub: &Stream,
    mut debugger: &Stream,
    status: &OnceLock<i32>,
    ctrl_c: Option<u8>,
    on_leaving: impl FnOnce(),
) {
    let pass = |mut from: &Stream, mut to: &Stream| {
        let _ = io::copy(&mut from, &mut to);
    };
    thread::scope(|scope| {
        let to_debugger = scope.spawn(move || pass(stub, debugger));
        let mut on_leaving = Some(on_leaving);
        let to_stub = scope.spawn(move || {
            pass(debugger, stub);
            let _ = stub.shutdown(Shutdown::Both);
        });
        let status = loop {
            if let Some(&status) = status.get() {
                break status;
            }
            if let Some(on_leaving) = on_leaving.take_if(|_| to_stub.is_finished()) {
                on_leaving();
            }
            if os::take_ctrl_c()
                && let Some(byte) = ctrl_c
            {
                let _ = stub.write_all(&[byte]);
            }
            thread::sleep(POLL);
        };
        // A child of the program may still hold the stub's socket.
        let _ = stub.shutdown(Shutdown::Read);
        let _ = to_debugger.join();
        let _ = debugger.write_all(&clstep_gdb::exit_packet(status as u8));
        let _ = debugger.shutdown(Shutdown::Both);
    });
}
