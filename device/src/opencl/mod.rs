//! OpenCL devices: finding them, asking what they are, and running launches on them.

mod api;
mod device;
mod inventory;
mod launch;
mod memory;
mod program;
mod queue;
mod shared;
mod sub_groups;

pub use self::api::Api;
pub use self::device::OpenClDevice;
pub use self::inventory::{Inventory, no_device};
