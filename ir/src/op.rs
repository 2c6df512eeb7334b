//! The operations. Each is described as `(operands) -> results`.

use std::sync::Arc;

use crate::machine::Machine;
use crate::{FuncId, PrintId, ScopeId, Space, TypeId, VarId};

/// Declares an enum of plain cases with the words that the text form uses for them.
macro_rules! named_cases {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $case:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$doc])* $case,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$case,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$case => $word,)* }
            }

            pub fn named(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|case| case.name() == word)
            }
        }
    };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `() -> any`: these bits, zero-extended. A `Ptr` of 0 is null.
    Const(u64),
    /// `(T) -> T`
    Unary(Unary),
    /// `(T, T) -> T`
    Binary(Binary),
    /// `(T, T) -> Bool`
    Compare(Compare),
    /// `(T) -> U`
    Cast(Cast),
    /// `(Bool, T, T) -> T`
    Select,
    /// `(F, F, F) -> F`: `a * b + c`, rounded once.
    Fma,
    /// `(up to three numbers) -> number`
    Native(&'static Native),

    /// `() -> Ptr`
    Address(VarId),
    /// `(Ptr) -> Ptr`: a member or a lane, this many bytes on.
    Field(u64),
    /// `(Ptr, I64) -> Ptr`: `stride` bytes on for each of a signed count.
    ///
    /// `array` is set for a subscript of an array of known length. The index is checked when the
    /// result is accessed, directly or through `Field` and further subscripts, so that taking
    /// `&a[length]` is no fault.
    Index {
        stride: u64,
        array: Option<Arc<Array>>,
    },
    /// `(Ptr) -> Ptr`: the same address. With `array`, a struct's array starts there, whose elements
    /// lie `stride` bytes apart, and pointers that are made from the result must stay in it. Without,
    /// they may reach their whole allocation again.
    Confine {
        stride: u64,
        array: Option<Arc<Array>>,
    },
    /// `(Ptr) -> Bool`: whether it points into that space.
    IsInSpace(Space),
    /// `(Ptr) -> I64`: the bytes from there to the end of its allocation, which may be negative.
    BytesLeft,

    /// `()`: a private variable's declaration is reached. It reads as zero and is uninitialised.
    Declare(VarId),
    /// `(Ptr) -> lanes of one type`, which lie side by side. Its span is the lvalue. With a second
    /// operand, a `Bool`, it is only there for the checks, which see it where that holds.
    Load(Access),
    /// `(Ptr, lanes of one type)`. Its span is the lvalue.
    Store(Access),
    /// `(to: Ptr, from: Ptr)`: assigns a struct, union or array, padding included.
    Copy { ty: TypeId, align: u32 },
    /// `(Ptr)`: writes this many zero bytes, as an initialiser does.
    Zero(u64),
    /// `(Ptr, order: I32, scope: I32, operands of T) -> T`, the value before. `T` is an integer or
    /// a float of 32 or 64 bits. Orders and scopes are those of [`memory`]; the atomics of
    /// OpenCL C 1.2 are relaxed, with the device as their scope.
    Atomic(Atomic),
    /// `(flags: I32, order: I32, scope: I32)`
    Fence,

    /// `(dimension: I32) -> I64`. A query that has no dimension ignores it.
    WorkItem(Query),
    /// `(flags: I32, order: I32, scope: I32)`: waits for the team, and is a fence. It orders memory
    /// within the team if its order both releases and acquires, and its scope holds the team. For
    /// local memory any scope will do.
    Barrier(Team),
    /// `(value: T, argument: I64) -> T`: waits for the team, without a fence. `T` is any number, and
    /// the pattern says what the argument is. A member's id is its linear local id or its sub-group
    /// local id.
    ///
    /// For `Team::SubGroup` it may take a third operand, `active: I64`, a mask of sub-group local ids.
    /// Only those work-items take part, and all of them must come here with the same mask. With
    /// every bit set, or without the operand, the whole team takes part, even if it is over 64.
    Collective {
        team: Team,
        pattern: Pattern,
        combine: Combine,
    },
    /// `(to: Ptr, from: Ptr, count, to_stride, from_stride, event: I64) -> event: I64`.
    /// Strides count elements.
    AsyncCopy { element_size: u32 },
    /// `(count: I32, events: Ptr)`
    WaitForCopies,

    /// `(image: Ptr, sampler: I32, x, y, z) -> four lanes`. Coordinates are all `I32` or all `F32`;
    /// the layer of an array follows its last coordinate, and unused ones are 0. In this, a write
    /// and a query, the offset of `image` is a mip level.
    ReadImage(Texel),
    /// `(image: Ptr, x, y, z: I32, four lanes)`
    WriteImage(Texel),
    /// `(image: Ptr) -> I32`
    QueryImage(ImageQuery),
    /// `(image: Ptr, sampler: I32, four coordinates, level, reference: F32, three offsets: I32) -> four
    /// lanes`, by Vulkan's rules. The layer follows the last coordinate. Six more `F32`s may give the
    /// gradients along x and along y; `level` is then the least that they may choose.
    SampleImage(Sampling),

    /// `(the callee's parameters) -> its results`
    Call(FuncId),
    /// `(the operands that the print lists) -> I32`, printf's result.
    Print(PrintId),
    /// `() -> Bool`: whether this launch evaluates its probes.
    IsProbing,
    /// `()`: a statement is about to run, and a debugger may stop. Its span is the statement, or
    /// the controlling expression of an `if`, a loop or a `switch`. Each function has one after
    /// its parameters are stored, and every cycle of the control flow passes one. Built-ins and a
    /// library's code have none.
    Statement(ScopeId),
    /// `(Bool)`: unless it holds, there is a finding with this message.
    Assert(Arc<str>),
    /// `() -> anything`: fails the launch that reaches it, naming what is not supported.
    Unsupported(Arc<str>),

    /// Made by the passes; no verified module holds one.
    Machine(Machine),
}

