//! Vulkan programs under clstep, on lavapipe.

mod attaching;
mod barriers;
mod checking;
mod comparing;
mod following;
mod handing_over;
mod limits;
mod profiling;
mod support;
mod tracing;
