//! The stub's end of the link. A thread reads it, so that a running kernel can be paused.

use std::collections::VecDeque;
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clstep_os::Stream;
use clstep_stepping::Interrupt;
use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::link::{self, FromStub, ToStub};
use crate::wire::{Answer, Request};

/// How long a pause waits for the host's next launch, where there is more to see.
const WAIT_FOR_A_LAUNCH: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Activity {
    Stopped,
    Running,
    /// Running in a way that cannot be taken up again, so new breakpoints must wait.
    #[default]
    Seeking,
}

#[derive(Clone, Copy)]
enum Pause {
    Since(Instant),
    AtLaunch,
}

pub struct Connection(Arc<Shared>);

struct Shared {
    writer: Mutex<Writer>,
    inbox: Mutex<Inbox>,
    changed: Condvar,
    interrupt: Arc<Interrupt>,
}

#[derive(Default)]
struct Writer {
    stream: Option<Stream>,
    has_sent_since_settling: bool,
}

#[derive(Default)]
struct Inbox {
    messages: VecDeque<ToStub>,
    activity: Activity,
    /// One that is asked for, and has not come yet.
    pause: Option<Pause>,
    is_settled: bool,
    is_closed: bool,
}

impl Connection {
    pub fn new(interrupt: Arc<Interrupt>) -> Connection {
        Connection(Arc::new(Shared {
            writer: Mutex::default(),
            inbox: Mutex::default(),
            changed: Condvar::new(),
            interrupt,
        }))
    }

    /// Connects to the adapter, unless that has been done.
    pub fn open_once(&self, socket: &Path) -> io::Result<()> {
        let mut writer = self.0.writer.lock();
        if writer.stream.is_none() {
            let stream = writer.stream.insert(Stream::connect(socket)?).try_clone()?;
            let shared = self.0.clone();
            let thread = std::thread::Builder::new().name("clstep-dap".into());
            thread.spawn(move || shared.read(&stream))?;
        }
        Ok(())
    }

    pub fn close(&self) {
        if let Some(stream) = &self.0.writer.lock().stream {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn tell(&self, message: FromStub) {
        self.0.tell(message);
    }

    pub fn send(&self, message: Value) {
        self.tell(FromStub::Message(message));
    }

    pub fn answer(&self, request: &Request, answer: Answer) {
        self.send(request.response(answer));
    }

    /// Waits until the editor has been sent all messages, so that no print overtakes them.
    pub fn settle(&self) {
        if !self.0.writer.lock().has_sent_since_settling {
            return;
        }
        self.tell(FromStub::Settle);
        self.0.writer.lock().has_sent_since_settling = false;
        let mut inbox = self.0.inbox.lock();
        let is_awaited = |it: &mut Inbox| !it.is_settled && !it.is_closed;
        self.0.changed.wait_while(&mut inbox, is_awaited);
        inbox.is_settled = false;
    }

    /// The next message; `None` once the adapter has gone.
    pub fn wait(&self) -> Option<ToStub> {
        let mut inbox = self.0.inbox.lock();
        let is_idle = |it: &mut Inbox| it.messages.is_empty() && !it.is_closed;
        self.0.changed.wait_while(&mut inbox, is_idle);
        self.0.take(&mut inbox)
    }

    /// The next message, if one has come.
    pub fn poll(&self) -> Option<ToStub> {
        self.0.take(&mut self.0.inbox.lock())
    }

    pub fn activity(&self) -> Activity {
        self.0.inbox.lock().activity
    }

    pub fn set_activity(&self, activity: Activity) {
        let mut inbox = self.0.inbox.lock();
        inbox.activity = activity;
        if activity == Activity::Stopped {
            inbox.pause = None;
        }
        for message in std::mem::take(&mut inbox.messages) {
            self.0.deliver(&mut inbox, message);
        }
    }

    /// Asks for a pause that waits for a launch however long that takes.
    pub fn stop_at_next_launch(&self) {
        self.0.inbox.lock().pause = Some(Pause::AtLaunch);
        self.0.interrupt.raise();
    }

    pub fn is_pause_asked(&self) -> bool {
        self.0.inbox.lock().pause.is_some()
    }

    /// Whether a pause should stop in the host's code now. If it is to wait for a launch, the host
    /// is interrupted again after that wait.
    pub fn is_pause_overdue(&self) -> bool {
        let Some(Pause::Since(asked)) = self.0.inbox.lock().pause else {
            return false;
        };
        let Some(rest) = WAIT_FOR_A_LAUNCH.checked_sub(asked.elapsed()) else {
            return true;
        };
        let shared = self.0.clone();
        let remind = move || {
            std::thread::sleep(rest);
            if shared.inbox.lock().pause.is_some() {
                shared.interrupt.raise();
            }
        };
        std::thread::Builder::new().spawn(remind).is_err()
    }

    pub fn is_closed(&self) -> bool {
        self.0.inbox.lock().is_closed
    }
}

impl Shared {
    fn read(&self, stream: &Stream) {
        let mut reader = BufReader::new(stream);
        while let Some(message) = link::receive(&mut reader) {
            self.deliver(&mut self.inbox.lock(), message);
            self.changed.notify_all();
        }
        self.inbox.lock().is_closed = true;
        self.interrupt.raise();
        self.changed.notify_all();
    }

    fn deliver(&self, inbox: &mut Inbox, message: ToStub) {
        match (&message, inbox.activity) {
            (ToStub::Settled, _) => return inbox.is_settled = true,
            // It cuts short a long question, or the resumption that is ahead of it in the queue.
            (ToStub::Request(request), Activity::Stopped) if request.command == "pause" => {
                self.interrupt.raise();
            }
            (_, Activity::Stopped) => {}
            (ToStub::Request(request), _) if request.command == "pause" => {
                self.tell(FromStub::Message(request.response(Ok(json!({})))));
                inbox.pause = Some(Pause::Since(Instant::now()));
                return self.interrupt.raise();
            }
            (ToStub::Request(request), _) if request.command != "breakpointLocations" => {
                return self.tell(FromStub::Message(request.response_while_running()));
            }
            (_, Activity::Running) => self.interrupt.raise(),
            (_, Activity::Seeking) => {}
        }
        inbox.messages.push_back(message);
    }

    /// Whoever takes a message takes the rest before it runs, so the interrupt has done its job.
    fn take(&self, inbox: &mut Inbox) -> Option<ToStub> {
        if inbox.is_closed {
            return None;
        }
        if inbox.pause.is_none() {
            self.interrupt.clear();
        }
        inbox.messages.pop_front()
    }

    fn tell(&self, message: FromStub) {
        let mut writer = self.writer.lock();
        if let Some(stream) = &writer.stream {
            link::send(stream, &message);
        }
        writer.has_sent_since_settling = true;
    }
}
