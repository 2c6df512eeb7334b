//! Linux. Each module does the work of the one with the same name at the top of the crate.

pub mod crashes;
pub mod drafts;
pub mod folders;
pub mod guards;
pub mod held;
pub mod interruptions;
pub mod libraries;
pub mod memory;
pub mod preloading;
pub mod process;
pub mod sockets;
pub mod stacks;
pub mod streams;
pub mod tee;
