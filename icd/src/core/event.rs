//! Events, and the order in which commands run.
//!
//! The platform has no thread of its own. A command runs on the thread that makes it ready: the
//! one that enqueues it or, if it has to wait, the one that ends the last event it waits for. So a
//! launch costs no hand-over, and a program can fork or exit at any time.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::objects::{self, Handle};
use super::{Context, Queue, Result, guard};
use crate::abi::*;

pub struct Event {
    pub handle: Handle<Event>,
    pub context: Arc<Context>,
    /// `None` for a user event.
    pub origin: Option<CommandInfo>,
    state: Mutex<State>,
    ended: Condvar,
}

/// The command that an event stands for.
pub struct CommandInfo {
    /// Weak, since a queue remembers its events.
    pub queue: Weak<Queue>,
    pub command: cl_command_type,
    pub is_profiled: bool,
}

struct State {
    status: i32,
    times: Times,
    callbacks: Vec<StatusCallback>,
    dependents: Vec<Arc<PendingCommand>>,
}

/// Readings of [`clock`].
#[derive(Clone, Copy)]
pub struct Times {
    pub queued: u64,
    pub started: u64,
    pub ended: u64,
}

pub struct StatusCallback {
    /// It is called once the event has reached this status.
    pub status: i32,
    pub notify: extern "C" fn(Id<Event>, i32, Opaque),
    pub user_data: Opaque,
}

pub type Work = Box<dyn FnOnce() -> Result<()> + Send>;

/// A command that has not run yet.
struct PendingCommand {
    event: Arc<Event>,
    /// The events whose failure is this command's too.
    wait_list: Vec<Arc<Event>>,
    unfinished: AtomicUsize,
    work: Mutex<Option<Work>>,
    /// Keeps the queue alive until the command has run.
    _queue: Arc<Queue>,
}

/// Nanoseconds on the device's clock, which is the host's too.
pub fn clock() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64 + 1
}

impl Event {
    pub fn new(context: Arc<Context>, origin: Option<CommandInfo>) -> Arc<Event> {
        let now = clock();
        let state = State {
            status: CL_SUBMITTED,
            times: Times {
                queued: now,
                started: now,
                ended: now,
            },
            callbacks: Vec::new(),
            dependents: Vec::new(),
        };
        let (state, ended) = (Mutex::new(state), Condvar::new());
        objects::create(|handle| Event {
            handle,
            context,
            origin,
            state,
            ended,
        })
    }

    /// Negative after a failure.
    pub fn status(&self) -> i32 {
        self.state.lock().status
    }

    pub fn has_ended(&self) -> bool {
        self.status() <= CL_COMPLETE
    }

    pub fn times(&self) -> Times {
        self.state.lock().times
    }

    /// Waits for the end, and gives the final status.
    pub fn wait(&self) -> i32 {
        let mut state = self.state.lock();
        self.ended
            .wait_while(&mut state, |state| state.status > CL_COMPLETE);
        state.status
    }

    pub fn add_callback(self: &Arc<Self>, callback: StatusCallback) {
        let mut state = self.state.lock();
        let status = state.status;
        if status > callback.status {
            state.callbacks.push(callback);
        } else {
            drop(state);
            self.call(&callback, status);
        }
    }

    /// Ends a user event and runs what waited for it. False if it had ended before.
    pub fn end(self: &Arc<Self>, status: i32) -> bool {
        let Some(dependents) = self.advance(status) else {
            return false;
        };
        release(dependents.into());
        true
    }

    /// Runs this event's command once all of `wait_list` and `predecessors` have ended.
    pub fn schedule(
        self: &Arc<Self>,
        queue: Arc<Queue>,
        wait_list: Vec<Arc<Event>>,
        predecessors: &[Arc<Event>],
        work: Work,
    ) {
        let command = Arc::new(PendingCommand {
            event: self.clone(),
            wait_list,
            // The extra count keeps it from starting while its dependencies are being added.
            unfinished: AtomicUsize::new(1),
            work: Mutex::new(Some(work)),
            _queue: queue,
        });
        for awaited in command.wait_list.iter().chain(predecessors) {
            let mut state = awaited.state.lock();
            if state.status > CL_COMPLETE {
                command.unfinished.fetch_add(1, Ordering::Relaxed);
                state.dependents.push(command.clone());
            }
        }
        release([command].into());
    }

    /// Sets the status and calls its callbacks. Gives the commands that waited for it, or
    /// `None` if the event had ended before.
    fn advance(self: &Arc<Self>, status: i32) -> Option<Vec<Arc<PendingCommand>>> {
        let mut state = self.state.lock();
        if state.status <= CL_COMPLETE {
            return None;
        }
        state.status = status;
        let mut dependents = Vec::new();
        if status == CL_RUNNING {
            state.times.started = clock();
        } else {
            state.times.ended = clock();
            dependents = std::mem::take(&mut state.dependents);
            self.ended.notify_all();
        }
        let is_due = |callback: &mut StatusCallback| callback.status >= status;
        let due: Vec<_> = state.callbacks.extract_if(.., is_due).collect();
        drop(state);
        for callback in due {
            self.call(&callback, status);
        }
        Some(dependents)
    }

    fn call(self: &Arc<Self>, callback: &StatusCallback, status: i32) {
        // The program may have released the event, yet the callback may use it.
        let id = objects::hold(self.handle.id(), self.clone());
        let status = if status < 0 { status } else { callback.status };
        (callback.notify)(id, status, callback.user_data);
        // Fails only if the callback released more than it owned, which was reported there.
        let _ = objects::release(id);
    }
}

/// Counts one dependency of each command as ended, and runs the commands that have none left.
fn release(mut commands: VecDeque<Arc<PendingCommand>>) {
    while let Some(command) = commands.pop_front() {
        if command.unfinished.fetch_sub(1, Ordering::AcqRel) > 1 {
            continue;
        }
        let work = command
            .work
            .lock()
            .take()
            .expect("a command becomes ready once");
        let status = if command.wait_list.iter().any(|event| event.status() < 0) {
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        } else {
            command.event.advance(CL_RUNNING);
            guard("A queued command", work).map_or_else(|error| error.code, |()| CL_COMPLETE)
        };
        commands.extend(command.event.advance(status).unwrap_or_default());
    }
}
