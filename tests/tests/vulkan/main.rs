//! Vulkan programs under clstep, on lavapipe.

mod support;
mod tracing;
