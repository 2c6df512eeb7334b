//! Times a call, and keeps its text where the command finds it if the call never returns.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

use clstep_os as os;

use crate::{NumberedLaunch, SharedState, process};

/// A call that has returned.
pub struct Call {
    pub(super) name: &'static str,
    /// Its name and arguments.
    pub(super) text: String,
    pub(super) start: u64,
    pub(super) duration: u64,
    /// The launch that was numbered during the call.
    pub launch: Option<NumberedLaunch>,
}

impl Call {
    /// Makes the call. The tracer must not be locked, since the driver may call back.
    pub fn make<R>(name: &'static str, arguments: &str, call: impl FnOnce() -> R) -> (R, Call) {
        let slots = &process().shared.pending_calls;
        let pending = &slots[os::thread_id() as usize % slots.len()];
        let text = format!("{name}({arguments})");
        pending.set(&text);
        let start = os::monotonic_time();
        let result = call();
        let duration = os::monotonic_time() - start;
        pending.set("");
        let call = Call {
            name,
            text,
            start,
            duration,
            launch: NumberedLaunch::take_current(),
        };
        (result, call)
    }
}

/// The text of the call that a thread is in, or the start of it. It is empty between calls.
#[repr(C)]
pub(crate) struct PendingCall {
    length: AtomicUsize,
    text: [AtomicU8; 504],
}

impl PendingCall {
    pub(crate) fn set(&self, text: &str) {
        for (cell, byte) in self.text.iter().zip(text.bytes()) {
            cell.store(byte, Relaxed);
        }
        self.length.store(text.len(), Relaxed);
    }

    pub(crate) fn get(&self) -> String {
        let cells = self.text.iter().take(self.length.load(Relaxed));
        let bytes: Vec<_> = cells.map(|cell| cell.load(Relaxed)).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl SharedState {
    /// The calls that began and never returned.
    pub fn pending_calls(&self) -> impl Iterator<Item = String> {
        let calls = self.pending_calls.iter().map(PendingCall::get);
        calls.filter(|call| !call.is_empty())
    }
}
