//! The program's objects, as far as a dispatch depends on them.
//!
//! An object is added after the driver has made it, and removed before the driver destroys it, since
//! another thread may then get the same handle. What refers to an object keeps its description.

pub mod buffers;
pub mod descriptors;
pub mod images;
pub mod layouts;
mod life;
pub mod pipelines;
pub mod samplers;
mod table;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use self::buffers::{Buffer, BufferView, Memory};
use self::descriptors::Set;
use self::images::{Image, ImageView};
use self::layouts::{PipelineLayout, SetLayout, Template};
use self::life::Deferred;
pub use self::life::{Life, Pin};
use self::pipelines::{Module, Pipeline};
use self::samplers::Sampler;
pub use self::table::Table;

#[derive(Default)]
pub struct Objects {
    pub memories: Table<vk::DeviceMemory, Memory>,
    pub buffers: Table<vk::Buffer, Buffer>,
    pub buffer_views: Table<vk::BufferView, BufferView>,
    pub images: Table<vk::Image, Image>,
    pub image_views: Table<vk::ImageView, ImageView>,
    pub swapchains: Table<vk::SwapchainKHR, images::Swapchain>,
    pub samplers: Table<vk::Sampler, Sampler>,
    pub set_layouts: Table<vk::DescriptorSetLayout, SetLayout>,
    pub pipeline_layouts: Table<vk::PipelineLayout, PipelineLayout>,
    pub templates: Table<vk::DescriptorUpdateTemplate, Template>,
    pub descriptor_pools: Table<vk::DescriptorPool, Mutex<FxHashSet<vk::DescriptorSet>>>,
    pub sets: Table<vk::DescriptorSet, Mutex<Set>>,
    pub modules: Table<vk::ShaderModule, Module>,
    pub pipelines: Table<vk::Pipeline, Pipeline>,
    pub shaders: Table<vk::ShaderEXT, Pipeline>,
    deferred: Mutex<Vec<Deferred>>,
}

/// What the program calls an object, through `VK_EXT_debug_utils`.
#[derive(Default)]
pub struct Name(Mutex<Option<String>>);

impl Name {
    pub fn get(&self) -> Option<String> {
        self.0.lock().clone()
    }
}

impl Objects {
    pub fn set_name(&self, kind: vk::ObjectType, handle: u64, text: Option<String>) {
        let set = |name: &Name| *name.0.lock() = text.filter(|text| !text.is_empty());
        use vk::ObjectType as Kind;
        match kind {
            Kind::BUFFER => (self.buffers.get(Handle::from_raw(handle))).map(|it| set(&it.name)),
            Kind::IMAGE => (self.images.get(Handle::from_raw(handle))).map(|it| set(&it.name)),
            Kind::SHADER_MODULE => {
                (self.modules.get(Handle::from_raw(handle))).map(|it| set(&it.name))
            }
            Kind::PIPELINE => {
                (self.pipelines.get(Handle::from_raw(handle))).map(|it| set(&it.name))
            }
            Kind::SHADER_EXT => {
                (self.shaders.get(Handle::from_raw(handle))).map(|it| set(&it.name))
            }
            _ => None,
        };
    }
}

/// A number for a [`crate::Storage`]. Later calls give greater ones.
pub fn new_id() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Relaxed) + 1
}
