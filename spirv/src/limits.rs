//! Bounds on a module, far above any real one, that keep time, memory and stack finite.

/// Words in one module.
pub const MAX_WORDS: usize = 16 << 20;

/// Decorations that groups hand on to their targets.
pub const MAX_GROUPED_DECORATIONS: usize = 1 << 20;

/// Arrays and structs inside each other.
pub const MAX_TYPE_DEPTH: u32 = 128;

/// The size of a type, which keeps the arithmetic of layouts far from overflow.
pub const MAX_TYPE_BYTES: u64 = 1 << 40;

/// An aggregate with more scalars than this is held in memory.
pub const MAX_FLAT_SCALARS: u64 = 64;

pub const MAX_ALIGNMENT: u32 = 4096;

/// The size of one private variable.
pub const MAX_PRIVATE_BYTES: u64 = 16 << 20;

/// The size of one constant, global or local variable, and of all their initialisers together.
pub const MAX_STATIC_BYTES: u64 = 256 << 20;

/// Values in the IR of one program, and steps that make none.
pub const MAX_CODE_SIZE: usize = 8 << 20;

/// Functions in one chain of calls.
pub const MAX_CALL_DEPTH: u32 = 256;

/// Loops inside each other, in one function.
pub const MAX_LOOP_DEPTH: u32 = 64;
