//! The one platform and its one device.

use std::fs::File;
use std::io::Read;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

use super::objects::{self, Handle};
use crate::abi::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Id};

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
        requested_type: first_type().into(),
    });
    &SINGLETONS
}

/// A GPU, unless the program will pick a CPU with SYCL's selector. SYCL's runtime asks for devices of
/// all types and chooses later, so only the executable's imports tell.
fn first_type() -> u64 {
    /// The names of imports lie near the start of an executable.
    const SEARCHED_BYTES: u64 = 1 << 20;
    let mut start = Vec::new();
    let file = std::env::current_exe().and_then(File::open);
    _ = file.and_then(|it| it.take(SEARCHED_BYTES).read_to_end(&mut start));
    let imports = |name: &[u8]| memchr::memmem::find(&start, name).is_some();
    match imports(b"sycl3_V114cpu_selector_v") && !imports(b"sycl3_V114gpu_selector_v") {
        true => CL_DEVICE_TYPE_CPU,
        false => CL_DEVICE_TYPE_GPU,
    }
}
