//! Handles, status codes and callbacks, each with the layout of its C type.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::Opaque;

/// The kinds of OpenCL object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObjectKind {
    Platform,
    Device,
    Context,
    Queue,
    Memory,
    Program,
    Kernel,
    Event,
    Sampler,
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            ObjectKind::Platform => "platform",
            ObjectKind::Device => "device",
            ObjectKind::Context => "context",
            ObjectKind::Queue => "queue",
            ObjectKind::Memory => "memory object",
            ObjectKind::Program => "program",
            ObjectKind::Kernel => "kernel",
            ObjectKind::Event => "event",
            ObjectKind::Sampler => "sampler",
        }
    }
}

/// What a handle can stand for.
pub trait Object: Send + Sync + 'static {
    const KIND: ObjectKind;
}

/// A handle such as `cl_mem`. The emulator looks it up and never follows it, so there any value
/// is harmless. A real driver does follow it.
#[repr(transparent)]
pub struct Id<T>(pub usize, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub const NULL: Self = Self::new(0);

    pub const fn new(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> Default for Id<T> {
    fn default() -> Self {
        Self::NULL
    }
}

// SAFETY: it is a `usize`.
unsafe impl<T> Zeroable for Id<T> {}
// SAFETY: it is a `usize`.
unsafe impl<T: 'static> Pod for Id<T> {}

/// A `cl_int` that a function returns.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(pub i32);

pub type Callback<T> = Option<extern "C" fn(Id<T>, Opaque)>;
pub type EventCallback = Option<extern "C" fn(Id<crate::core::Event>, i32, Opaque)>;
pub type FreeCallback =
    Option<extern "C" fn(Id<crate::core::Queue>, u32, *mut super::HostPointer, Opaque)>;
