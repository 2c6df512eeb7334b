//! Memory objects: buffers, sub-buffers and images, all windows on some storage.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use clstep_builtins::image::Image;
use clstep_emulator::Storage;
use clstep_ir::types::Permission;
use clstep_runtime::View;
use parking_lot::Mutex;

use super::objects::{self, Destructors, Handle};
use super::{Context, Mapping, Region, Result, require};
use crate::abi::*;

pub struct Memory {
    pub handle: Handle<Memory>,
    /// Before `parent`, whose own callbacks may free the memory that both use.
    pub destructors: Destructors<Memory>,
    pub context: Arc<Context>,
    pub parent: Option<Arc<Memory>>,
    pub flags: cl_mem_flags,
    pub properties: Vec<u64>,
    /// Where it starts in its storage.
    pub offset: u64,
    pub size: u64,
    pub image: Option<Image>,
    /// As the program sees them: from the call that maps to the call that unmaps.
    pub mappings: Mutex<BTreeMap<MappingKey, Mapping>>,
    pub storage: Arc<Storage>,
}

/// A mapping's address, and how many earlier ones are open there.
type MappingKey = (usize, usize);

fn latest_at(mappings: &BTreeMap<MappingKey, Mapping>, address: HostPointer) -> Option<MappingKey> {
    let address = address.0 as usize;
    let mut there = mappings.range((address, 0)..=(address, usize::MAX));
    there.next_back().map(|(&key, _)| key)
}

impl Drop for Memory {
    fn drop(&mut self) {
        for &mapping in self.mappings.get_mut().values() {
            self.storage.unreserve(mapping);
        }
        // Views keep their parent alive, and its destructors may free the host's array.
        if self.parent.is_none() {
            self.storage.retire();
        }
    }
}

#[derive(Clone, Copy)]
pub enum Contents {
    Bytes(u64),
    Pixels(Image),
}

impl Contents {
    fn size_and_image(self) -> (u64, Option<Image>) {
        match self {
            Contents::Bytes(size) => (size, None),
            Contents::Pixels(image) => (image.byte_size(), Some(image)),
        }
    }
}

pub fn permission(flags: cl_mem_flags) -> Permission {
    match flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY) {
        CL_MEM_READ_ONLY => Permission::ReadOnly,
        CL_MEM_WRITE_ONLY => Permission::WriteOnly,
        _ => Permission::ReadWrite,
    }
}

impl Memory {
    /// Makes an object with storage of its own. `host` is used or copied, as the flags say.
    ///
    /// # Safety
    /// Unless `host` is null, it must be valid for `in_host` if it is copied, and for all of
    /// `contents`, as long as the object lives, if it is used.
    pub unsafe fn create(
        context: Arc<Context>,
        flags: cl_mem_flags,
        properties: Vec<u64>,
        contents: Contents,
        (host, in_host): (HostPointer, Region),
    ) -> Result<Id<Memory>> {
        let (size, image) = contents.size_and_image();
        let call = if image.is_some() {
            "clCreateImage"
        } else {
            "clCreateBuffer"
        };
        let storage = match NonNull::new(host.0) {
            // SAFETY: the program lends this memory for as long as the object lives.
            Some(start) if flags & CL_MEM_USE_HOST_PTR != 0 => unsafe {
                Storage::lent(start, size, in_host, call)
            },
            // SAFETY: the caller vouches for `host`.
            Some(_) => unsafe {
                Storage::with_contents(size, in_host.shifted(host.0 as u64), call)
            },
            None => Storage::new(size),
        }?;
        Ok(objects::publish(|handle| Memory {
            handle,
            destructors: Destructors::default(),
            context,
            parent: None,
            flags,
            properties,
            offset: 0,
            size,
            image,
            mappings: Mutex::default(),
            storage,
        }))
    }

    /// Makes a buffer that is these bytes of a shared allocation.
    pub fn in_shared(
        context: Arc<Context>,
        flags: cl_mem_flags,
        properties: Vec<u64>,
        storage: Arc<Storage>,
        bytes: Range<u64>,
    ) -> Id<Memory> {
        objects::publish(|handle| Memory {
            handle,
            destructors: Destructors::default(),
            context,
            parent: None,
            flags,
            properties,
            offset: bytes.start,
            size: bytes.end - bytes.start,
            image: None,
            mappings: Mutex::default(),
            storage,
        })
    }

    /// Makes a sub-buffer or an image that lies in this buffer.
    pub fn create_view(self: Arc<Self>, flags: u64, offset: u64, contents: Contents) -> Id<Memory> {
        let (size, image) = contents.size_and_image();
        objects::publish(|handle| Memory {
            handle,
            destructors: Destructors::default(),
            context: self.context.clone(),
            flags,
            properties: Vec::new(),
            offset: self.offset + offset,
            size,
            image,
            mappings: Mutex::default(),
            storage: self.storage.clone(),
            parent: Some(self),
        })
    }

    pub fn parent_id(&self) -> Id<Memory> {
        self.parent
            .as_ref()
            .map_or(Id::NULL, |parent| parent.handle.id())
    }

    /// Where the host finds a byte.
    pub fn address(&self, offset: u64) -> Result<HostPointer> {
        let address = self.storage.host_address()? + (self.offset + offset) as usize;
        Ok(HostPointer(address as *mut u8))
    }

    /// All of its bytes, or all of its pixels.
    pub fn whole(&self) -> Region {
        match &self.image {
            Some(image) => Region::of_image(image, [0; 3], image.size),
            None => Region::of(0..self.size),
        }
    }

    pub fn in_storage(&self, region: Region) -> (&Arc<Storage>, Region) {
        (&self.storage, region.shifted(self.offset))
    }

    /// What a kernel gets.
    pub fn view(&self) -> View {
        View {
            buffer: self.storage.buffer().clone(),
            offset: self.offset,
            size: self.size,
            permission: permission(self.flags),
            mapped: self.storage.mapped(),
            is_released: false,
            address: (self.storage.allocation())
                .filter(|_| self.image.is_none())
                .map(|it| it.address + self.offset),
        }
    }

    pub fn overlaps(&self, region: Region, other: &Memory, other_region: Region) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
            && region
                .shifted(self.offset)
                .overlaps(other_region.shifted(other.offset))
    }

    pub fn add_mapping(&self, address: HostPointer, mapping: Mapping) -> Result<()> {
        require!(
            self.storage.reserve(mapping),
            CL_INVALID_OPERATION,
            "some of these bytes are already mapped for writing"
        );
        let mut mappings = self.mappings.lock();
        let earlier = latest_at(&mappings, address).map_or(0, |key| key.1 + 1);
        mappings.insert((address.0 as usize, earlier), mapping);
        Ok(())
    }

    /// Forgets the latest mapping that starts at an address.
    pub fn take_mapping(&self, address: HostPointer) -> Option<Mapping> {
        let mut mappings = self.mappings.lock();
        let key = latest_at(&mappings, address)?;
        mappings
            .remove(&key)
            .inspect(|&it| self.storage.unreserve(it))
    }
}
