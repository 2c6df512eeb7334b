//! The Debug Adapter Protocol, over a [`clstep_stepping::Session`].
//!
//! It has two halves, joined by a socket in a private folder (`link`):
//!
//! - The adapter ([`serve`]) talks to the editor. It starts `clstep debug` as a process of its own,
//!   passes on that process's output, and keeps what outlives a restart: the breakpoints.
//! - The [`Stub`] runs wherever the launches do, and answers all that concerns them.
//!
//! Invariants: every request gets one response; only the adapter writes to the editor, so nothing
//! that a program prints can be taken for a message; and output is shown in the order of its making.

mod adapter;
mod link;
mod stub;
mod wire;

pub use adapter::{Clstep, serve};
pub use stub::Stub;
