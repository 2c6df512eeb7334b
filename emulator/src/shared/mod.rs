//! Shared memory: allocations that the host and kernels reach by the same addresses.
//!
//! - [`addresses`] gives them out, with gaps between, and takes them back late.
//! - [`heap`] knows every allocation, and the latest of those that were freed.
//! - [`reach`] gives a launch those that it comes to.
//! - `storage::shared` checks how the host uses one.

mod addresses;
mod heap;
mod reach;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use clstep_findings::{Actor, Lifetime, SharedMemory};
use clstep_ir::types::Permission;
use parking_lot::Mutex;

pub(crate) use self::addresses::Lease;
pub use self::heap::{Found, Freeing, Pending, allocate, find, free};
pub(crate) use self::reach::Reach;
pub use self::reach::pointer_argument;
use crate::{Command, Mapping};

/// When the host may use an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostAccess {
    Always,
    WhileMapped,
    Never,
}

/// What a program asks for.
#[derive(Clone, Copy)]
pub struct Request {
    pub size: u64,
    /// A power of two, up to [`Request::MAX_ALIGNMENT`].
    pub alignment: u64,
    pub host_access: HostAccess,
    /// What kernels may do.
    pub permission: Permission,
    /// The API's own facts about it.
    pub context: usize,
    pub kind: u32,
    pub flags: u64,
    pub has_device: bool,
}

impl Request {
    pub const MAX_ALIGNMENT: u64 = 4096;
}

pub struct Allocation {
    pub name: Arc<str>,
    pub address: u64,
    pub request: Request,
    /// By address, as the program sees them: from the call that maps to the call that unmaps.
    pub mappings: Mutex<std::collections::BTreeMap<u64, Vec<Mapping>>>,
    /// The pages that it lies in, if it has them to itself. Only those can be guarded.
    pub(crate) own_pages: Option<Range<usize>>,
    pub(crate) made: Arc<Command>,
    pub(crate) freed: OnceLock<Arc<Command>>,
}

impl Allocation {
    pub fn size(&self) -> u64 {
        self.request.size
    }

    /// Where it was made and freed, as the end of a sentence.
    pub fn places(&self) -> String {
        let Lifetime { made, freed } = self.lifetime();
        let place = |(deed, actor): (&str, Option<Actor>)| {
            let actor = actor?;
            let at = actor.stack.iter().zip(["at", "from"]);
            let at =
                at.map(|(it, word)| format!(" {word} {}:{}", it.location.file, it.location.line));
            Some(format!(
                "{deed} by {}{}",
                actor.function?,
                String::from_iter(at)
            ))
        };
        let places: Vec<_> = [("made", made), ("freed", freed)]
            .into_iter()
            .filter_map(place)
            .collect();
        format!(" (it was {})", places.join(", and "))
    }

    pub(crate) fn lifetime(&self) -> Lifetime {
        Lifetime {
            made: Some(self.made.actor()),
            freed: self.freed.get().map(|it| it.actor()),
        }
    }

    pub(crate) fn describe(&self) -> SharedMemory {
        SharedMemory {
            name: self.name.to_string(),
            size: self.size(),
            lifetime: self.lifetime(),
        }
    }
}
