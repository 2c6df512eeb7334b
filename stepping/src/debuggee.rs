//! The life of a debugging session, from the first selected launch until the debugger leaves.

use std::sync::{Arc, Weak};
use std::time::Duration;

use clstep_compiler::Linked;
use clstep_runtime::{End, Launch, LaunchError, Outcome, Program, Settings};
use parking_lot::{Mutex, MutexGuard};

use crate::timeline::{Goal, StopConditions};
use crate::{DebugProgram, Session, Stop};

const LOCK_PATIENCE: Duration = Duration::from_millis(100);

/// The part of a debugger's server that speaks its protocol. It owns the session.
pub trait Protocol: Send {
    fn session(&mut self) -> &mut Session;

    /// Tells the debugger of an event, and follows its requests until the host program is to go
    /// on. During a launch, that is when [`Session::resume`] has reported the launch's end.
    fn serve(&mut self, event: Event) -> Result<Next, LaunchError>;

    /// Closes the connection. No event follows.
    fn disconnect(&mut self);
}

pub enum Event {
    /// A program can now be launched. The first of these come before `Opened`.
    ProgramLoaded(Arc<DebugProgram>),
    /// The first selected launch has stopped where the debugger is to open. Connect to it now.
    Opened(Stop),
    /// A later launch is about to start. Nothing of it runs until the session is resumed.
    LaunchStarted,
    /// The debugger has asked for a pause while the host program runs its own code, or the program
    /// is ending and has no launch to show.
    InterruptedInHost,
}

/// How the host program goes on after an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Continue,
    /// Without the debugger, which may have gone without a word.
    Detach,
    Kill,
}

/// A process that runs launches under a debugger.
pub struct Debuggee {
    state: Arc<Mutex<State>>,
    /// A forked child has this memory but not the session's threads, so it runs undebugged.
    process: u32,
}

struct State {
    protocol: Box<dyn Protocol>,
    attachment: Attachment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attachment {
    Awaited,
    Attached,
    Detached,
    Killed,
}

impl Debuggee {
    pub fn new(protocol: impl Protocol + 'static) -> Debuggee {
        let state = State {
            protocol: Box::new(protocol),
            attachment: Attachment::Awaited,
        };
        Debuggee {
            state: Arc::new(Mutex::new(state)),
            process: std::process::id(),
        }
    }

    pub fn opens_at_a_line(&self) -> bool {
        self.state.lock().session().options.line.is_some()
    }

    /// Every program must be made known before it is launched.
    pub fn program_built(&self, program: &Arc<Program>, linked: &Linked) {
        if let Some(mut state) = self.while_debugged() {
            state.session().programs.add(program, linked);
        }
    }

    /// Whether the user is on the way to this launch, which is then debugged even if it is not selected.
    pub fn awaits(&self, number: u64) -> bool {
        let state = self.while_debugged();
        state.is_some_and(|mut state| state.session().wants_launch(number, false))
    }

    /// Call it as the process exits. One who waits for a launch that has not come gets the last.
    pub fn program_ending(&self) {
        // A thread that is in a launch, or is killing the program, holds the lock.
        let is_own = self.process == std::process::id();
        let state = is_own.then(|| self.state.try_lock_for(LOCK_PATIENCE));
        if let Some(mut state) = state.flatten().filter(|state| state.is_debugged()) {
            let _ = state.serve_last_launch();
        }
    }

    /// Runs a launch under the debugger; or through `undebugged`, if it is not selected or the
    /// debugger has left. A launch that the user kills ends as interrupted.
    pub fn run(
        &self,
        launch: &Launch,
        settings: &Settings,
        number: u64,
        is_selected: bool,
        undebugged: impl FnOnce() -> Result<Outcome, LaunchError>,
    ) -> Result<Outcome, LaunchError> {
        launch.validate()?;
        let Some(mut state) = self.while_debugged() else {
            return undebugged();
        };
        if state.session().wants_launch(number, is_selected) && launch.range.group_count() > 0 {
            return state.run(launch, settings, number, Arc::downgrade(&self.state));
        }
        drop(state);
        undebugged()
    }

    /// Whether the user has killed the program, which should end once it has reported the launch.
    pub fn is_killed(&self) -> bool {
        self.process == std::process::id() && self.state.lock().attachment == Attachment::Killed
    }

