//! Turns a prepared kernel into machine code, with Cranelift.
//!
//! - It is the only crate that generates code, and it has one lowering for every flavour.
//! - It knows nothing of OpenCL's API or of reports: all that is not plain arithmetic or an access
//!   within bounds goes to one hook of the runtime's.
//! - Generated code never traps, and reaches memory only through its frame and its regions.

mod abi;
mod cache;
mod code;
mod emit;
mod inbox;
mod layout;
mod liveness;
mod operands;
mod tags;

pub use abi::{
    Action, Batch, Context, FrameHeader, LOCATE, MAX_LANES, Region, SPARE_SHADOW, Site, lane_size,
};
pub use cache::{AddressCache, Cached};
pub use code::{Code, CompileError, supports_lanes};
pub use inbox::{INBOX_SIZE, Inbox, Notice, NoticeLayout};
pub use layout::{FunctionLayout, Layout, Private};
pub use operands::Form;
pub use tags::{TagIndex, TagSlot};
