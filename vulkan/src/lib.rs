//! The Vulkan layer, which hands each compute dispatch to a [`Consumer`].

mod consumer;

pub use consumer::*;
