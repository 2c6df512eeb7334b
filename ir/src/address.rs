//! What a kernel's pointers hold.
//!
//! A pointer is an allocation's number times 2^44, plus a signed offset. It is never an address of
//! the host, and it is the same on every run. Arithmetic that would leave the offset's range sticks
//! at its end, so a pointer never changes its allocation.
//!
//! Number 0 is null. Then come a kernel's parameters, in order, and then the module's variables.
//! Each work-item's copy of a private variable starts at its own offset, so that a debugger sees
//! one flat address space.

use crate::VarId;

pub const OFFSET_BITS: u32 = 44;
/// Offsets lie within this distance of zero.
pub const MAX_OFFSET: i64 = (1 << (OFFSET_BITS - 1)) - 1;
/// The copies of a private variable lie 2^28 bytes apart, in order of linear local id.
pub const PRIVATE_ITEM_SHIFT: u32 = 28;
pub const MAX_PARAMETERS: u32 = 4095;
pub const MAX_VARIABLES: u32 = (1 << (63 - OFFSET_BITS)) - 2 - MAX_PARAMETERS;

/// What a pointer can point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Allocation {
    Null,
    /// The buffer, image, local memory or struct that the kernel's parameter was given.
    Parameter(u32),
    Variable(VarId),
}

impl Allocation {
    pub fn number(self) -> u32 {
        match self {
            Allocation::Null => 0,
            Allocation::Parameter(index) => 1 + index,
            Allocation::Variable(variable) => 1 + MAX_PARAMETERS + variable.as_u32(),
        }
    }

    /// A pointer to its first byte; for a private variable, in work-item 0.
    pub fn base(self) -> u64 {
        u64::from(self.number()) << OFFSET_BITS
    }
}

/// The allocation that a pointer names, which need not exist, and its offset.
pub fn split(pointer: u64) -> (Allocation, i64) {
    let offset = offset_of(pointer);
    let allocation = match (pointer.wrapping_sub(offset as u64) >> OFFSET_BITS) as u32 {
        0 => Allocation::Null,
        number if number <= MAX_PARAMETERS => Allocation::Parameter(number - 1),
        number => Allocation::Variable(VarId::from_u32(number - 1 - MAX_PARAMETERS)),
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
