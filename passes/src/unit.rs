//! A kernel with all that it calls, in the form that the code generator takes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use clstep_ir::address::Allocation;
use clstep_ir::machine::{AccessId, EventId, Machine};
use clstep_ir::{
    Array, Atomic, Block, Combine, FuncId, Function, ImageQuery, InlinedCalls, Inst, Module, Op,
    Pattern, PrintId, Sampling, Space, Span, Team, Texel, Ty, Type, TypeId, Value, VarId,
};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Wide;
use crate::uninit::bits;

/// An instruction of the source module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub function: FuncId,
    pub block: Block,
    pub inst: u32,
}

#[derive(Debug)]
pub struct Unit {
    /// The kernel's index in the module.
    pub kernel: usize,
    /// The kernel's function. It has no parameters: it reads the launch's arguments.
    pub root: FuncId,
    pub functions: BTreeMap<FuncId, Function>,
    pub tables: Tables,
    /// Whether private and local memory have shadows.
    pub has_shadows: bool,
    /// Whether a pointer in memory may be an address of shared memory.
    pub shares_memory: bool,
    /// What each mark in a shadow stands for.
    pub origins: Vec<Allocation>,
    /// The allocations in which races are looked for. Null stands for all shared ones.
    pub watched: Vec<Allocation>,
    /// Those of them that a launch may prove to have no race.
    pub claims: crate::Claims,
    /// Whether atomics may order the accesses that are watched.
    pub synchronizes: bool,
    /// Whether it has a loop in which a work-item may wait for another.
    pub may_deadlock: bool,
    /// Whether shadows say which bits of a byte are uninitialised.
    pub follows_bits: bool,
    /// The parameters in whose buffers a struct may be stored with members that are not set.
    pub unsetting: BTreeSet<u32>,
    /// Set if the kernel runs in vector lanes.
    pub wide: Option<Wide>,
}

impl Unit {
    /// The mark of a result that a sub-group function leaves undefined.
    pub const UNDEFINED_MARK: u8 = bits::MARKS.end - 1;

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.functions.values().flat_map(Function::insts)
    }

    /// Every allocation that the code names, in order.
    pub fn allocations(&self) -> Vec<Allocation> {
        let named = self.insts().filter_map(|inst| match inst.op {
            Op::Machine(Machine::Number(allocation)) => Some(allocation),
            Op::Declare(variable) => Some(Allocation::Variable(variable)),
            _ => None,
        });
        let mut allocations: Vec<_> = named.collect();
        allocations.sort();
        allocations.dedup();
        allocations
    }

    /// The mark of an allocation's unwritten bytes. The last mark is shared by all that lack one.
    pub fn mark(&self, allocation: Allocation) -> u8 {
        let index = self.origins.binary_search(&allocation).ok();
        index
            .and_then(|index| self.nth_mark(index))
            .unwrap_or(u8::MAX)
    }

    /// The marks after those of `origins` are free for the runtime to give out.
    pub fn nth_mark(&self, index: usize) -> Option<u8> {
        self.marks().nth(index)
    }

    /// The mark that a finding names, of those in a value's shadow.
    pub fn mark_in(&self, shadow: u64) -> Option<u8> {
        match self.follows_bits {
            true => bits::mark_in(shadow),
            false => shadow.to_le_bytes().into_iter().max(),
        }
    }

    pub fn origin(&self, mark: u8) -> Option<Allocation> {
        let index = self.marks().position(|each| each == mark)?;
        self.origins.get(index).copied()
    }

    /// Those of `origins`, in order.
    fn marks(&self) -> impl Iterator<Item = u8> {
        let all = if self.follows_bits {
            bits::MARKS
        } else {
            1..u8::MAX
        };
        all.filter(|&mark| mark != Unit::UNDEFINED_MARK)
    }

    /// `None` for null.
    pub fn space(&self, module: &Module, allocation: Allocation) -> Option<Space> {
        space_of(module, self.kernel, allocation)
    }
}

pub fn space_of(module: &Module, kernel: usize, allocation: Allocation) -> Option<Space> {
    match allocation {
        Allocation::Null => None,
        Allocation::Shared(_) => Some(Space::Global),
        Allocation::Variable(variable) => Some(module.variables[variable].space),
        Allocation::Parameter(index) => Some(
            match module
                .types
                .resolve(module.kernels[kernel].params[index as usize].ty)
            {
                Type::Pointer { space, .. } => *space,
                Type::Image(..) => Space::Global,
                _ => Space::Constant,
            },
        ),
    }
}

