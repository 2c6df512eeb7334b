//! Reproduces a device by taking the freedoms that the specification gives it: contraction, flushed
//! denormals, and the last bits of built-ins.
//!
//! `sites` finds the operations at which a device has a choice. A `model` is one set of choices,
//! which the emulator can run, and `search` looks for the model that gives the device's bits.
//! `reproduce` drives that search. `excuse` then bounds the freedoms that no model can reproduce.

mod allowances;
mod causes;
mod device_math;
mod excuse;
mod fusing;
mod model;
mod noise;
mod reproduce;
mod sample;
mod search;
mod sites;
mod trials;
mod vulkan;

pub(super) use self::excuse::Excuse;
pub(super) use self::reproduce::{Knowledge, reproduce};
pub(super) use self::search::Depth;
