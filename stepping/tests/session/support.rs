//! A protocol whose debugger is a test's closure.

use std::sync::{Arc, Mutex};

use clstep_compiler::{Linked, Source};
use clstep_history::Recorder;
use clstep_runtime::{
    Argument, Buffer, Finding, Launch, LaunchError, NdRange, Outcome, Program, Records, Settings,
    View,
};
use clstep_stepping::{
    Action, Breakpoint, Debuggee, Event, Frame, Host, Location, Next, Options, Protocol, Reply,
    Session, Step, Stop, WorkItem,
};

/// Each work-item takes its neighbour's value, behind a barrier in a call.
pub const ROTATE: &str = "\
int neighbour(local int *ring, int place) {
    barrier(CLK_LOCAL_MEM_FENCE);
    return ring[(place + 1) % 4];
}
kernel void rotate(global int *out) {
    local int ring[4];
    int i = get_global_id(0);
    ring[i % 4] = 100 + i;
    int value = neighbour(ring, i % 4);
    printf(\"%d \", i);
    value *= 10;
    out[i] = value;
}";
pub const ROTATED: [i32; 8] = [1010, 1020, 1030, 1000, 1050, 1060, 1070, 1040];

pub struct Console(pub Mutex<String>, pub Arc<Recorder>);

impl Host for Console {
    fn print(&self, text: &[u8], _: &Records) {
        *self.0.lock().unwrap() += str::from_utf8(text).unwrap();
    }

    fn is_suppressed(&self, _: &str, _: &Finding) -> bool {
        false
    }

    fn recorder(&self) -> Option<Arc<Recorder>> {
        Some(self.1.clone())
    }
}

struct Scripted<F>(Session, F);

impl<F: FnMut(&mut Session, Event) -> Next + Send> Protocol for Scripted<F> {
    fn session(&mut self) -> &mut Session {
        &mut self.0
    }

    fn serve(&mut self, event: Event) -> Result<Next, LaunchError> {
        Ok((self.1)(&mut self.0, event))
    }

    fn disconnect(&mut self) {}
}

/// A host program with one kernel, which takes eight `int`s and runs in two groups of four.
pub struct Process {
    pub debuggee: Debuggee,
    pub console: Arc<Console>,
    pub out: View,
    program: Arc<Program>,
    _folder: tempfile::TempDir,
}

impl Process {
    pub fn new(
        source: &Source,
        serve: impl FnMut(&mut Session, Event) -> Next + Send + 'static,
    ) -> Process {
        let built = clstep_compiler::build(source, &[]);
        Process::of(&built.product.expect(&built.log.plain), serve)
    }

    pub fn of(
        linked: &Linked,
        serve: impl FnMut(&mut Session, Event) -> Next + Send + 'static,
    ) -> Process {
        let program = Program::new(linked.module.clone()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let recorder = Arc::new(Recorder::new(folder.path(), 1 << 30));
        recorder.program_built(&program, linked);
        let console = Arc::new(Console(Mutex::default(), recorder));
        let options = Options {
            folder: folder.path().into(),
            is_program: true,
            ..Options::default()
        };
        let debuggee = Debuggee::new(Scripted(Session::new(options, console.clone()), serve));
        debuggee.program_built(&program, linked);
        Process {
            debuggee,
            console,
            out: View::whole(Buffer::from_bytes(&[0; 32]).unwrap()),
            program,
            _folder: folder,
        }
    }

    pub fn launch(&self, number: u64) -> Outcome {
        let range = NdRange {
            dimensions: 1,
            global: [8, 1, 1],
            local: [4, 1, 1],
            offset: [0; 3],
            is_local_open: false,
        };
        let launch = Launch {
            shared: Default::default(),
            program: self.program.clone(),
            kernel: 0,
            args: vec![Argument::Buffer(self.out.clone())],
            range,
        };
        let undebugged = || Err(LaunchError::Internal("the debugger has left".into()));
        let settings = Settings::default();
        let recorder = &self.console.1;
        recorder
            .begin_launch(&launch, &settings, number, true)
            .unwrap();
        let outcome = self
            .debuggee
            .run(&launch, &settings, number, true, undebugged)
            .unwrap();
        recorder.end_launch(&launch, Some(&outcome)).unwrap();
        outcome
    }

    pub fn results(&self) -> Vec<i32> {
        let bytes = self.out.to_vec();
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(i32::from_le_bytes)
            .collect()
    }
}

pub fn source(text: &str) -> Source {
    Source::new("test.cl", text)
}

/// Opens a launch, runs `script`, and detaches.
pub fn debug(source: &Source, script: fn(&mut User)) -> Process {
    let has_run = Arc::new(Mutex::new(false));
    let ran = has_run.clone();
    let process = Process::new(source, move |session, event| {
        let Event::Opened(stop) = event else {
            return Next::Continue;
        };
        script(&mut User::new(session, stop));
        *ran.lock().unwrap() = true;
        Next::Detach
    });
    process.launch(1);
    assert!(*has_run.lock().unwrap());
    process
}

/// Works in the innermost frame of the work-item that stopped last.
pub struct User<'a> {
    pub session: &'a mut Session,
    pub stop: Stop,
    pub breakpoints: Vec<Breakpoint>,
}

impl User<'_> {
    pub fn new(session: &mut Session, stop: Stop) -> User<'_> {
        let breakpoints = Vec::new();
        User {
            session,
            stop,
            breakpoints,
        }
    }

    pub fn break_at(&mut self, line: &str, condition: Option<&str>) {
        self.breakpoints.push(Breakpoint {
            location: Location::Line(line.parse().unwrap()),
            condition: condition.map(String::from),
        });
    }

    /// Says where the launch stops, as `GLOBAL_ID:LINE`, or else `end`.
    pub fn resume(&mut self, action: Action) -> String {
        let Some(stop) = self.session.resume(action, &self.breakpoints).unwrap() else {
            return "end".into();
        };
        self.stop = stop;
        let id = self.session.global_id(self.stop.item).0[0];
        match self.session.frames(self.stop.item).first() {
            Some(&frame) => format!("{id}:{}", self.line(frame)),
            None => format!("{id}:finished"),
        }
    }

    pub fn run(&mut self) -> String {
        self.resume(Action::Continue(None))
    }

    pub fn go_to(&mut self, id: u64) -> String {
        self.resume(Action::GoTo(WorkItem([id, 0, 0]).into()))
    }

    pub fn step(&mut self, step: Step) -> String {
        self.resume(Action::Step(self.stop.item, step))
    }

    pub fn step_back(&mut self, step: Step) -> String {
        self.resume(Action::StepBack(self.stop.item, step))
    }

    pub fn frame(&self) -> Frame {
        self.session.frames(self.stop.item)[0]
    }

    pub fn line(&self, frame: Frame) -> u32 {
        let program = self.session.program().unwrap();
        program
            .locate(program.points()[frame.point.unwrap()].span)
            .1
    }

    pub fn print(&self, expression: &str) -> String {
        self.session.evaluate(self.frame(), expression).unwrap()
    }

    pub fn cl(&mut self, command: &str) -> String {
        match self.session.command(self.frame(), command).unwrap() {
            Reply::Text(text) => text,
            Reply::Resume(action) => self.resume(action),
        }
    }
}
