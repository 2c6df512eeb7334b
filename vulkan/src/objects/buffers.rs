//! Memory, buffers and their views.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ash::vk;

use super::life::Pinned;
use super::{Life, Name, Pin, new_id};
use crate::device::Device;
use crate::{Place, Storage, chain, is_checking, stream};

pub struct Memory {
    pub id: u64,
    pub size: u64,
    pub life: Life,
}

pub struct Buffer {
    pub handle: vk::Buffer,
    /// Stands for the memory of a sparse buffer.
    id: u64,
    pub size: u64,
    is_sparse: bool,
    pub is_copyable: bool,
    has_address: bool,
    address: OnceLock<u64>,
    binding: OnceLock<Binding>,
    pub name: Name,
    life: Life,
}

struct Binding {
    memory: Arc<Memory>,
    offset: u64,
    /// A number of [`new_id`], as a time.
    since: u64,
}

pub struct BufferView {
    pub buffer: Arc<Buffer>,
    pub format: vk::Format,
    pub range: Range<u64>,
    pub life: Life,
}

impl Buffer {
    /// The bytes that an offset and a size name, as far as the buffer has them.
    pub fn range(&self, offset: u64, size: u64) -> Range<u64> {
        offset.min(self.size)..offset.saturating_add(size).min(self.size)
    }

    pub fn place(&self, range: Range<u64>) -> Place {
        let binding = self.binding.get();
        let (id, start) = binding.map_or((self.id, 0), |it| (it.memory.id, it.offset));
        Place {
            storage: Storage::Memory(id),
            range: start + range.start..start + range.end,
        }
    }

    /// `None` if the buffer has no memory, or it or its memory has been destroyed.
    pub fn pins(&self) -> Option<Vec<Pin>> {
        match self.binding.get() {
            Some(binding) => Some(vec![self.life.pin()?, binding.memory.life.pin()?]),
            None => self.is_sparse.then(|| Vec::from_iter(self.life.pin())),
        }
        .filter(|pins| !pins.is_empty())
    }

    /// Since when a shader can reach it by its address, if it can.
    pub fn addressable_since(&self) -> Option<u64> {
        let since = self.binding.get().map(|binding| binding.since);
        let since = since.or(self.is_sparse.then_some(self.id));
        since.filter(|_| self.has_address)
    }

    /// The buffer must be addressable, and pinned.
    pub unsafe fn address(&self, device: &Device) -> u64 {
        *self.address.get_or_init(|| {
            let info = vk::BufferDeviceAddressInfo::default().buffer(self.handle);
            let get = device.next::<vk::PFN_vkGetBufferDeviceAddress>("vkGetBufferDeviceAddress");
            get.map_or(0, |get| get(device.api.handle(), &info))
        })
    }
}

pub fn add_memory(device: &Device, handle: vk::DeviceMemory, size: u64) {
    let (id, life) = (new_id(), Life::default());
    device
        .objects
        .memories
        .add(handle, Memory { id, size, life });
}

pub unsafe fn free_memory(
    device: &Device,
    handle: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks,
) {
    let memory = device.objects.memories.remove(handle);
    if let Some(memory) = &memory {
        stream::freed(Storage::Memory(memory.id));
    }
    let life = memory.as_ref().map(|it| &it.life);
    (device.objects).destroy(device, Pinned::Memory(handle), life, allocator);
}

/// A chained usage takes the place of the structure's own.
unsafe fn usage_of(info: &vk::BufferCreateInfo) -> vk::BufferUsageFlags {
    match chain::find::<vk::BufferUsageFlags2CreateInfoKHR>(info.p_next) {
        Some(chained) => vk::BufferUsageFlags::from_raw(chained.usage.as_raw() as u32),
        None => info.usage,
    }
}

/// Makes a call with a buffer that can be copied from, if a dispatch could use it.
pub unsafe fn with_copying<R>(
    info: &vk::BufferCreateInfo,
    call: impl Fn(&vk::BufferCreateInfo) -> R,
) -> R {
    use vk::BufferUsageFlags as Usage;
    let usage = usage_of(info);
    let in_dispatches = Usage::STORAGE_BUFFER
        | Usage::UNIFORM_BUFFER
        | Usage::STORAGE_TEXEL_BUFFER
        | Usage::UNIFORM_TEXEL_BUFFER
        | Usage::INDIRECT_BUFFER
        | Usage::SHADER_DEVICE_ADDRESS
        | Usage::CONDITIONAL_RENDERING_EXT;
    if !is_checking() || !usage.intersects(in_dispatches) || usage.contains(Usage::TRANSFER_SRC) {
        return call(info);
    }
    type Chained<'a> = vk::BufferUsageFlags2CreateInfoKHR<'a>;
    match chain::field::<Chained, _>(info.p_next, offset_of!(Chained, usage)) {
        Some(field) => {
            let usage = vk::BufferUsageFlags2KHR::TRANSFER_SRC | *field;
            chain::with_patch(field, usage, || call(info)).unwrap_or_else(|| call(info))
        }
        None => call(&info.usage(usage | Usage::TRANSFER_SRC)),
    }
}

pub unsafe fn create(
    device: &Device,
    info: &vk::BufferCreateInfo,
    handle: *const vk::Buffer,
    next: impl Fn(&vk::BufferCreateInfo) -> vk::Result,
) -> vk::Result {
    with_copying(info, |info| {
        let result = next(info);
        if result == vk::Result::SUCCESS {
            let usage = usage_of(info);
            let buffer = Buffer {
                handle: *handle,
                id: new_id(),
                size: info.size,
                is_sparse: info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING),
                is_copyable: usage.contains(vk::BufferUsageFlags::TRANSFER_SRC)
                    && !info.flags.contains(vk::BufferCreateFlags::PROTECTED),
                has_address: usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS),
                address: OnceLock::new(),
                binding: OnceLock::new(),
                name: Name::default(),
                life: Life::default(),
            };
            device.objects.buffers.add(*handle, buffer);
        }
        result
    })
}

pub unsafe fn destroy(
    device: &Device,
    handle: vk::Buffer,
    allocator: *const vk::AllocationCallbacks,
) {
    let buffer = device.objects.buffers.remove(handle);
    let life = buffer.as_ref().map(|it| &it.life);
    (device.objects).destroy(device, Pinned::Buffer(handle), life, allocator);
}

pub fn bind(device: &Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) {
    let objects = &device.objects;
    if let (Some(buffer), Some(memory)) =
        (objects.buffers.get(buffer), objects.memories.get(memory))
    {
        let since = new_id();
        buffer.binding.get_or_init(|| Binding {
            memory,
            offset,
            since,
        });
    }
}

pub fn add_view(device: &Device, info: &vk::BufferViewCreateInfo, handle: vk::BufferView) {
    if let Some(buffer) = device.objects.buffers.get(info.buffer) {
        let view = BufferView {
            range: buffer.range(info.offset, info.range),
            format: info.format,
            buffer,
            life: Life::default(),
        };
        device.objects.buffer_views.add(handle, view);
    }
}
