//! Vulkan programs under clstep, on lavapipe.

mod attaching;
mod barriers;
mod checking;
mod comparing;
mod following;
mod handing_over;
mod limits;
mod support;
mod tracing;
