//! The half that runs where the launches do, and follows the editor's requests.

mod assignment;
mod breakpoints;
mod buffers;
mod connection;
mod console;
mod frames;
mod grid;
mod hit_count;
mod log_message;
mod movement;
mod nodes;
mod picture;
mod places;
mod stops;
mod text;
mod variables;
mod watchpoints;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use clstep_ir::address::Allocation;
use clstep_runtime::{Launch, LaunchError};
use clstep_stepping::buffers::Summary;
use clstep_stepping::{
    Action, DebugProgram, Event, Frame, Host, Next, Options, Protocol, Reason, Session, Step, Stop,
    Watchpoint,
};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use self::breakpoints::Armed;
use self::connection::{Activity, Connection};
use self::movement::{Moved, Movement};
use self::variables::Containers;
use crate::link::ToStub;
use crate::wire::{self, Client, Request};

/// The Debug Adapter Protocol, for a [`Debuggee`](clstep_stepping::Debuggee).
pub struct Stub {
    socket: PathBuf,
    debugger: Debugger,
}

struct Debugger {
    session: Session,
    connection: Connection,
    client: Client,
    is_program: bool,
    /// Whether the flags name a place at which to stop first.
    has_place_to_open: bool,
    is_configured: bool,
    programs: Vec<Arc<DebugProgram>>,
    breakpoints: Vec<Armed>,
    /// Those that the session has been given.
    watchpoints: Vec<Watchpoint>,
    ignores_findings: bool,
    /// The last one.
    stop: Stop,
    containers: Containers,
    /// Of the buffers as they are now.
    summaries: RefCell<FxHashMap<Allocation, Summary>>,
    /// Events that the request in hand has caused.
    after_response: Vec<Value>,
}

/// What comes of a request that has not failed.
enum Followed {
    Answer(Value),
    Move(Value, Movement),
    AnsweredByAdapter,
}

impl Stub {
    /// It connects to the adapter's socket at the first selected launch.
    pub fn new(socket: PathBuf, options: Options, host: Arc<dyn Host>) -> Stub {
        let (is_program, has_place_to_open) = (
            options.is_program,
            options.item.is_some() || options.line.is_some() || options.finding.is_some(),
        );
        let session = Session::new(options, host);
        let debugger = Debugger {
            connection: Connection::new(session.interrupt().clone()),
            session,
            client: Client::default(),
            is_program,
            has_place_to_open,
            is_configured: false,
            programs: Vec::new(),
            breakpoints: Vec::new(),
            watchpoints: Vec::new(),
            ignores_findings: false,
            stop: Stop::new(0, Reason::Step),
            containers: Containers::default(),
            summaries: RefCell::default(),
            after_response: Vec::new(),
        };
        Stub { socket, debugger }
    }
}

impl Protocol for Stub {
    fn session(&mut self) -> &mut Session {
        &mut self.debugger.session
    }

    fn serve(&mut self, event: Event) -> Result<Next, LaunchError> {
        // That fails if another process of the program has got the editor.
        if self.debugger.connection.open_once(&self.socket).is_err() {
            return Ok(Next::Detach);
        }
        let is_there = self.debugger.serve(event)?;
        Ok(if is_there { Next::Continue } else { Next::Kill })
    }

    fn disconnect(&mut self) {
        self.debugger.connection.close();
    }
}

impl Debugger {
    /// Returns when the host program is to go on, and says whether the editor is still there.
    fn serve(&mut self, event: Event) -> Result<bool, LaunchError> {
        let mut movement = match event {
            Event::ProgramLoaded(program) => {
                self.load(program);
                self.announce_breakpoints();
                return Ok(self.catch_up());
            }
            Event::Opened(stop) => {
                self.open_at(stop);
                self.follow_requests()
            }
            Event::LaunchStarted => Some(Movement::CONTINUE),
            Event::InterruptedInHost => {
                let is_there = self.catch_up();
                if !is_there || !self.connection.is_pause_overdue() {
                    return Ok(is_there);
                }
                self.report(Stop::new(0, Reason::Interrupt), &[], false);
                self.follow_requests()
            }
        };
        while let Some(next) = movement {
            match self.travel(&next)? {
                Moved::Stopped(stop, ids) => self.report(stop, &ids, false),
                Moved::LaunchEnded => {
                    self.connection.settle();
                    return Ok(true);
                }
                Moved::EditorLeft => break,
            }
            movement = self.follow_requests();
        }
        Ok(false)
    }

    fn open_at(&mut self, stop: Stop) {
        // The work-item is already past any breakpoint here, which must still count and log.
        let ids = match &stop.reason {
            Reason::Finding(finding) => {
                self.announce_finding(finding);
                Vec::new()
            }
            _ => self.judge(&stop, true),
        };
        self.report(stop, &ids, true);
    }

