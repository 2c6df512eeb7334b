//! Bounds on a module, far above any real one, that keep time, memory and stack finite.

/// Words in one module.
pub const MAX_WORDS: usize = 64 << 20;

/// Decorations that groups hand on to their targets.
pub const MAX_GROUPED_DECORATIONS: usize = 1 << 20;

/// Arrays and structs inside each other.
pub const MAX_TYPE_DEPTH: u32 = 128;

/// The size of a type, which keeps the arithmetic of layouts far from overflow.
pub const MAX_TYPE_BYTES: u64 = 1 << 40;

/// An aggregate with more scalars than this is held in memory.
pub const MAX_FLAT_SCALARS: u64 = 64;
