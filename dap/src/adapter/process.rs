//! One run of `clstep debug`, from its start to its end.

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Sender, SyncSender, channel};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use clstep_os::{self as os, Listener, Stream};
use parking_lot::Mutex;
use serde_json::json;

use super::output::Output;
use super::{Editor, Input, POLL};
use crate::link::{self, FromStub, ToStub};
use crate::wire::event;

/// How long a process gets to end by itself, so that it can put its files in order.
const GRACE: Duration = Duration::from_millis(700);
/// How much of stderr is kept, to say why a launch could not start.
const KEPT_ERRORS: usize = 2000;

pub struct Process {
    child: Child,
    outputs: [Output; 2],
    errors: Arc<Mutex<String>>,
    /// `None` until the stub connects, at the first selected launch.
    stub: Option<Stub>,
    door: Door,
}

/// Where stubs connect, one after another.
struct Door {
    socket: PathBuf,
    /// The threads that serve the process hold it weakly, and so do their messages.
    life: Arc<()>,
    inputs: SyncSender<Input>,
}

impl Door {
    /// Waits for one stub, in the background.
    fn open(&self) -> io::Result<()> {
        let _ = std::fs::remove_file(&self.socket);
        let listener = Listener::at_path(&self.socket).map_err(|error| {
            let socket = self.socket.display();
            io::Error::other(format!("cannot make the socket '{socket}': {error}"))
        })?;
        let (life, inputs) = (Arc::downgrade(&self.life), self.inputs.clone());
        let thread = thread::Builder::new().spawn(move || listen(&listener, &life, &inputs));
        thread.map(drop)
    }
}

struct Stub {
    stream: Stream,
    /// A thread writes these, since the stub may itself be waiting for the adapter to read.
    outbox: Sender<ToStub>,
}

/// What comes from a process's stub.
pub enum News {
    Connected(Stream),
    /// All that had come by the time it was read.
    Messages(Vec<FromStub>),
    Disconnected,
}

impl Process {
    pub fn start(
        mut command: Command,
        socket: PathBuf,
        editor: &Editor,
        inputs: SyncSender<Input>,
    ) -> io::Result<Process> {
        let (life, errors) = (Arc::new(()), Arc::new(Mutex::new(String::new())));
        let show_as = |category: &'static str| {
            let (editor, life) = (editor.clone(), Arc::downgrade(&life));
            move |text: &str| {
                if life.strong_count() > 0 {
                    let body = json!({ "category": category, "output": text });
                    editor.send(event("output", body));
                }
            }
        };
        let (show_error, kept) = (show_as("stderr"), errors.clone());
        let (stdout, for_stdout) = Output::open(show_as("stdout"))?;
        let (stderr, for_stderr) = Output::open(move |text| {
            let mut kept = kept.lock();
            let room = KEPT_ERRORS - kept.len();
            kept.push_str(&text[..text.floor_char_boundary(room)]);
            show_error(text);
        })?;
        let door = Door {
            socket,
            life,
            inputs,
        };
        door.open()?;

        command.stdin(Stdio::null());
        command.stdout(for_stdout).stderr(for_stderr);
        os::tie_to_us(&mut command);
        os::set_apart(&mut command);
        Ok(Process {
            child: command.spawn()?,
            outputs: [stdout, stderr],
            errors,
            stub: None,
            door,
        })
    }

    pub fn connect(&mut self, stream: Stream) -> io::Result<()> {
        let ((outbox, messages), writer) = (channel::<ToStub>(), stream.try_clone()?);
        let write = move || messages.iter().for_each(|it| link::send(&writer, &it));
        thread::Builder::new().spawn(write)?;
        self.stub = Some(Stub { stream, outbox });
        Ok(())
    }

    /// The stub's process has ended, but a script may go on to start another.
    pub fn await_another_stub(&mut self) -> io::Result<()> {
        self.disconnect();
        self.door.open()
    }

    fn disconnect(&mut self) {
        if let Some(stub) = self.stub.take() {
            let _ = stub.stream.shutdown(Shutdown::Both);
        }
    }

    pub fn is_connected(&self) -> bool {
        self.stub.is_some()
    }

    /// It is dropped if no stub is connected.
    pub fn send(&self, message: ToStub) {
        if let Some(stub) = &self.stub {
            let _ = stub.outbox.send(message);
        }
    }

    /// Waits until the editor has been sent all that the process has printed so far.
    pub fn drain(&mut self) {
        self.outputs.iter_mut().for_each(Output::drain);
    }

    /// The start of its stderr.
    pub fn errors(&self) -> String {
        self.errors.lock().trim().into()
    }

    /// Its exit status, if it has ended.
    pub fn status(&mut self) -> Option<i32> {
        self.child.try_wait().ok().flatten().map(os::code)
    }

    /// Ends it and all that it has started, and gives its exit status.
    pub fn end(&mut self) -> Option<i32> {
        if let Some(status) = self.status() {
            return Some(status);
        }
        // A stub that loses its adapter ends the program itself.
        if self.is_connected() {
            self.disconnect();
        } else {
            os::terminate(self.child.id());
        }
        let asked = Instant::now();
        while self.status().is_none() && asked.elapsed() < GRACE {
            thread::sleep(POLL);
        }
        os::kill_with_descendants(&mut self.child);
        self.child.wait().ok().map(os::code)
    }
}

/// Passes on what the first stub to connect says.
fn listen(listener: &Listener, life: &Weak<()>, inputs: &SyncSender<Input>) -> io::Result<()> {
    let stream = loop {
        if life.strong_count() == 0 {
            return Ok(());
        }
        if let Some(stream) = listener.accept_one(POLL, |_| true)? {
            break stream;
        }
    };
    let tell = |news| drop(inputs.send(Input::Stub(life.clone(), news)));
    tell(News::Connected(stream.try_clone()?));
    let mut reader = BufReader::with_capacity(1 << 16, &stream);
    let mut batch = Vec::new();
    while let Some(message) = link::receive(&mut reader) {
        batch.push(message);
        if !reader.buffer().contains(&b'\n') {
            tell(News::Messages(std::mem::take(&mut batch)));
        }
    }
    tell(News::Disconnected);
    Ok(())
}