    /// Takes in what has come while the program ran; at the start, all until it may run. `false`
    /// if the editor has left.
    fn catch_up(&mut self) -> bool {
        let mut has_changed = false;
        loop {
            let message = match self.is_configured {
                true => self.connection.poll(),
                false => self.connection.wait(),
            };
            match message {
                Some(message) => drop(self.take(message)),
                None if has_changed => {
                    self.announce_breakpoints();
                    break;
                }
                None => break,
            }
            has_changed = true;
        }
        !self.connection.is_closed()
    }

    /// Follows requests until one moves the launch; `None` if the editor leaves.
    fn follow_requests(&mut self) -> Option<Movement> {
        loop {
            let message = self.connection.wait()?;
            if let Some(movement) = self.take(message) {
                self.connection.set_activity(movement.activity());
                return Some(movement);
            }
            self.announce_breakpoints();
        }
    }

    fn take(&mut self, message: ToStub) -> Option<Movement> {
        match message {
            ToStub::Start {
                client,
                stops_on_entry,
                is_paused,
            } => {
                self.client = client;
                if !(stops_on_entry || is_paused || self.has_place_to_open) {
                    self.session.open_running();
                    self.connection.set_activity(Activity::Running);
                }
            }
            ToStub::Breakpoints(all, asked) => self.set_breakpoints(all, asked),
            ToStub::Configured => self.is_configured = true,
            ToStub::Request(request) => return self.respond(&request),
            ToStub::Settled => {}
        }
        None
    }

    fn respond(&mut self, request: &Request) -> Option<Movement> {
        let (answer, movement) = match self.follow(request) {
            Ok(Followed::Answer(body)) => (Ok(body), None),
            Ok(Followed::Move(body, movement)) => (Ok(body), Some(movement)),
            Ok(Followed::AnsweredByAdapter) => return None,
            Err(problem) => (Err(problem), None),
        };
        self.connection.answer(request, answer);
        for event in std::mem::take(&mut self.after_response) {
            self.connection.send(event);
        }
        movement
    }

    fn follow(&mut self, request: &Request) -> Result<Followed, String> {
        let is_in_host = self.session.item_count() == 0;
        let moving = |action| Ok(Followed::Move(json!({}), self.movement(action)));
        let body = match &*request.command {
            "continue" => {
                let body = json!({ "allThreadsContinued": true });
                return Ok(Followed::Move(body, Movement::CONTINUE));
            }
            "reverseContinue" => return moving(Action::ContinueBack(None)),
            "next" | "stepIn" | "stepOut" if is_in_host => {
                self.connection.stop_at_next_launch();
                return moving(Action::Continue(None));
            }
            "next" => return moving(Action::Step(self.item(request)?, Step::Over)),
            "stepIn" => return moving(Action::Step(self.item(request)?, Step::Into)),
            "stepOut" => return moving(Action::Step(self.item(request)?, Step::Out)),
            "stepBack" => return moving(Action::StepBack(self.item(request)?, Step::Over)),
            "pause" => json!({}),
            "evaluate" => return self.evaluate(request),
            "breakpointLocations" => self.breakpoint_locations(request)?,
            "clstep/launches" => self.launches(),
            "clstep/goTo" => return self.go_to(request),
            _ if is_in_host => request.answer_in_host()?,
            "threads" => self.threads(),
            "stackTrace" => self.stack_trace(request)?,
            "scopes" => self.scopes(request)?,
            "variables" => self.variables(request)?,
            "setVariable" => self.set_variable(request)?,
            "setExpression" => self.set_expression(request)?,
            "dataBreakpointInfo" => self.data_breakpoint_info(request)?,
            "exceptionInfo" => self.exception_info()?,
            "clstep/position" => self.position(self.frame_of(request)?.item),
            "clstep/grid" => self.grid(request)?,
            "clstep/buffers" => self.buffers(),
            "clstep/elements" => self.elements(request)?,
            "clstep/find" => self.find(request)?,
            "clstep/picture" => self.picture(request)?,
            "clstep/who" => self.who(request)?,
            "clstep/why" => self.why(request)?,
            other => return Err(format!("clstep does not know the request `{other}`")),
        };
        Ok(Followed::Answer(body))
    }

    /// Moves for a request of which the editor cannot know that it does.
    fn moving(&mut self, body: Value, action: Action) -> Followed {
        self.after_response.push(wire::continued());
        Followed::Move(body, self.movement(action))
    }

    fn launch(&self) -> Result<&Launch, &'static str> {
        let launch = self.session.launch();
        let launch = launch.filter(|_| self.session.item_count() > 0);
        launch.ok_or("no kernel is running")
    }

    /// The frame of a request's `frameId`.
    fn frame_of(&self, request: &Request) -> Result<Frame, String> {
        let id = serde::Deserialize::deserialize(&request.arguments["frameId"]);
        self.frame(id.map_err(|_| "\"frameId\" must be the id of a frame")?)
    }

    fn say(&self, text: &str) {
        self.connection.send(wire::console(text));
    }

    fn show_messages(&mut self) {
        let messages = self.session.take_messages();
        if !messages.is_empty() {
            self.say(messages.trim_start_matches('\n'));
        }
    }
}
