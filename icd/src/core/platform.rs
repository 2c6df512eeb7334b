//! The one platform and its one device.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use super::objects::{self, Handle};
use crate::abi::{CL_DEVICE_TYPE_GPU, Id};

pub struct Platform {
    _handle: Handle<Platform>,
}

pub struct Device {
    _handle: Handle<Device>,
}

pub struct Singletons {
    pub platform: Id<Platform>,
    pub device: Id<Device>,
    /// The type that the program last asked for, which the device takes unless the user chose one.
    pub requested_type: AtomicU64,
}

pub fn singletons() -> &'static Singletons {
    static SINGLETONS: LazyLock<Singletons> = LazyLock::new(|| Singletons {
        platform: objects::publish(|_handle| Platform { _handle }),
        device: objects::publish(|_handle| Device { _handle }),
        requested_type: CL_DEVICE_TYPE_GPU.into(),
    });
    &SINGLETONS
}
