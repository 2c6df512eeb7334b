//! What can go wrong, as the checks record it.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use clstep_builtins::image;
use clstep_ir::address::Allocation;
use clstep_ir::{Array, FuncId, Span, Ty, VarId};
use clstep_passes::Use;
use rustc_hash::FxBuildHasher;

use crate::{Hazard, HostFault, Kind};

/// The running functions with the place in each, innermost first.
pub type Trace = Vec<(FuncId, Span)>;

/// Faults with equal keys are repeats of one fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FaultKey {
    pub kind: Kind,
    span: Span,
    /// Tells apart faults at one place, mostly by their allocation.
    detail: u32,
}

impl FaultKey {
    /// Short enough to type, as six hexadecimal digits.
    pub(crate) fn id(self) -> u32 {
        let hash = FxBuildHasher.hash_one((self.kind.name(), self.span, self.detail));
        (hash >> 40) as u32
    }
}

/// An access that a work-item tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub allocation: Allocation,
    pub offset: i64,
    pub size: u64,
    pub is_write: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    OutOfBounds(Attempt),
    Subscript {
        array: Arc<Array>,
        span: Span,
        variable: Option<VarId>,
        index: i64,
        is_write: bool,
    },
    /// An access through a pointer leaves the struct's array that the pointer came from.
    MemberOverrun {
        array: Arc<Array>,
        stride: u64,
        /// From the array's start.
        offset: i64,
        size: u64,
        is_write: bool,
    },
    Forbidden(Attempt, Reason),
    /// Two parameters reach the same bytes and one writes them, though one is `restrict`.
    Aliased {
        attempt: Attempt,
        other: Allocation,
        other_wrote: bool,
        other_span: Span,
    },
    Misaligned(Attempt, u32),
    Image(Allocation, image::Fault),
    Uninitialized {
        origin: Option<Allocation>,
        used_for: Use,
    },
    /// A result that a sub-group function left undefined is used.
    UndefinedResult(Use),
    /// The first party is the one at the finding's place.
    Divergence(Vec<Party>),
    Collective(CollectiveMisuse),
    /// The flags, or else the scope, of a barrier are not those that this work-item gave.
    BarrierArguments {
        other: [u64; 3],
        is_scope: bool,
    },
    Deadlock(Box<Deadlock>),
    Race(Box<Racing>),
    AsyncCopy(CopyMisuse),
    DivisionByZero,
    /// What the program says must hold does not, in these words.
    Assertion(Arc<str>),
    Overflow {
        operator: char,
        operands: [i64; 2],
        ty: Ty,
    },
    /// An operand of `mul24` or `mad24`.
    Beyond24Bits {
        operand: i64,
        is_signed: bool,
    },
    Conversion {
        value: (Ty, u64),
        to: Ty,
        is_signed: bool,
    },
    NotFinite {
        is_nan: bool,
    },
    Timeout {
        limit: Duration,
    },
    Call(Box<FailedCall>),
    Host(Box<HostFault>),
    Hazard(Box<Hazard>),
}

/// A call of the host program that gave an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCall {
    pub function: String,
    /// The name of the error code.
    pub code: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Null,
    /// The pointer names no allocation.
    Wild,
    /// The pointer names an allocation that is alive, but not part of this launch.
    Unbound,
    Freed,
    /// The block of its private variable has ended.
    Dangling,
    /// It points to the private variable of another work-item.
    OtherItem,
    Constant,
    ReadOnly,
    WriteOnly,
    Mapped,
    Released,
}

/// A kernel that breaks one of the host's restrictions mostly does so with every access, and each
/// such access is slow. A worker stops checking a restriction after this many.
pub const MAX_RESTRICTED: u64 = 1000;

impl Reason {
    /// Whether the host has forbidden it, while a device would do it all the same.
    pub fn is_restriction(self) -> bool {
        matches!(
            self,
            Reason::ReadOnly | Reason::WriteOnly | Reason::Mapped | Reason::Released
        )
    }
}

/// Work-items of one team that are at the same place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    /// Empty for those that have finished.
    pub trace: Trace,
    pub first: [u64; 3],
    pub count: u32,
}

/// What is wrong with the arguments of a work-group or sub-group function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectiveMisuse {
    /// A broadcast names another member than it does in the `other` work-item.
    IdDiffers {
        id: u64,
        other: [u64; 3],
        other_id: u64,
    },
    /// An argument that must be uniform is not what this work-item gave.
    Differs([u64; 3]),
    /// The id is `u64::MAX` if one of several coordinates is too large.
    NoSuchMember {
        id: u64,
        members: u32,
    },
    ClusterSize {
        size: u64,
        most: u64,
    },
    PartialSubGroup {
        members: u32,
        most: u64,
    },
    MisalignedBlock {
        align: u64,
    },
}

