//! The life of a debugging session, from the first selected launch until the debugger leaves.

use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use clstep_os::{Handlers, Stream};
use clstep_runtime::{Buffer, End, Launch, LaunchError, Outcome, Program, Settings};
use parking_lot::{Mutex, MutexGuard};

use crate::interrupt::Interrupt;
use crate::protocol::{Debugger, Request, Wire};
use crate::session::{Action, Reason, Session};
use crate::time::{Goal, Lookouts, Timeline};
use crate::writers::Before;
use crate::{Host, Invitation, machine};

/// One for each process that runs launches.
pub struct Stub {
    state: Arc<Mutex<State>>,
    /// A forked child has the stub's memory but not its threads.
    process: u32,
}

struct State {
    session: Session,
    host: Arc<dyn Host>,
    interrupt: Arc<Interrupt>,
    attachment: Attachment,
}

enum Attachment {
    /// With the stream, if it is not the invitation's socket.
    Awaited(Option<Stream>),
    Attached {
        debugger: Box<Debugger>,
        _shield: Option<Handlers>,
    },
    Detached,
    Killed,
}

impl Stub {
    /// It connects to the invitation's socket when the first selected launch has stopped.
    pub fn new(invitation: Invitation, host: Arc<dyn Host>) -> Stub {
        let (session, attachment) = (Session::new(invitation), Attachment::Awaited(None));
        let state = State {
            session,
            host,
            interrupt: Arc::default(),
            attachment,
        };
        Stub {
            state: Arc::new(Mutex::new(state)),
            process: std::process::id(),
        }
    }

    /// Serves the debugger at the other end of a stream instead.
    pub fn on_stream(self, stream: Stream) -> Stub {
        self.state.lock().attachment = Attachment::Awaited(Some(stream));
        self
    }

    pub fn opens_at_a_line(&self) -> bool {
        self.state.lock().session.invitation.line.is_some()
    }

    /// Every program must be made known before it is launched.
    pub fn program_built(&self, program: &Arc<Program>, source: &clstep_compiler::Linked) {
        if let Some(mut state) = self.attending() {
            state.session.programs.add(program, source);
        }
    }

    /// `call` is the name of the OpenCL function.
    pub fn host_wrote(&self, buffer: &Arc<Buffer>, bytes: Range<u64>, call: &str) {
        if let Some(mut state) = self.attending() {
            state.session.writers.host_wrote(buffer, bytes, call);
        }
    }

    /// Runs a launch under the debugger; or through `unattended`, if it is not selected or the
    /// debugger has left. A launch that the user kills ends as interrupted.
    pub fn run(
        &self,
        launch: &Launch,
        settings: &Settings,
        number: u64,
        is_selected: bool,
        unattended: impl FnOnce() -> Result<Outcome, LaunchError>,
    ) -> Result<Outcome, LaunchError> {
        launch.validate()?;
        let Some(mut state) = self.attending() else {
            return unattended();
        };
        if is_selected && launch.range.group_count() > 0 {
            return state.run(launch, settings, number, &self.state);
        }
        drop(state);
        let before = Before::new(launch);
        let outcome = unattended();
        if let Some(mut state) = self.attending() {
            state
                .session
                .writers
                .launch_ran(launch, number, before.pieces());
        }
        outcome
    }

    /// Whether the user has killed the program, which should end once it has reported the launch.
    pub fn is_killed(&self) -> bool {
        self.process == std::process::id()
            && matches!(self.state.lock().attachment, Attachment::Killed)
    }

    fn attending(&self) -> Option<MutexGuard<'_, State>> {
        let state = (self.process == std::process::id()).then(|| self.state.lock())?;
        matches!(
            state.attachment,
            Attachment::Awaited(_) | Attachment::Attached { .. }
        )
        .then_some(state)
    }
}

