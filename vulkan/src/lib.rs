//! The Vulkan layer, which hands each compute dispatch to a [`Consumer`].
//!
//! The program runs on its own driver. While it records a command buffer, the layer adds copies of
//! what each dispatch reads and writes (`record`). A submit numbers the dispatches, and a thread of
//! the layer hands them over as the device gets to them (`stream`).
//!
//! - It needs neither the runtime nor the JIT, and exports no symbol.
//! - Its thread never calls the driver, so it outlasts one that hangs or crashes.
//! - It waits for the device only where that cannot be waiting for the program, and not for ever.
//!
//! # Safety
//! Each `unsafe fn` here takes arguments of a Vulkan call, and asks that they be valid as the
//! specification demands of that call.

#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "they all have the one condition above"
)]

mod calls;
mod capture;
mod chain;
mod consumer;
mod device;
mod hidden;
mod instance;
mod loader;
mod objects;
mod profile;
mod record;
mod staging;
mod stream;
mod submit;
mod sync;
mod trace;

use std::ffi::CStr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use clstep_host::{InterceptMode, process};

pub use consumer::*;
pub use loader::{Negotiation, get_device_proc_addr, get_instance_proc_addr, negotiate};
pub use profile::profile;

pub const LAYER_NAME: &CStr = c"VK_LAYER_CLSTEP_compute";

static SETUP: OnceLock<Setup> = OnceLock::new();

/// Says what is done with the dispatches. Only the first call counts.
pub fn install(setup: Setup) {
    SETUP.get_or_init(|| setup);
}

/// What the layer can do with no emulator: it saves captures, unless the process is only traced.
pub fn standalone() -> Setup {
    Setup {
        needs: Needs {
            outputs: true,
            unselected: false,
        },
        make: || Box::new(capture::Capturer::default()),
        built: |_| {},
    }
}

fn setup() -> &'static Setup {
    SETUP.get_or_init(standalone)
}

/// Whether dispatches are handed over. A trace alone leaves the program's objects as they are.
fn is_checking() -> bool {
    InterceptMode::current() != Some(InterceptMode::Trace)
}

/// Keeps a panic of ours from ending the program.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    if result.is_err() {
        process().fail_once("an internal error has left Vulkan's work partly unchecked".into());
    }
    result.ok()
}
