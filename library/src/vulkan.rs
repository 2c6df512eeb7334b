//! The entry point of the Vulkan layer. The manifest that `cli` writes names it.

use clstep_host::InterceptMode;
use clstep_vulkan::{Negotiation, Setup};

/// It has no name of Vulkan's own, which would hide the loader's once the library is preloaded.
#[unsafe(export_name = "VK_LAYER_CLSTEP_negotiate")]
pub extern "system" fn negotiate(negotiation: &mut Negotiation) -> i32 {
    clstep_vulkan::install(setup());
    clstep_vulkan::negotiate(negotiation).as_raw()
}

fn setup() -> Setup {
    match InterceptMode::current() {
        Some(InterceptMode::Trace | InterceptMode::Capture) => clstep_vulkan::standalone(),
        Some(InterceptMode::Compare) | None => clstep_dispatch::setup(),
    }
}