    fn while_debugged(&self) -> Option<MutexGuard<'_, State>> {
        let state = (self.process == std::process::id()).then(|| self.state.lock())?;
        state.is_debugged().then_some(state)
    }
}

impl State {
    fn session(&mut self) -> &mut Session {
        self.protocol.session()
    }

    fn is_debugged(&self) -> bool {
        matches!(self.attachment, Attachment::Awaited | Attachment::Attached)
    }

    fn run(
        &mut self,
        launch: &Launch,
        settings: &Settings,
        number: u64,
        shared: Weak<Mutex<State>>,
    ) -> Result<Outcome, LaunchError> {
        self.load_programs(Some(&launch.program))?;
        self.session().begin_launch(launch, settings, number)?;
        let served = match self.attachment {
            Attachment::Awaited => self.open(shared),
            _ => self.serve(Event::LaunchStarted),
        };
        let mut timeline = self.session().end_launch();
        served?;

        let mut end = End::Interrupted;
        if self.attachment != Attachment::Killed {
            // With the debugger gone, nothing else could end a kernel that loops for ever.
            let is_detached = self.attachment == Attachment::Detached;
            let _ctrl_c = is_detached.then(clstep_os::die_of_ctrl_c);
            let goal = Goal {
                is_interruptible: false,
                ..Goal::END
            };
            timeline.advance(goal, &StopConditions::default())?;
            end = timeline.ending();
        }
        Ok(Outcome {
            end,
            findings: timeline.findings(),
            counts: timeline.take_counts(),
            lanes: 1,
            is_watched: false,
        })
    }

    fn open(&mut self, shared: Weak<Mutex<State>>) -> Result<(), LaunchError> {
        let event = match self.session().opens_running {
            true => Event::LaunchStarted,
            false => Event::Opened(self.session().open()?),
        };
        let interrupts = self.session().interrupt().subscribe();
        let pause_host = move || {
            while let Some(state) = interrupts.recv().ok().and_then(|()| shared.upgrade()) {
                // A launch holds the lock. If one has answered the interrupt, it is clear by now.
                let mut state = state.lock();
                if state.is_debugged() && state.session().interrupt().is_raised() {
                    let _ = state.pause_host();
                }
            }
        };
        let thread = std::thread::Builder::new().name("clstep-pause".into());
        let started = thread.spawn(pause_host);
        started
            .map_err(|error| LaunchError::Internal(format!("cannot start a thread: {error}")))?;
        self.attachment = Attachment::Attached;
        self.serve(event)
    }

    /// The user may go back from here, to launches of programs that the debugger has not seen yet.
    fn pause_host(&mut self) -> Result<(), LaunchError> {
        self.session().awaited = None;
        self.load_programs(None)?;
        self.serve_between_launches(Event::InterruptedInHost)
    }

    fn serve_last_launch(&mut self) -> Result<(), LaunchError> {
        if self.session().awaited.is_none() {
            return Ok(());
        }
        self.load_programs(None)?;
        match self.session().await_last_launch() {
            true => self.serve(Event::LaunchStarted),
            false => self.serve(Event::InterruptedInHost),
        }
    }

    fn load_programs(&mut self, launched: Option<&Arc<Program>>) -> Result<(), LaunchError> {
        while let Some(program) = self.session().load_next_program(launched)? {
            self.serve_between_launches(Event::ProgramLoaded(program))?;
        }
        Ok(())
    }

    fn serve_between_launches(&mut self, event: Event) -> Result<(), LaunchError> {
        let was_debugged = self.is_debugged();
        let served = self.serve(event);
        self.session().leave_past();
        served?;
        if was_debugged && self.attachment == Attachment::Killed {
            self.session().host.kill();
        }
        Ok(())
    }

    fn serve(&mut self, event: Event) -> Result<(), LaunchError> {
        if !self.is_debugged() {
            return Ok(());
        }
        self.attachment = match self.protocol.serve(event)? {
            Next::Continue => return Ok(()),
            Next::Detach => Attachment::Detached,
            Next::Kill => Attachment::Killed,
        };
        self.protocol.disconnect();
        self.session().close_record();
        Ok(())
    }
}
