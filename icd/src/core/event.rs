//! Events, and the order in which commands run.
//!
//! The platform has no thread of its own. A command runs on the thread that makes it ready: the
//! one that enqueues it or, if it has to wait, the one that ends the last event it waits for. So a
//! launch costs no hand-over, and a program can fork or exit at any time.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::time::Instant;

use clstep_emulator::host_race::Strictness;
use clstep_emulator::{Command, Enqueued};
use parking_lot::{Condvar, Mutex};

use super::objects::{self, Handle};
use super::{Context, Queue, Result, guard};
use crate::abi::*;

pub struct Event {
    pub handle: Handle<Event>,
    pub context: Arc<Context>,
    /// `None` for a user event.
    pub origin: Option<CommandInfo>,
    /// Set when its command begins.
    command: OnceLock<Arc<Command>>,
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
    /// The queries of its times that were refused because it had not been waited for.
    refused: Vec<u32>,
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

pub type Work = Box<dyn FnOnce(&Arc<Command>) -> Result<()> + Send>;

/// A command that has not run yet.
struct PendingCommand {
    event: Arc<Event>,
    /// The events whose failure is this command's too.
    wait_list: Vec<Arc<Event>>,
    /// Those that its queue puts before it.
    predecessors: Vec<Arc<Event>>,
    unfinished: AtomicUsize,
    work: Mutex<Option<(Enqueued, Work)>>,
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
            refused: Vec::new(),
            callbacks: Vec::new(),
            dependents: Vec::new(),
        };
        let (state, ended) = (Mutex::new(state), Condvar::new());
        objects::create(|handle| Event {
            handle,
            context,
            origin,
            command: OnceLock::new(),
            state,
            ended,
        })
    }

    /// Negative after a failure.
    pub fn status(&self) -> i32 {
        self.state.lock().status
    }

    /// The status, for the program, which learns from `function` if the command has ended.
    pub fn poll(&self, function: &'static str) -> i32 {
        let status = self.status();
        if let Some(command) = self.command.get().filter(|_| status <= CL_COMPLETE) {
            command.note_wait(function);
        }
        status
    }

    /// Whether the program knows that it has ended.
    pub fn is_awaited(&self) -> bool {
        self.status() <= CL_COMPLETE && self.command.get().is_none_or(|it| it.is_awaited())
    }

    /// `None` until it has been waited for. To ask the same query again is to poll, which is a wait.
    pub fn times(&self, query: u32) -> Option<Times> {
        if self.status() != CL_COMPLETE {
            return None;
        }
        if !self.is_awaited() {
            let mut state = self.state.lock();
            if !state.refused.contains(&query) {
                state.refused.push(query);
                Strictness::NoTimes.note();
                return None;
            }
            drop(state);
            self.poll("clGetEventProfilingInfo");
        }
        Some(self.state.lock().times)
    }

    /// Waits for the end on behalf of `function`, and gives the final status.
    pub fn wait(&self, function: &'static str) -> i32 {
        let is_open = |state: &mut State| state.status > CL_COMPLETE;
        self.ended.wait_while(&mut self.state.lock(), is_open);
        self.poll(function)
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
        release(dependents.into(), false);
        true
    }

    /// Runs this event's command once all of `wait_list` and `predecessors` have ended.
    pub fn schedule(
        self: &Arc<Self>,
        queue: Arc<Queue>,
        wait_list: Vec<Arc<Event>>,
        predecessors: Vec<Arc<Event>>,
        enqueued: Enqueued,
        work: Work,
    ) {
        let command = Arc::new(PendingCommand {
            event: self.clone(),
            wait_list,
            predecessors,
            // The extra count keeps it from starting while its dependencies are being added.
            unfinished: AtomicUsize::new(1),
            work: Mutex::new(Some((enqueued, work))),
            _queue: queue,
        });
        for awaited in command.wait_list.iter().chain(&command.predecessors) {
            let mut state = awaited.state.lock();
            if state.status > CL_COMPLETE {
                command.unfinished.fetch_add(1, Ordering::Relaxed);
                state.dependents.push(command.clone());
            }
        }
        release([command].into(), true);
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
        if status <= CL_COMPLETE {
            self.poll("an event's callback");
        }
        (callback.notify)(id, status, callback.user_data);
        // Fails only if the callback released more than it owned, which was reported there.
        let _ = objects::release(id);
    }
}

/// Counts one dependency of each command as ended, and runs the commands that have none left.
/// `is_prompt` tells whether the first is the one that this thread is enqueuing.
fn release(mut commands: VecDeque<Arc<PendingCommand>>, mut is_prompt: bool) {
    while let Some(command) = commands.pop_front() {
        if command.unfinished.fetch_sub(1, Ordering::AcqRel) > 1 {
            continue;
        }
        let (enqueued, work) = command
            .work
            .lock()
            .take()
            .expect("a command becomes ready once");
        let awaited = command.wait_list.iter().chain(&command.predecessors);
        let begun = enqueued.begin(
            awaited.filter_map(|event| Some(&**event.command.get()?)),
            std::mem::take(&mut is_prompt),
        );
        let begun = command.event.command.get_or_init(|| begun);
        let status = if command.wait_list.iter().any(|event| event.status() < 0) {
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        } else {
            command.event.advance(CL_RUNNING);
            guard("A queued command", || work(begun))
                .map_or_else(|error| error.code, |()| CL_COMPLETE)
        };
        commands.extend(command.event.advance(status).unwrap_or_default());
    }
}