/// For each value that is a known allocation's number, that allocation.
pub fn known_numbers(function: &Function) -> SecondaryMap<Value, Option<Allocation>> {
    let mut numbers = SecondaryMap::new();
    for inst in function.insts() {
        if let Op::Machine(Machine::Number(allocation)) = inst.op {
            numbers[inst.results[0]] = Some(allocation);
        }
    }
    numbers
}

/// What the ids in [`Machine`] operations stand for.
#[derive(Debug, Default)]
pub struct Tables {
    pub accesses: PrimaryMap<AccessId, Shape>,
    access_ids: FxHashMap<Shape, AccessId>,
    pub events: PrimaryMap<EventId, Event>,
    /// Where each event comes from, unless a later pass made it.
    pub places: SecondaryMap<EventId, Option<Place>>,
    /// For a call, or a wait of the active work-items: the inlined calls that it lies in, outermost
    /// first.
    callers: FxHashMap<EventId, Vec<Place>>,
    /// The module's inlined calls, and then those of the passes.
    pub chains: InlinedCalls,
    /// The structs' arrays that pointers are confined to, each with its stride.
    pub members: Vec<(Arc<Array>, u64)>,
    /// The private variables that a pointer may outlive.
    pub(crate) mortals: Vec<VarId>,
    /// The barriers whose flags or scope may differ from one work-item to the next. These two are
    /// then the wait's last operands.
    pub varying_barriers: FxHashSet<EventId>,
}

impl Tables {
    pub(crate) fn new(module: &Module) -> Tables {
        Tables {
            chains: module.inlined_calls.clone(),
            ..Tables::default()
        }
    }

    /// The places of the inlined calls that lead to a call or to a wait of the active work-items,
    /// and then its own.
    pub fn path(&self, event: EventId) -> impl Iterator<Item = Place> {
        let callers = self.callers.get(&event).into_iter().flatten();
        callers.copied().chain(self.places[event])
    }

    /// The event that stands for this one where its function is inlined at `call`.
    pub(crate) fn inlined_at(&mut self, event: EventId, call: EventId) -> EventId {
        let own = self.callers.get(&event).into_iter().flatten().copied();
        let callers = self.path(call).chain(own).collect();
        let copy = self.events.push(self.events[event].clone());
        self.places[copy] = self.places[event];
        self.callers.insert(copy, callers);
        copy
    }

    /// See [`Property::MortalBit`](clstep_ir::machine::Property).
    pub fn mortal_bit(&self, allocation: Allocation) -> u64 {
        let mut mortals = self.mortals.iter();
        let index = mortals.position(|&id| allocation == Allocation::Variable(id));
        index.map_or(0, |index| 1 << index)
    }

    pub(crate) fn access(&mut self, shape: Shape) -> AccessId {
        *self
            .access_ids
            .entry(shape)
            .or_insert_with_key(|shape| self.accesses.push(shape.clone()))
    }
}

/// One access of the source: its bounds are checked once, for all of its pieces.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub size: u32,
    /// What its offset is a multiple of, in a correct kernel.
    pub align: u32,
    pub pieces: Vec<Piece>,
    pub is_volatile: bool,
    /// It moves a struct whole, whose members need not all be set.
    pub is_aggregate: bool,
    /// Where its guard holds, it is known to be allowed.
    pub is_within: bool,
    /// Each piece has a shadow too, an integer of the same size.
    pub is_shadowed: bool,
    /// It is a check's own, and no fault if it fails.
    pub is_silent: bool,
    /// It is a read that is in no race.
    pub is_speculative: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    pub offset: u32,
    pub ty: Ty,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Number,
    /// A packed pointer.
    Pointer,
    /// Padding, or part of a union: it may be copied without being initialised.
    Opaque,
}

