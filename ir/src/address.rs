//! What a kernel's pointers hold.
//!
//! A pointer is an allocation's *tag* times 2^44, plus a signed offset. Arithmetic that would leave
//! the offset's range sticks at its end, so a pointer never changes its allocation.
//!
//! | tags | are for |
//! |---|---|
//! | 0 | null |
//! | below 32 | nothing of ours: the host's own addresses lie here |
//! | below [`TABLE_TAGS`] | a kernel's parameters, in order, and then the module's variables |
//! | [`TABLE_TAGS`] | in a host program: buffers, local memory and program-scope variables |
//! | the rest | what debuggers call shared allocations, which no kernel sees |
//!
//! Compiled code knows an allocation by its *number*, which follows from the kernel alone. A number
//! is also the allocation's tag, unless the launch gives it one from the runtime's table.
//!
//! Shared memory is the exception. The host or its driver has chosen its addresses, and a pointer to
//! it is such an address. Compiled code looks the number up when it loads or casts a pointer.
//!
//! Each work-item's copy of a private variable starts at its own offset, so that a debugger sees
//! one flat address space.

use std::ops::Range;

use crate::VarId;

pub const OFFSET_BITS: u32 = 44;
/// Offsets lie within this distance of zero.
pub const MAX_OFFSET: i64 = (1 << (OFFSET_BITS - 1)) - 1;
/// The copies of a private variable lie 2^28 bytes apart, in order of linear local id.
pub const PRIVATE_ITEM_SHIFT: u32 = 28;
pub const MAX_PARAMETERS: u32 = 4095;
pub const MAX_VARIABLES: u32 = 250_000;
/// They end where pointers would turn negative.
pub const TABLE_TAGS: Range<u32> = 1 << 18..1 << 19;
/// Added to a tag that must not be taken for a number. No allocation has the sum as its number,
/// and shifting the sum into a pointer gives the tag again.
pub const FOREIGN: u32 = 1 << (64 - OFFSET_BITS);

/// The number of a launch's first shared allocation. It lies above every tag, foreign or not.
pub const FIRST_SHARED: u32 = 2 * FOREIGN + TABLE_TAGS.end;
/// How many shared allocations have a [base](Allocation::base) of their own.
pub const MAX_DEBUGGED_SHARED: u32 = FOREIGN - TABLE_TAGS.end;
/// The addresses that have one of our tags.
pub const TAGGED: Range<u64> = ((FIRST_PARAMETER as u64) << OFFSET_BITS) - MAX_OFFSET as u64
    ..(TABLE_TAGS.end as u64) << OFFSET_BITS;

const FIRST_PARAMETER: u32 = 32;
const FIRST_VARIABLE: u32 = FIRST_PARAMETER + MAX_PARAMETERS;
const _: () = assert!(FIRST_VARIABLE + MAX_VARIABLES <= TABLE_TAGS.start);

/// What a pointer can point into, as one kernel's code names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Allocation {
    Null,
    /// The buffer, image, local memory or struct that the kernel's parameter was given.
    Parameter(u32),
    Variable(VarId),
    /// Shared memory, counted in the order in which the launch has come to it.
    Shared(u32),
}

impl Allocation {
    pub fn number(self) -> u32 {
        match self {
            Allocation::Null => 0,
            Allocation::Parameter(index) => FIRST_PARAMETER + index,
            Allocation::Variable(variable) => FIRST_VARIABLE + variable.as_u32(),
            Allocation::Shared(index) => FIRST_SHARED + index,
        }
    }

    /// A pointer to its first byte, with its number as the tag; for a private variable, in
    /// work-item 0.
    pub fn base(self) -> u64 {
        base_of(self.number())
    }
}

/// The pointer with this tag and no offset.
pub fn base_of(tag: u32) -> u64 {
    u64::from(tag) << OFFSET_BITS
}

pub fn tag_and_offset(pointer: u64) -> (u32, i64) {
    let offset = offset_of(pointer);
    let tag = pointer.wrapping_sub(offset as u64) >> OFFSET_BITS;
    (tag as u32, offset)
}

/// The allocation whose number is a pointer's tag, and the offset. The allocation need not exist,
/// and is null if the tag is no number.
pub fn split(pointer: u64) -> (Allocation, i64) {
    let (tag, offset) = tag_and_offset(pointer);
    let allocation = match tag {
        FIRST_PARAMETER..FIRST_VARIABLE => Allocation::Parameter(tag - FIRST_PARAMETER),
        _ if (FIRST_VARIABLE..TABLE_TAGS.start).contains(&tag) => {
            Allocation::Variable(VarId::from_u32(tag - FIRST_VARIABLE))
        }
        _ if tag >= TABLE_TAGS.end => Allocation::Shared(tag - TABLE_TAGS.end),
        _ => Allocation::Null,
    };
    (allocation, offset)
}

/// The pointer `bytes` further on, within the same allocation.
pub fn advance(pointer: u64, bytes: u64) -> u64 {
    let offset = offset_of(pointer);
    let moved = offset
        .wrapping_add(bytes as i64)
        .clamp(-MAX_OFFSET, MAX_OFFSET);
    pointer
        .wrapping_sub(offset as u64)
        .wrapping_add(moved as u64)
}

fn offset_of(pointer: u64) -> i64 {
    (pointer as i64) << (64 - OFFSET_BITS) >> (64 - OFFSET_BITS)
}
