//! The connection to one debugger, and the loop that follows its requests.

use std::io;
use std::sync::Arc;

use clstep_os::{Handlers, Stream};
use clstep_runtime::LaunchError;
use clstep_stepping::{Event, Host, Next, Protocol, Reason, Session, Stop};

use crate::Invitation;
use crate::machine::{Machine, layout};
use crate::protocol::{Debugger, Request, Wire};

/// The remote protocol, for a [`Debuggee`](clstep_stepping::Debuggee).
pub struct Stub {
    invitation: Invitation,
    machine: Machine,
    /// Used in place of the invitation's socket.
    stream: Option<Stream>,
    debugger: Option<Debugger>,
    /// Ctrl-C is the debugger's while it is connected.
    ignored_ctrl_c: Option<Handlers>,
}

impl Stub {
    /// It connects to the invitation's socket when the first selected launch has stopped.
    pub fn new(invitation: Invitation, host: Arc<dyn Host>) -> Stub {
        Stub {
            machine: Machine::new(Session::new(invitation.options(), host)),
            invitation,
            stream: None,
            debugger: None,
            ignored_ctrl_c: None,
        }
    }

    /// Serves the debugger at the other end of a stream instead.
    pub fn on_stream(self, stream: Stream) -> Stub {
        let stream = Some(stream);
        Stub { stream, ..self }
    }

    /// It fails if another process of the program has got the debugger.
    fn connect(&mut self) -> io::Result<()> {
        let invitation = &self.invitation;
        self.ignored_ctrl_c = invitation.shares_terminal.then(clstep_os::ignore_ctrl_c);
        let stream = match self.stream.take() {
            Some(stream) => stream,
            None => Stream::connect(&invitation.socket)?,
        };
        let wire = Wire::new(stream, self.machine.session.interrupt().clone())?;
        self.debugger = Some(Debugger::new(wire, invitation));
        Ok(())
    }
}

impl Protocol for Stub {
    fn session(&mut self) -> &mut Session {
        &mut self.machine.session
    }

    fn serve(&mut self, event: Event) -> Result<Next, LaunchError> {
        // A debugger asks for the first stop itself, and must be told of the others.
        let mut must_report = true;
        let mut next_stop: Option<Stop> = match event {
            Event::ProgramLoaded(program) => {
                self.machine.programs.add(program);
                Some(
                    self.machine
                        .stop_in_host(layout::JIT_HOOK, Reason::Breakpoint),
                )
            }
            Event::Opened(stop) => {
                if self.connect().is_err() {
                    return Ok(Next::Detach);
                }
                must_report = false;
                // Even at a finding, the first stop is no signal.
                Some(Stop::new(stop.item, Reason::Step))
            }
            Event::LaunchStarted => self.machine.start_launch()?,
            Event::InterruptedInHost => {
                Some(self.machine.stop_in_host(layout::HOST, Reason::Interrupt))
            }
        };
        while let Some((stop, debugger)) = next_stop.zip(self.debugger.as_mut()) {
            (self.machine.selected, self.machine.stop) = (stop.item, stop);
            if std::mem::replace(&mut must_report, true) {
                debugger.report(&mut self.machine);
            }
            next_stop = match debugger.serve(&mut self.machine) {
                Request::Resume(resume) => self.machine.run(resume)?,
                Request::Detach => return Ok(Next::Detach),
                Request::Kill => return Ok(Next::Kill),
            };
        }
        Ok(Next::Continue)
    }

    fn disconnect(&mut self) {
        (self.debugger, self.ignored_ctrl_c) = (None, None);
    }
}
