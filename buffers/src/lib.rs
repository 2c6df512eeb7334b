//! Buffers and images as people look at them: ranges, windows, pictures and pointers.
//!
//! - It changes no memory, prints nothing and writes no file.
//! - An [`Array`] is read in pieces, so no call needs memory in proportion to a buffer.
//! - However far a picture is reduced, one NaN, infinity or unwritten number still shows in it.

mod array;
mod drawing;
mod memory;
mod pointer;
mod reduce;
mod scan;
mod shape;
mod summary;

pub use array::{Array, Element, Mark, Number};
pub use drawing::{Drawing, Subject, colour, is_drawing};
pub use memory::Memory;
pub use pointer::Pointer;
pub use reduce::{Cell, Picture};
pub use summary::{Extreme, Statistics, Summary, Tally};

/// What to say wherever unwritten bytes would be marked, if the check `uninitialized` is off.
pub const UNTRACKED: &str = "this run does not track unwritten bytes, so some may not be marked";