/// Each is described as `(operands) -> results`, after the condition of a `Hook`.
#[derive(Clone, Debug)]
pub enum Event {
    /// `(index)` lies outside the array.
    Subscript {
        array: Arc<Array>,
        /// Of the subscript, which may be only a part of the access.
        span: Span,
        /// The variable that holds the array, unless it is reached through a pointer.
        variable: Option<VarId>,
        is_write: bool,
    },
    /// `(member, offset)`: an access lies outside a struct's array. `member` counts
    /// [`Tables::members`] from 1, and the offset is from the array's start.
    MemberOverrun {
        size: u64,
        is_write: bool,
    },
    /// `(number, offset)` of a private variable whose block has ended.
    Dangling {
        size: u64,
        is_write: bool,
    },
    /// `(number, offset, parameter)`: an access through one of
    /// [`Options::restricted_overlaps`](crate::Options). `parameter` counts from 1.
    Overlapping {
        size: u64,
        is_write: bool,
    },
    /// `(number, offset)`, which is no multiple of `align`.
    Misaligned {
        align: u32,
        size: u32,
        is_write: bool,
    },
    /// `()`
    DivisionByZero,
    /// The message of an assertion that has failed.
    Assertion(Arc<str>),
    /// `(left, right)` of a signed operation, which is given as its C operator.
    Overflow {
        operator: char,
    },
    /// `(operand)` of `mul24` or `mad24`, which does not fit in 24 bits.
    Beyond24Bits {
        is_signed: bool,
    },
    /// `(value)`
    Conversion {
        to: Ty,
        is_signed: bool,
    },
    /// `(result)`
    NotFinite,
    /// `(shadow)`
    Uninitialized(Use),
    /// `(number, offset, shadow)`: an atomic is about to reach bytes that were never written.
    UnwrittenAtomic {
        op: Atomic,
        size: u32,
    },

    /// `(number, offset)` for a read, and then the pieces for a write: may take part in a race.
    Watch {
        access: AccessId,
        is_write: bool,
        /// It stands for a `WatchAtomic` that needs no more said, and has no pieces.
        is_atomic: bool,
    },
    /// `(number, offset, order, scope, whether it wrote: Bool)`
    WatchAtomic {
        op: Atomic,
        size: u32,
    },
    /// `(flags, order, scope)`
    Fence,

    /// `(operands) -> I32`, with pointers packed, as in all that follow.
    Print(PrintId),
    /// `(to, from)`
    Copy {
        ty: TypeId,
    },
    /// `(to)`
    Zero {
        size: u64,
    },
    /// The operands and the result of [`Op::AsyncCopy`].
    AsyncCopy {
        element_size: u32,
    },
    /// `(count, events)`, just before the wait itself.
    NameCopies,
    /// The operands and results of [`Op::ReadImage`], and then, if shadowed, one `I32` shadow.
    ReadImage(Texel),
    WriteImage(Texel),
    QueryImage(ImageQuery),
    /// As for `ReadImage`.
    SampleImage(Sampling),
    Unsupported(Arc<str>),
    /// `()`. Generated code counts it without the hook.
    Count(crate::Counted),
    /// `(token, number, offset)`. Work-items that would run it together on a GPU have equal tokens.
    WarpAccess {
        size: u64,
        is_write: bool,
    },
    /// `(token, side)`
    WarpBranch,

    /// Of a `Wait`, whose operands start with a token. Work-items that wait together
    /// have equal tokens. A barrier's other operand is the flags of the memory that it orders.
    Barrier(Team),
    /// `(token, value, argument, active) -> value`, each then with the value's shadow if it has one.
    /// Where one batch is the whole team it is a `Hook`, with neither `token` nor `active`.
    Collective {
        team: Team,
        pattern: Pattern,
        combine: Combine,
    },
    WaitForCopies,
    /// At the head of a loop that ends with this block: waits until the others of the sub-group
    /// have ended their iteration too, or have left the loop.
    Reconverge {
        last: Block,
    },
    /// `(token, is_idle)`: lets the other work-items run. `is_idle` says that since its last yield
    /// the work-item has stayed in this loop, and changed nothing but, perhaps, shared memory.
    Yield,

    /// Of a `Stop`: it counts against the budget, and can be armed.
    Statement,
    /// Of a `Stop`: taken when the runtime has asked for a pause.
    Pause,
    /// Of an `Invoke`.
    Call,
}

impl Event {
    /// Who waits together, if it is a wait.
    pub fn team(&self) -> Option<Team> {
        match *self {
            Event::Barrier(team) | Event::Collective { team, .. } => Some(team),
            Event::WaitForCopies => Some(Team::WorkGroup),
            Event::Reconverge { .. } | Event::Yield => Some(Team::Active),
            _ => None,
        }
    }

    /// Whether it is a wait for those that would be here together in lockstep, and for no others.
    pub fn is_of_active(&self) -> bool {
        self.team() == Some(Team::Active) && !matches!(self, Event::Yield)
    }

    /// Whether it is a collective that may take the value of a work-item that has no part in it.
    pub(crate) fn may_be_undefined(&self) -> bool {
        matches!(
            self,
            Event::Collective {
                pattern: Pattern::Shuffle,
                ..
            } | Event::Collective {
                pattern: Pattern::Broadcast,
                team: Team::Active,
                ..
            }
        )
    }
}

/// What an uninitialised value was used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Branch,
    Address,
    Print,
    Store,
    Divisor,
    Atomic,
}