impl Op {
    /// Whether its results depend on its operands alone, within one work-item, and it does
    /// nothing else.
    pub fn is_pure(&self) -> bool {
        matches!(
            self,
            Op::Const(_)
                | Op::Unary(_)
                | Op::Binary(_)
                | Op::Compare(_)
                | Op::Cast(_)
                | Op::Select
                | Op::Fma
                | Op::Native(_)
                | Op::Address(_)
                | Op::Field(_)
                | Op::Index { .. }
                | Op::Confine { .. }
                | Op::IsInSpace(_)
                | Op::WorkItem(_)
        ) || matches!(self, Op::Machine(op) if op.is_pure())
    }
}

/// The array that a subscript selects from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub length: u64,
    /// How the source reaches it, such as `tile[y]` or `list->items`. Empty if that is not known.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// What the source's type requires of the address, in bytes.
    pub align: u32,
    pub is_volatile: bool,
    /// A debugger's read, which no check sees.
    pub is_silent: bool,
    /// A store of a piece of a struct, which may be padding and need not be initialised.
    pub is_copy: bool,
    /// A load that an optimiser has moved in front of its condition, which is in no race.
    pub is_speculative: bool,
}

impl Access {
    pub fn aligned(align: u32) -> Access {
        Access {
            align,
            is_volatile: false,
            is_silent: false,
            is_copy: false,
            is_speculative: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    pub texel: Texel,
    /// The image's layers are the faces of cubes, and the coordinates are a direction.
    pub is_cube: bool,
    /// Each depth is compared with the reference.
    pub compares: bool,
    /// It gives this lane of each of the four pixels that a filter would mix.
    pub gathered: Option<u8>,
}

/// A pure function of the host, for arithmetic that is too long to inline. Operands and the result
/// are bits, zero-extended; unused operands are 0.
#[derive(Debug)]
pub struct Native {
    /// Unique among natives.
    pub name: &'static str,
    pub call: extern "C" fn(u64, u64, u64) -> u64,
    /// The same for many lanes, of up to two operands. The first two slots hold those, and the third
    /// gets the results. The mask has a bit for each lane that is wanted.
    pub in_lanes: Option<extern "C" fn(slots: &mut [[u128; 16]; 3], mask: u32)>,
}

impl Native {
    pub const fn new(name: &'static str, call: extern "C" fn(u64, u64, u64) -> u64) -> Native {
        Native {
            name,
            call,
            in_lanes: None,
        }
    }
}

impl PartialEq for Native {
    fn eq(&self, other: &Native) -> bool {
        self.name == other.name
    }
}

impl Eq for Native {}

impl std::hash::Hash for Native {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

named_cases! {
    Unary {
        /// Of an integer or a `Bool`.
        Not = "not",
        Clz = "clz",
        Ctz = "ctz",
        Popcount = "popcount",
        FNeg = "fneg",
        FAbs = "fabs",
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        /// To the nearest integer, ties to even.
        Rint = "rint",
    }
}

named_cases! {
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// The source's signed `+`: it wraps like `Add`, but the `overflow` check watches it.
        SAdd = "sadd",
        SSub = "ssub",
        SMul = "smul",
        /// `mul24` of `I32`s: it is `Mul`, but the `overflow` check watches its operands.
        SMul24 = "smul24",
        UMul24 = "umul24",
        /// Division and remainder by zero give 0, and the least integer over -1 gives itself.
        SDiv = "sdiv",
        UDiv = "udiv",
        SRem = "srem",
        URem = "urem",
        SMulHigh = "smulhigh",
        UMulHigh = "umulhigh",
        SMin = "smin",
        UMin = "umin",
        SMax = "smax",
        UMax = "umax",
        /// `And`, `Or` and `Xor` take `Bool`s too.
        And = "and",
        Or = "or",
        Xor = "xor",
        /// Shifts and rotations take their count modulo the width.
        Shl = "shl",
        SShr = "sshr",
        UShr = "ushr",
        RotateLeft = "rotl",
        FAdd = "fadd",
        FSub = "fsub",
        FMul = "fmul",
        FDiv = "fdiv",
    }
}

named_cases! {
    /// Pointers compare as unsigned integers. Of the float comparisons, only `FNe` holds for a NaN.
    Compare {
        Eq = "eq",
        Ne = "ne",
        SLt = "slt",
        SLe = "sle",
        ULt = "ult",
        ULe = "ule",
        FEq = "feq",
        FNe = "fne",
        FLt = "flt",
        FLe = "fle",
    }
}

named_cases! {
    Cast {
        /// To a wider integer; from a `Bool` it gives 0 or 1.
        ZeroExtend = "zext",
        /// To a wider integer; from a `Bool` it gives 0 or -1.
        SignExtend = "sext",
        /// To a narrower integer.
        Truncate = "narrow",
        /// Between types of one size, `Ptr` and `I64` included.
        Bits = "bits",
        /// From any integer, to the nearest.
        SignedToFloat = "stof",
        UnsignedToFloat = "utof",
        /// To any integer, towards zero. It saturates and a NaN gives 0, but the source promises
        /// neither, so the `conversion` check watches it.
        FloatToSigned = "ftos",
        FloatToUnsigned = "ftou",
        /// The same results, where the source asked for them.
        FloatToSignedSat = "ftos_sat",
        FloatToUnsignedSat = "ftou_sat",
        /// Between `F32` and `F64`, to the nearest.
        FloatToFloat = "ftof",
        /// From a half's bits in an `I16` to `F32`.
        HalfToFloat = "htof",
        /// From `F32` or `F64` to a half's bits in an `I16`, to the nearest.
        FloatToHalf = "ftoh",
    }
}

named_cases! {
    /// Each has one operand, except where noted.
    Atomic {
        /// No operand.
        Load = "load",
        /// Its result is to be ignored.
        Store = "store",
        Exchange = "exchange",
        /// Two operands: the bits expected, and the new value.
        CompareExchange = "compare_exchange",
        Add = "add",
        Sub = "sub",
        And = "and",
        Or = "or",
        Xor = "xor",
        SMin = "smin",
        UMin = "umin",
        SMax = "smax",
        UMax = "umax",
    }
}

named_cases! {
    Query {
        WorkDim = "work_dim",
        GlobalSize = "global_size",
        GlobalId = "global_id",
        GlobalOffset = "global_offset",
        LocalSize = "local_size",
        EnqueuedLocalSize = "enqueued_local_size",
        LocalId = "local_id",
        NumGroups = "num_groups",
        GroupId = "group_id",
        LocalLinearId = "local_linear_id",
        /// Sub-groups are runs of this many linear local ids; the last may be shorter.
        MaxSubGroupSize = "max_sub_group_size",
    }
}

named_cases! {
    /// The work-items that wait together: SPIR-V's execution scope.
    Team {
        WorkGroup = "work_group",
        SubGroup = "sub_group",
        /// Those of a sub-group that a device which runs it in lockstep would have here together.
        /// Where its work-items have parted, those that are earliest in the order of
        /// [`Function::blocks`](crate::Function) go first, and all end one iteration of a loop
        /// before any starts the next.
        Active = "active",
    }
}

impl Team {
    /// The [`memory`] scope that holds just this team.
    pub fn scope(self) -> u32 {
        match self {
            Team::WorkGroup => memory::SCOPE_WORK_GROUP,
            Team::SubGroup | Team::Active => memory::SCOPE_SUB_GROUP,
        }
    }
}

named_cases! {
    /// Which values each member of a collective gets: SPIR-V's group operation.
    Pattern {
        /// Each gets the value of the member that the argument names, which is the same for all.
        Broadcast = "broadcast",
        /// Each names a member of its own. The value of one that takes no part is undefined.
        Shuffle = "shuffle",
        Reduce = "reduce",
        /// Reduces each run of ids whose length is the argument, a power of two.
        ClusteredReduce = "clustered_reduce",
        ScanInclusive = "scan_inclusive",
        ScanExclusive = "scan_exclusive",
        /// A bit for each member whose `I64` is not zero, from the id in the argument on.
        Ballot = "ballot",
        /// Each keeps its value, which must be the same for all.
        Uniform = "uniform",
        /// Like `Uniform`, for where a block of memory starts. That must be a multiple of the
        /// argument, and the sub-group must be full.
        Block = "block",
    }
}

named_cases! {
    /// On floats, `SMin` and `SMax` are the minimum and maximum. Only reductions and scans combine.
    Combine {
        Add = "add",
        Mul = "mul",
        SMin = "smin",
        UMin = "umin",
        SMax = "smax",
        UMax = "umax",
        And = "and",
        Or = "or",
        Xor = "xor",
    }
}

named_cases! {
    /// The lanes of a pixel: `F32` for `Float`, else `I32`.
    Texel {
        Float = "float",
        Signed = "signed",
        Unsigned = "unsigned",
        /// One byte of a 2D image as it is stored, in every lane. `x` counts bytes.
        Byte = "byte",
    }
}

named_cases! {
    ImageQuery {
        Width = "width",
        Height = "height",
        Depth = "depth",
        ArraySize = "array_size",
        ChannelOrder = "channel_order",
        ChannelType = "channel_type",
        StoredLanes = "stored_lanes",
        Levels = "levels",
        /// The bytes from one pixel to the next along the second coordinate, and along the third.
        YPitch = "y_pitch",
        ZPitch = "z_pitch",
    }
}

/// The values of fence flags, `memory_order` and `memory_scope`, in the source and in operands.
pub mod memory {
    pub const LOCAL_FENCE: u32 = 1;
    pub const GLOBAL_FENCE: u32 = 2;
    pub const IMAGE_FENCE: u32 = 4;

    pub const RELAXED: u32 = 0;
    pub const ACQUIRE: u32 = 2;
    pub const RELEASE: u32 = 3;
    pub const ACQ_REL: u32 = 4;
    pub const SEQ_CST: u32 = 5;

    /// A compare-and-swap has two orders in one operand: that for failure is shifted by this.
    pub const FAILURE_SHIFT: u32 = 8;

    /// The order that holds for an atomic with this operand, once it is known whether it wrote.
    pub fn order_of_atomic(operand: u32, op: super::Atomic, wrote: bool) -> u32 {
        match op {
            super::Atomic::CompareExchange if !wrote => operand >> FAILURE_SHIFT,
            _ => operand % (1 << FAILURE_SHIFT),
        }
    }

    pub const SCOPE_WORK_ITEM: u32 = 0;
    pub const SCOPE_WORK_GROUP: u32 = 1;
    pub const SCOPE_DEVICE: u32 = 2;
    pub const SCOPE_ALL_DEVICES: u32 = 3;
    pub const SCOPE_SUB_GROUP: u32 = 4;
}
