//! Bounds on the input, far above any real kernel, that keep time, memory and stack finite.

/// Bytes of source text in one build. A header counts each time that it is read through.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// Files that are open at once.
pub const MAX_INCLUDE_DEPTH: usize = 200;

/// Tokens after preprocessing.
pub const MAX_TOKENS: usize = 4 << 20;

/// Tokens that macros may produce or pass on, counting the intermediate steps.
pub const MAX_EXPANDED_TOKENS: usize = 32 << 20;

/// Macro invocations inside each other's arguments, and nested terms of an `#if`.
pub const MAX_MACRO_NESTING: usize = 256;

/// Brackets of any kind that are open at once.
pub const MAX_BRACKET_DEPTH: usize = 1024;

/// The height of the syntax tree. Each term of `a + b + c` and each `else if` adds one.
pub const MAX_TREE_DEPTH: u32 = 16384;
