//! A debugger's request to pause, which may come from any thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use clstep_runtime::Control;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Interrupt {
    is_raised: AtomicBool,
    /// Stops the optimised code that is running, if any is.
    control: Mutex<Arc<Control>>,
    subscriber: Mutex<Option<SyncSender<()>>>,
}

impl Interrupt {
    /// Asks for a pause. The request stands until it is cleared.
    pub fn raise(&self) {
        self.is_raised.store(true, Ordering::SeqCst);
        self.control.lock().interrupt();
        if let Some(subscriber) = &*self.subscriber.lock() {
            // If the channel is full, the subscriber is about to wake anyway.
            let _ = subscriber.try_send(());
        }
    }

    pub fn clear(&self) {
        self.is_raised.store(false, Ordering::SeqCst);
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::SeqCst)
    }

    /// A channel that gets a message when this is raised.
    pub(crate) fn subscribe(&self) -> Receiver<()> {
        let (sender, receiver) = sync_channel(1);
        *self.subscriber.lock() = Some(sender);
        receiver
    }

    /// The control for the next run of optimised code. Raising this interrupts it.
    pub(crate) fn new_control(&self) -> Arc<Control> {
        let control = Arc::new(Control::new());
        *self.control.lock() = control.clone();
        if self.is_raised() {
            control.interrupt();
        }
        control
    }
}
