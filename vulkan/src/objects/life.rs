//! Puts off the end of objects that only our copies still use.
//!
//! A program may destroy what a shader could reach but does not: an element of a partly bound array,
//! or a buffer with a device address. A command buffer that copies such an object pins it.

use std::sync::{Arc, Weak};

use ash::vk;
use parking_lot::Mutex;

use super::Objects;
use crate::device::Device;

pub struct Life(Mutex<Option<Arc<()>>>);

#[derive(Clone)]
pub struct Pin {
    _life: Arc<()>,
}

impl Default for Life {
    fn default() -> Life {
        Life(Mutex::new(Some(Arc::new(()))))
    }
}

impl Life {
    /// `None` once the program has destroyed the object.
    pub fn pin(&self) -> Option<Pin> {
        let life = self.0.lock().clone()?;
        Some(Pin { _life: life })
    }

    pub fn is_over(&self) -> bool {
        self.0.lock().is_none()
    }

    /// Gives what counts the pins.
    pub fn end(&self) -> Weak<()> {
        let life = self.0.lock().take();
        life.as_ref().map(Arc::downgrade).unwrap_or_default()
    }
}

pub(super) struct Deferred {
    pins: Weak<()>,
    object: Pinned,
    allocator: Option<vk::AllocationCallbacks<'static>>,
}

#[derive(Clone, Copy)]
pub(super) enum Pinned {
    Buffer(vk::Buffer),
    Image(vk::Image),
    Memory(vk::DeviceMemory),
}

impl Deferred {
    unsafe fn destroy(&self, device: &Device) {
        let allocator = self.allocator.as_ref();
        match self.object {
            Pinned::Buffer(buffer) => device.api.destroy_buffer(buffer, allocator),
            Pinned::Image(image) => device.api.destroy_image(image, allocator),
            Pinned::Memory(memory) => device.api.free_memory(memory, allocator),
        }
    }
}

impl Objects {
    /// Destroys an object now, or once it has no pins.
    pub(super) unsafe fn destroy(
        &self,
        device: &Device,
        object: Pinned,
        life: Option<&Life>,
        allocator: *const vk::AllocationCallbacks,
    ) {
        let deferred = Deferred {
            pins: life.map(Life::end).unwrap_or_default(),
            object,
            allocator: allocator
                .cast::<vk::AllocationCallbacks>()
                .as_ref()
                .copied(),
        };
        match deferred.pins.strong_count() {
            0 => deferred.destroy(device),
            _ => self.deferred.lock().push(deferred),
        }
    }

    pub unsafe fn destroy_deferred(&self, device: &Device, even_if_pinned: bool) {
        let is_due = |it: &mut Deferred| even_if_pinned || it.pins.strong_count() == 0;
        let due = Vec::from_iter(self.deferred.lock().extract_if(.., is_due));
        due.iter().for_each(|deferred| deferred.destroy(device));
    }
}
