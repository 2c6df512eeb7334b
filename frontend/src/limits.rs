//! Bounds on the input, far above any real kernel, that keep time, memory and stack finite.

/// Bytes of source text in one build. A header counts each time that it is read through.
pub const MAX_SOURCE_BYTES: usize = 64 << 20;

/// Files that are open at once.
pub const MAX_INCLUDE_DEPTH: usize = 200;

/// Tokens after preprocessing.
pub const MAX_TOKENS: usize = 4 << 20;

/// Bytes in all string literals together.
pub const MAX_STRING_BYTES: usize = 4 << 20;

/// Tokens that macros may produce or pass on, counting the intermediate steps.
pub const MAX_EXPANDED_TOKENS: usize = 32 << 20;

/// Macro invocations inside each other's arguments, and nested terms of an `#if`.
pub const MAX_MACRO_NESTING: usize = 256;

/// Brackets of any kind that are open at once.
pub const MAX_BRACKET_DEPTH: usize = 1024;

/// Specifiers, qualifiers and attributes that the declarators of one declaration share.
pub const MAX_SPECIFIERS: usize = 256;

/// The height of the syntax tree. Each term of `a + b + c` and each `else if` adds one.
pub const MAX_TREE_DEPTH: u32 = 16384;

/// Typedefs, pointers, arrays and structs inside each other.
pub const MAX_TYPE_DEPTH: u32 = 256;

/// The size of a type, which keeps the arithmetic of layouts far from overflow.
pub const MAX_TYPE_BYTES: u64 = 1 << 40;

pub const MAX_ALIGNMENT: u32 = 4096;

/// The size of one private variable.
pub const MAX_PRIVATE_BYTES: u64 = 16 << 20;

/// The size of one constant, global or local variable, and of all their initialisers together.
pub const MAX_STATIC_BYTES: u64 = 256 << 20;

/// The values that `first ... last` spans, in the cases of one `switch` or in one initialiser.
pub const MAX_RANGE: u64 = 1 << 16;

/// Scalar operations and branches in the IR of one program.
pub const MAX_CODE_SIZE: usize = 4 << 20;

/// Loops inside each other, in one function.
pub const MAX_LOOP_DEPTH: usize = 64;

/// Functions in one chain of calls.
pub const MAX_CALL_DEPTH: usize = 256;