impl CollectiveMisuse {
    pub fn kind(self) -> Kind {
        match self {
            CollectiveMisuse::NoSuchMember { .. } => Kind::OutOfBounds,
            CollectiveMisuse::MisalignedBlock { .. } => Kind::Misaligned,
            _ => Kind::BarrierDivergence,
        }
    }
}

/// A work-group that can never go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deadlock {
    /// How many work-items spin.
    pub spinning: u32,
    /// Those that lockstep holds back until the spinning ones catch up.
    pub held_back: Option<Party>,
    /// Those at a barrier or a collective function.
    pub waiting: Option<Party>,
    /// How many groups have not started.
    pub later_groups: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyMisuse {
    /// Its arguments are not those that this work-item gave.
    Differs([u64; 3]),
    Skipped {
        callers: u32,
        members: u32,
    },
    NeverAwaited,
    UnknownEvent,
    ReleasedEvent,
    /// The events of a wait are not those that this work-item gave.
    EventsDiffer([u64; 3]),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Racing {
    pub allocation: Allocation,
    /// Another argument that holds the same bytes.
    pub alias: Option<Allocation>,
    pub offset: u64,
    /// The same for allocations that share their bytes.
    pub memory: u32,
    pub cure: Cure,
    /// The first is the one at the finding's place.
    pub sides: [Accessor; 2],
}

/// One side of a race.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accessor {
    pub trace: Trace,
    pub item: [u64; 3],
    pub group: [u64; 3],
    pub is_write: bool,
    pub is_atomic: bool,
    /// It is an asynchronous copy, and `item` only the first of its group.
    pub is_copy: bool,
}

impl Racing {
    /// Whether a group uses what its own asynchronous copy is still writing.
    pub fn is_early_use(&self) -> bool {
        self.cure != Cure::AcrossGroups
            && self.sides.iter().any(|side| side.is_copy && side.is_write)
    }
}

/// What would order the two accesses of a race. Where a pair of accesses races in several ways, the
/// first of these, which is the hardest to mend, is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cure {
    /// No barrier can order them.
    AcrossGroups,
    Barrier,
    /// A barrier lay between them, without this memory's flag.
    FenceFlag,
    /// A barrier orders them, but only because of a local size that the host did not ask for.
    LocalSize,
}

impl Fault {
    /// SYCL's reductions order global memory within a group by barriers that fence only local memory.
    /// That is up to the library and its devices, and no user could mend it.
    pub fn is_librarys_habit(&self, sources: &clstep_ir::Sources) -> bool {
        matches!(self, Fault::Race(racing) if racing.cure == Cure::FenceFlag
            && racing.sides.iter().all(|side| sources.is_in_library(side.trace[0].1)))
    }

    /// Whether it is a write, if it is a single access.
    pub fn is_write(&self) -> Option<bool> {
        match *self {
            Fault::OutOfBounds(attempt)
            | Fault::Forbidden(attempt, _)
            | Fault::Aliased { attempt, .. }
            | Fault::Misaligned(attempt, _) => Some(attempt.is_write),
            Fault::Subscript { is_write, .. } | Fault::MemberOverrun { is_write, .. } => {
                Some(is_write)
            }
            _ => None,
        }
    }

    /// The allocation whose end it passes, if robust access could make that legal.
    pub fn overrun(&self) -> Option<Allocation> {
        match *self {
            Fault::OutOfBounds(attempt) | Fault::Forbidden(attempt, Reason::Null) => {
                Some(attempt.allocation)
            }
            Fault::Image(image, fault) if fault.is_out_of_range() => Some(image),
            _ => None,
        }
    }

    /// Whether it is a read that was not made, and gave zero instead.
    pub(crate) fn is_failed_read(&self) -> bool {
        matches!(
            self,
            Fault::OutOfBounds(_)
                | Fault::Subscript { .. }
                | Fault::MemberOverrun { .. }
                | Fault::Forbidden(_, Reason::Dangling | Reason::OtherItem)
        ) && self.is_write() == Some(false)
    }

