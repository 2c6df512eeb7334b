//! The debugger's wish that a running launch should stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clstep_runtime::Control;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Interrupt {
    is_raised: AtomicBool,
    control: Mutex<Arc<Control>>,
}

impl Interrupt {
    pub fn raise(&self) {
        self.is_raised.store(true, Ordering::SeqCst);
        self.control.lock().interrupt();
    }

    pub fn clear(&self) {
        self.is_raised.store(false, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::SeqCst)
    }

    /// A control for optimised code that passes this wish on, in place of the one before.
    pub fn new_control(&self) -> Arc<Control> {
        let control = Arc::new(Control::new());
        *self.control.lock() = control.clone();
        if self.is_raised() {
            control.interrupt();
        }
        control
    }
}
