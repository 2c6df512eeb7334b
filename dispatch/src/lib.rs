//! The emulator behind the Vulkan layer: what `exec`, `debug`, `why` and `compare` do with a
//! program's dispatches.
//!
//! - The program runs on its driver. Each dispatch runs again here, on the inputs that it had there,
//!   and nothing that the emulator computes reaches the program.
//! - Running, reporting, debugging and comparing are `clstep_emulator`'s, as for OpenCL. This crate
//!   adds what only Vulkan needs: [`hazards`] between commands, and a [`mirror`] of the device's
//!   memory for the record.

mod checker;
mod hazards;
mod mirror;
mod shaders;

use clstep_host::InterceptMode;
use clstep_vulkan::{Needs, Setup};

/// What the layer is to do in this process, which compares or else emulates.
pub fn setup() -> Setup {
    Setup {
        needs: Needs {
            outputs: is_comparing() || clstep_emulator::recording::is_wanted(),
            unselected: !is_comparing(),
        },
        make: || Box::new(checker::Checker::default()),
        built: shaders::cover,
    }
}

fn is_comparing() -> bool {
    InterceptMode::current() == Some(InterceptMode::Compare)
}
