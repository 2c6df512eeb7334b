//! The emulator's objects and what they do, on arguments that `api` has checked.

mod error;
mod event;
mod kernel;
mod memory;
pub mod objects;
mod platform;
mod program;
mod queue;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

pub use clstep_emulator::{Mapping, Region, emulator};

pub use self::error::{Error, Result, guard};
pub(crate) use self::error::{fail, require};
pub use self::event::{Event, StatusCallback, clock};
pub use self::kernel::{BoundArgument, Kernel, KernelArgument};
pub use self::memory::{Contents, Memory, permission};
use self::objects::{Destructors, Handle};
pub use self::platform::{Device, Platform, singletons};
pub use self::program::{Build, Il, Product, ProgramObject};
pub use self::queue::Queue;
use crate::abi::{Object, ObjectKind};

pub struct Context {
    pub handle: Handle<Context>,
    pub destructors: Destructors<Context>,
    /// As the program gave them.
    pub properties: Vec<usize>,
    /// How many queues it has had. One that is out of order counts twice.
    pub queues: AtomicU32,
}

pub struct Sampler {
    pub handle: Handle<Sampler>,
    pub context: Arc<Context>,
    /// Whether coordinates are normalised, the addressing mode and the filter mode.
    pub modes: [u32; 3],
    /// The same as a kernel holds it.
    pub bits: u32,
    /// As the program gave them.
    pub properties: Vec<u64>,
}

macro_rules! objects {
    ($($type:ty: $kind:ident),*) => {$(
        impl Object for $type {
            const KIND: ObjectKind = ObjectKind::$kind;
        }
    )*};
}

objects! {
    Platform: Platform, Device: Device, Context: Context, Queue: Queue, Memory: Memory,
    ProgramObject: Program, Kernel: Kernel, Event: Event, Sampler: Sampler
}