    /// The allocation that its words are about.
    pub fn allocation(&self) -> Option<Allocation> {
        match *self {
            Fault::OutOfBounds(attempt)
            | Fault::Forbidden(attempt, _)
            | Fault::Misaligned(attempt, _) => Some(attempt.allocation),
            Fault::Uninitialized { origin, .. } => origin,
            Fault::Race(ref racing) => Some(racing.allocation),
            _ => None,
        }
    }

    pub fn key(&self, span: Span) -> FaultKey {
        let (kind, detail) = match self {
            Fault::OutOfBounds(attempt) => (Kind::OutOfBounds, detail_of(attempt.allocation)),
            Fault::Subscript { span, .. } => (Kind::OutOfBounds, !span.end),
            Fault::MemberOverrun { .. } => (Kind::OutOfBounds, 0),
            // The mistake is in the arguments, wherever the kernel meets it.
            Fault::Aliased { attempt, other, .. } => {
                let [a, b] = [attempt.allocation, *other].map(Allocation::number);
                return FaultKey {
                    kind: Kind::InvalidAccess,
                    span: Span::default(),
                    detail: a.min(b) << 16 | a.max(b),
                };
            }
            Fault::BarrierArguments { .. } => (Kind::BarrierDivergence, u32::MAX),
            Fault::Deadlock(_) => (Kind::Deadlock, 0),
            // It is one mistake, however many members of a node the kernel reads.
            Fault::Forbidden(
                attempt @ Attempt {
                    allocation: Allocation::Shared(_),
                    ..
                },
                Reason::Freed,
            ) => {
                return FaultKey {
                    kind: Kind::InvalidAccess,
                    span: Span::default(),
                    detail: !detail_of(attempt.allocation),
                };
            }
            Fault::Forbidden(_, Reason::Wild | Reason::Unbound | Reason::Freed) => {
                (Kind::InvalidAccess, u32::MAX)
            }
            // The mistake is the host's, wherever the kernel meets it.
            Fault::Forbidden(attempt, reason) if reason.is_restriction() => {
                return FaultKey {
                    kind: Kind::InvalidAccess,
                    span: Span::default(),
                    detail: detail_of(attempt.allocation),
                };
            }
            Fault::Forbidden(attempt, _) => (Kind::InvalidAccess, detail_of(attempt.allocation)),
            Fault::Misaligned(attempt, _) => (Kind::Misaligned, detail_of(attempt.allocation)),
            Fault::Image(image, fault) if fault.is_out_of_range() => {
                (Kind::OutOfBounds, image.number())
            }
            Fault::Image(image, _) => (Kind::InvalidAccess, image.number()),
            Fault::Uninitialized { origin, .. } => {
                (Kind::Uninitialized, origin.map_or(0, detail_of))
            }
            Fault::UndefinedResult(_) => (Kind::Uninitialized, u32::MAX),
            Fault::Divergence(_) => (Kind::BarrierDivergence, 0),
            Fault::Collective(misuse) => (misuse.kind(), u32::MAX),
            Fault::Race(racing) => {
                let kind = if racing.is_early_use() {
                    Kind::AsyncCopy
                } else {
                    Kind::DataRace
                };
                // Whichever side is first, the cause is the same.
                let [a, b] = racing.sides.each_ref().map(|side| side.trace[0].1);
                let memory = match racing.allocation {
                    Allocation::Shared(_) => u32::MAX,
                    _ => racing.memory,
                };
                return FaultKey {
                    kind,
                    span: a.min(b),
                    detail: a.max(b).start ^ memory.reverse_bits(),
                };
            }
            Fault::AsyncCopy(_) => (Kind::AsyncCopy, 0),
            Fault::DivisionByZero => (Kind::DivisionByZero, 0),
            Fault::Assertion(_) => (Kind::Assertion, 0),
            Fault::Overflow { .. } | Fault::Beyond24Bits { .. } => (Kind::Overflow, 0),
            Fault::Conversion { .. } => (Kind::Conversion, 0),
            Fault::NotFinite { is_nan } => (Kind::Nan, u32::from(!is_nan)),
            Fault::Timeout { .. } => (Kind::Timeout, 0),
            Fault::Call(_) => (Kind::Api, 0),
            Fault::Hazard(_) => (Kind::DataRace, 0),
            Fault::Host(fault) => (fault.misuse.kind(), 0),
        };
        FaultKey { kind, span, detail }
    }
}

/// One mistake may reach every node of a list, and which of them is met first depends on threads.
fn detail_of(allocation: Allocation) -> u32 {
    match allocation {
        Allocation::Shared(_) => Allocation::Shared(0).number(),
        other => other.number(),
    }
}
