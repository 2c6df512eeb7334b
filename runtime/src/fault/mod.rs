//! What went wrong in a launch, gathered so that one cause gives one finding.

mod describe;
mod names;
mod race;

use std::collections::BTreeSet;
use std::sync::Arc;

use clstep_builtins::image;
use clstep_ir::address::Allocation;
use clstep_ir::{Array, FuncId, Sources, Span, Ty, VarId};
use clstep_passes::{Influence, Use};
use rustc_hash::FxHashMap;

pub(crate) use describe::Describer;
pub(crate) use race::{Accessor, Racing};

use crate::Kind;
use crate::race::Cure;

/// The running functions with the place in each, innermost first.
pub(crate) type Trace = Vec<(FuncId, Span)>;

/// Findings with equal causes are one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pub kind: Kind,
    span: Span,
    detail: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Attempt {
    pub allocation: Allocation,
    pub offset: i64,
    pub size: u64,
    pub is_write: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    OutOfBounds(Attempt),
    Subscript {
        array: Arc<Array>,
        span: Span,
        variable: Option<VarId>,
        index: i64,
        is_write: bool,
    },
    Forbidden(Attempt, Reason),
    Misaligned(Attempt, u32),
    Image(Allocation, image::Fault),
    Uninitialized {
        origin: Option<Allocation>,
        used_for: Use,
    },
    /// The first party is the one at the finding's place.
    Divergence(Vec<Party>),
    Race(Box<Racing>),
    AsyncCopy(CopyMisuse),
    DivisionByZero,
    Overflow {
        operator: char,
        operands: [i64; 2],
        ty: Ty,
    },
    Conversion {
        value: (Ty, u64),
        to: Ty,
        is_signed: bool,
    },
    NotFinite {
        is_nan: bool,
    },
    Timeout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Null,
    /// The pointer names no allocation.
    Wild,
    Constant,
    ReadOnly,
    WriteOnly,
    Mapped,
    Released,
}

/// Programs break the host's restrictions wholesale, and each such access is slow. A worker lifts a
/// restriction after this many.
pub(crate) const MAX_RESTRICTED: u64 = 1000;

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
#[derive(Clone, Debug)]
pub(crate) struct Party {
    /// Empty for those that have finished.
    pub trace: Trace,
    pub first: [u64; 3],
    pub count: u32,
}

