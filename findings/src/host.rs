//! What a host program can do wrong with its commands and with the memory that they use.

use std::ops::Range;

use crate::{Frame, Kind, Lifetime};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostFault {
    pub misuse: Misuse,
    pub actor: Actor,
    /// The command that the actor is in conflict with.
    pub earlier: Option<Actor>,
    /// Set if it concerns shared memory.
    pub shared: Option<SharedMemory>,
}

/// An allocation of shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedMemory {
    pub name: String,
    pub size: u64,
    pub lifetime: Lifetime,
}

/// A call of the host program, or an access by its own code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Actor {
    /// `None` for the host's own code.
    pub function: Option<&'static str>,
    /// The number and the kernel of a launch.
    pub launch: Option<(u64, String)>,
    /// The program's own frames, innermost first. Empty if they are not known.
    pub stack: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misuse {
    /// Nothing orders two commands on the same bytes.
    Unordered {
        /// Whether the actor writes, and whether the earlier command does.
        writes: [bool; 2],
        /// Of the root buffer; `None` for the host's memory.
        bytes: Option<Range<u64>>,
        is_one_queue: bool,
    },
    /// The host has used memory that was not its to use.
    Touched { memory: Held, is_write: bool },
    /// A wait, or a later command, has found that the host changed or freed such memory.
    Changed { memory: Held, is_freed: bool },
    /// A command reads a byte of a buffer that the host has changed in the array that it lent.
    LentChanged { offset: u64 },
    /// A command uses bytes that the earlier command has mapped.
    Mapped {
        is_write: bool,
        is_mapped_for_writing: bool,
    },
    /// The host has used a byte of shared memory that was not its to use.
    TouchedShared {
        memory: Held,
        offset: u64,
        is_write: bool,
    },
    /// A command has found that the host wrote such a byte.
    ChangedShared { memory: Held, offset: u64 },
    /// Shared memory is freed while the earlier command may still use it.
    FreedInUse,
    /// Two buffers lie in one array of the host.
    SharedArray,
    /// Two parameters with different access qualifiers are one image.
    SameImage { parameters: [String; 2] },
}

/// Why some of the host's memory is not the host's to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// A write that has not been waited for reads it.
    Source,
    /// A read that has not been waited for writes it.
    Destination,
    /// A map that has not been waited for fills it.
    Mapping,
    /// It was a mapping.
    Unmapped,
    /// It is lent to a buffer, which a command has changed since it was last mapped or read.
    Outdated,
    /// It is coarse-grained shared memory, and not mapped.
    Coarse,
    /// It is a device's own.
    Device,
    /// It was shared memory.
    Freed,
    /// It is shared memory that a command writes, which has not been waited for.
    Awaited,
}

impl Misuse {
    pub fn kind(&self) -> Kind {
        match self {
            Misuse::TouchedShared {
                memory: Held::Freed,
                ..
            }
            | Misuse::Mapped { .. }
            | Misuse::SharedArray
            | Misuse::SameImage { .. } => Kind::InvalidAccess,
            _ => Kind::HostRace,
        }
    }
}