impl State {
    fn run(
        &mut self,
        launch: &Launch,
        settings: &Settings,
        number: u64,
        shared: &Arc<Mutex<State>>,
    ) -> Result<Outcome, LaunchError> {
        while self
            .session
            .programs
            .list_next(&launch.program, &self.session.invitation.folder)?
        {
            self.stop_in_host(machine::JIT_HOOK, Reason::Breakpoint)?;
        }
        let symbols = self.session.programs.of(&launch.program).cloned();
        let symbols =
            symbols.ok_or_else(|| LaunchError::Internal("the program is unknown".into()))?;
        let timeline = Timeline::new(
            launch,
            settings,
            symbols,
            self.host.clone(),
            self.interrupt.clone(),
        )?;
        self.session.begin(timeline, number);
        let attended = self.attend(shared);
        let mut timeline = self.session.end().expect("the launch has begun");
        attended?;
        let end = if matches!(self.attachment, Attachment::Killed) {
            End::Interrupted
        } else {
            self.finish_alone(&mut timeline)?
        };
        if self.session.invitation.is_program {
            let before = timeline
                .first_contents()
                .map(|(buffer, bytes)| (buffer, 0, bytes));
            self.session.writers.launch_ran(launch, number, before);
        }
        Ok(Outcome {
            end,
            findings: timeline.findings(),
            line_counts: Vec::new(),
        })
    }

    /// Runs what is left of a launch once the debugger is gone, unless Ctrl-C comes first.
    fn finish_alone(&mut self, timeline: &mut Timeline) -> Result<End, LaunchError> {
        let goal = Goal {
            is_interruptible: false,
            ..Goal::END
        };
        let _ctrl_c =
            matches!(self.attachment, Attachment::Detached).then(clstep_os::die_of_ctrl_c);
        timeline.advance(goal, &Lookouts::default())?;
        Ok(End::Finished)
    }

    /// Returns when the launch has ended or the debugger has left.
    fn attend(&mut self, shared: &Arc<Mutex<State>>) -> Result<(), LaunchError> {
        if let Attachment::Awaited(stream) = &mut self.attachment {
            let stream = stream.take();
            self.session.open()?;
            self.attachment = self.attach(stream, shared).unwrap_or(Attachment::Detached);
            return self.serve();
        }
        self.follow(Request::Resume(Action::Continue(None)))
    }

    /// It fails if another process of the program has got the debugger.
    fn attach(
        &self,
        stream: Option<Stream>,
        shared: &Arc<Mutex<State>>,
    ) -> std::io::Result<Attachment> {
        let invitation = &self.session.invitation;
        let shield = invitation.shares_terminal.then(clstep_os::ignore_ctrl_c);
        let stream = stream.map_or_else(|| Stream::connect(&invitation.socket), Ok)?;
        let (wake, woken) = sync_channel(1);
        let wire = Wire::new(stream, self.interrupt.clone(), move || {
            _ = wake.try_send(())
        })?;
        let shared = Arc::downgrade(shared);
        std::thread::Builder::new()
            .name("clstep-stub".into())
            .spawn(move || {
                while let Some(state) = woken.recv().ok().and_then(|()| shared.upgrade()) {
                    let mut state = state.lock();
                    // No launch has heard it, so the host is running its own code.
                    if state.interrupt.is_raised() {
                        let _ = state.stop_in_host(machine::HOST, Reason::Interrupt);
                    }
                }
            })?;
        Ok(Attachment::Attached {
            debugger: Box::new(Debugger::new(wire)),
            _shield: shield,
        })
    }

    fn stop_in_host(&mut self, address: u64, reason: Reason) -> Result<(), LaunchError> {
        let Attachment::Attached { debugger, .. } = &mut self.attachment else {
            return Ok(());
        };
        let stop = self.session.stop_in_host(address, reason);
        debugger.report(&mut self.session, stop);
        self.serve()?;
        if matches!(self.attachment, Attachment::Killed) {
            self.host.kill();
        }
        Ok(())
    }

    fn serve(&mut self) -> Result<(), LaunchError> {
        let Attachment::Attached { debugger, .. } = &mut self.attachment else {
            return Ok(());
        };
        let request = debugger.serve(&mut self.session);
        self.follow(request)
    }

    /// Does as the debugger asks, until the host program is to go on.
    fn follow(&mut self, mut request: Request) -> Result<(), LaunchError> {
        while let Attachment::Attached { debugger, .. } = &mut self.attachment {
            match request {
                Request::Resume(action) => {
                    let Some(stop) = self.session.resume(action)? else {
                        break;
                    };
                    debugger.report(&mut self.session, stop);
                    request = debugger.serve(&mut self.session);
                }
                Request::Detach => self.attachment = Attachment::Detached,
                Request::Kill => self.attachment = Attachment::Killed,
            }
        }
        Ok(())
    }
}