impl Party {
    /// `None` stands for the kernel's end.
    fn is_at_one_of(&self, places: &BTreeSet<Option<Span>>) -> bool {
        let mut spans = self.trace.iter().map(|&(_, span)| Some(span));
        self.trace.is_empty() && places.contains(&None) || spans.any(|span| places.contains(&span))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CopyMisuse {
    /// Its arguments are not those that this work-item gave.
    Differs([u64; 3]),
    Skipped {
        callers: u32,
        members: u32,
    },
    NeverAwaited,
    UnknownEvent,
}

impl Fault {
    pub fn cause(&self, span: Span) -> Cause {
        let (kind, detail) = match self {
            Fault::OutOfBounds(attempt) => (Kind::OutOfBounds, attempt.allocation.number()),
            Fault::Subscript { span, .. } => (Kind::OutOfBounds, !span.end),
            Fault::Forbidden(_, Reason::Wild) => (Kind::InvalidAccess, u32::MAX),
            // The mistake is the host's, wherever the kernel meets it.
            Fault::Forbidden(attempt, reason) if reason.is_restriction() => {
                return Cause {
                    kind: Kind::InvalidAccess,
                    span: Span::default(),
                    detail: attempt.allocation.number(),
                };
            }
            Fault::Forbidden(attempt, _) => (Kind::InvalidAccess, attempt.allocation.number()),
            Fault::Misaligned(attempt, _) => (Kind::Misaligned, attempt.allocation.number()),
            Fault::Image(image, fault) if fault.is_out_of_range() => {
                (Kind::OutOfBounds, image.number())
            }
            Fault::Image(image, _) => (Kind::InvalidAccess, image.number()),
            Fault::Uninitialized { origin, .. } => {
                (Kind::Uninitialized, origin.map_or(0, Allocation::number))
            }
            Fault::Divergence(_) => (Kind::BarrierDivergence, 0),
            Fault::Race(racing) => {
                let kind = if racing.is_early_use() {
                    Kind::AsyncCopy
                } else {
                    Kind::DataRace
                };
                // Whichever side is first, the cause is the same.
                let [a, b] = racing.sides.each_ref().map(|side| side.trace[0].1);
                return Cause {
                    kind,
                    span: a.min(b),
                    detail: a.max(b).start ^ racing.memory.reverse_bits(),
                };
            }
            Fault::AsyncCopy(_) => (Kind::AsyncCopy, 0),
            Fault::DivisionByZero => (Kind::DivisionByZero, 0),
            Fault::Overflow { .. } => (Kind::Overflow, 0),
            Fault::Conversion { .. } => (Kind::Conversion, 0),
            Fault::NotFinite { .. } => (Kind::Nan, 0),
            Fault::Timeout => (Kind::Timeout, 0),
        };
        Cause { kind, span, detail }
    }
}

/// The first time that the lowest work-item met a cause.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub fault: Fault,
    pub trace: Trace,
    pub item: [u64; 3],
    pub count: u64,
    /// Orders the entries of one work-item.
    pub time: u64,
}

impl Entry {
    fn order(&self) -> ([u64; 3], u64) {
        (rank(self.item), self.time)
    }
}

pub(crate) fn rank([x, y, z]: [u64; 3]) -> [u64; 3] {
    [z, y, x]
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Log {
    entries: FxHashMap<Cause, Entry>,
    clock: u64,
}

impl Log {
    pub fn record(
        &mut self,
        cause: Cause,
        fault: Fault,
        item: [u64; 3],
        trace: impl FnOnce() -> Trace,
    ) {
        self.clock += 1;
        let count = match self.entries.get_mut(&cause) {
            Some(known) if rank(known.item) <= rank(item) => return known.count += 1,
            Some(known) => known.count + 1,
            None => 1,
        };
        self.entries.insert(
            cause,
            Entry {
                fault,
                trace: trace(),
                item,
                count,
                time: self.clock,
            },
        );
    }

    /// Keeps the first fault of each cause, whatever its work-item.
    pub fn record_many(&mut self, fault: Fault, trace: Trace, item: [u64; 3], count: u64) {
        self.clock += 1;
        let (cause, time) = (fault.cause(trace[0].1), u64::MAX / 2 + self.clock);
        self.entries
            .entry(cause)
            .or_insert(Entry {
                fault,
                trace,
                item,
                count: 0,
                time,
            })
            .count += count;
    }

    /// Takes the other's entries in place of its own.
    pub fn overlay(&mut self, other: Log) {
        self.entries.extend(other.entries);
    }

    pub fn knows(&self, cause: Cause) -> bool {
        self.entries.contains_key(&cause)
    }

    pub fn has_race_on(&self, memory: u32) -> bool {
        self.entries
            .values()
            .any(|entry| matches!(&entry.fault, Fault::Race(racing) if racing.memory == memory))
    }

    /// Whether a write that was meant for this allocation has missed it.
    pub fn has_lost_write_to(&self, allocation: Allocation) -> bool {
        self.entries
            .values()
            .any(|entry| match (&entry.fault, allocation) {
                (Fault::OutOfBounds(attempt), _) => {
                    attempt.is_write && attempt.allocation == allocation
                }
                (
                    Fault::Subscript {
                        variable,
                        is_write: true,
                        ..
                    },
                    Allocation::Variable(id),
                ) => *variable == Some(id),
                _ => false,
            })
    }

    pub fn merge(&mut self, other: Log) {
        for (cause, mut entry) in other.entries {
            if let Some(known) = self.entries.remove(&cause) {
                let count = known.count + entry.count;
                entry = Entry {
                    count,
                    ..std::cmp::min_by_key(known, entry, Entry::order)
                };
            }
            self.entries.insert(cause, entry);
        }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.entries.keys().any(|cause| cause.kind == kind)
    }

    /// In order of work-item and time, without what merely follows from another fault.
    /// `is_explained_origin` says whether another fault explains an origin's unwritten bytes.
    pub fn causes(
        &self,
        sources: &Sources,
        is_explained_origin: impl Fn(Allocation) -> bool,
        influence: impl Fn(Span) -> Influence,
    ) -> Vec<&Entry> {
        let mut entries: Vec<&Entry> = self.entries.values().collect();
        entries.sort_by_key(|entry| entry.order());
        let first_parties = entries.iter().find_map(|entry| match &entry.fault {
            Fault::Divergence(parties) => Some(parties),
            _ => None,
        });
        let has_diverged = first_parties.is_some();
        let decides_barrier = |read| {
            first_parties.is_some_and(|parties| {
                let mut choices = influence(read).barrier_choices.into_iter();
                choices.any(|choice| parties.iter().all(|party| party.is_at_one_of(&choice)))
            })
        };
        // A group parts at a barrier if its work-items have read different values of what decides it.
        let causes_divergence = |entry: &Entry| match &entry.fault {
            Fault::Race(racing) => {
                let mut reads = racing.sides.iter().filter(|side| !side.is_write);
                reads.any(|side| decides_barrier(side.trace[0].1))
            }
            Fault::OutOfBounds(Attempt {
                is_write: false, ..
            })
            | Fault::Subscript {
                is_write: false, ..
            } => decides_barrier(entry.trace[0].1),
            _ => false,
        };
        let is_divergence_explained = entries.iter().any(|entry| causes_divergence(entry));
        let misuses_copies = entries
            .iter()
            .any(|entry| matches!(entry.fault, Fault::AsyncCopy(_)));
        let skips_copies = entries
            .iter()
            .any(|entry| matches!(entry.fault, Fault::AsyncCopy(CopyMisuse::Skipped { .. })));
        let mut kept: Vec<&Entry> = Vec::new();
        for entry in entries {
            let is_explained = match &entry.fault {
                Fault::Uninitialized {
                    origin: Some(origin),
                    ..
                } => is_explained_origin(*origin),
                Fault::Race(racing) if misuses_copies && racing.sides.iter().any(|s| s.is_copy) => {
                    true
                }
                // Those that skip a copy mostly skip its wait as well.
                Fault::Divergence(_) => skips_copies || is_divergence_explained,
                Fault::Race(racing) => {
                    has_diverged && racing.cure != Cure::AcrossGroups && !causes_divergence(entry)
                }
                _ => false,
            };
            if !is_explained && !kept.iter().any(|earlier| follows(entry, earlier, sources)) {
                kept.push(entry);
            }
        }
        kept
    }
}

fn follows(entry: &Entry, earlier: &Entry, sources: &Sources) -> bool {
    use Fault::*;
    let line = |entry: &Entry| {
        let span = entry.trace[0].1;
        (span.file, sources[span.file].line_index(span.start))
    };
    match (&entry.fault, &earlier.fault) {
        (Uninitialized { origin, .. }, Uninitialized { origin: known, .. }) => origin == known,
        // The taps of a stencil leave their buffer together.
        (OutOfBounds(a), OutOfBounds(b)) => {
            a.allocation == b.allocation && line(entry) == line(earlier)
        }
        (Race(racing), Race(known)) => racing.is_like(known),
        (Timeout, Timeout) | (Divergence(_), Divergence(_)) => true,
        // A bad read gives zero, and so does what is not initialised.
        (
            DivisionByZero | NotFinite { .. } | Forbidden(_, Reason::Null),
            OutOfBounds(Attempt {
                is_write: false, ..
            })
            | Subscript {
                is_write: false, ..
            }
            | Uninitialized { .. },
        ) => entry.item == earlier.item,
        _ => false,
    }
}
