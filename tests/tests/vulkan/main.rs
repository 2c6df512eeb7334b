//! Vulkan programs under clstep, on lavapipe.

mod attaching;
mod handing_over;
mod limits;
mod support;
mod tracing;
