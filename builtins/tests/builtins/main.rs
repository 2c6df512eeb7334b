//! The built-ins through their public interface, with a small interpreter in place of a kernel.

mod accuracy;
mod convert;
mod image;
mod integer;
mod math;
mod printf;
mod resolve;
mod support;
mod text;
mod vulkan_image;
