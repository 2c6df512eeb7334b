//! Memory objects: buffers, sub-buffers and images, all windows on some storage.

use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use clstep_builtins::image::Image;
use clstep_ir::types::Permission;
use clstep_runtime::{Buffer, View};
use parking_lot::Mutex;

use super::objects::{self, Destructors, Handle};
use super::{Context, Region, Result, emulator};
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
    pub mappings: Mutex<Vec<Mapping>>,
    storage: Arc<Storage>,
}

struct Storage {
    buffer: Arc<Buffer>,
    /// As kernels see them: from when the one command runs until the other does.
    mappings: Mutex<Vec<Mapping>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mapping {
    pub region: Region,
    pub is_writable: bool,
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
        let buffer = match NonNull::new(host.0) {
            // SAFETY: the program lends this memory for as long as the object lives.
            Some(start) if flags & CL_MEM_USE_HOST_PTR != 0 => unsafe {
                Buffer::from_host(start, size)
            },
            _ => Buffer::uninitialized(size)?,
        };
        let storage = Arc::new(Storage {
            buffer,
            mappings: Mutex::default(),
        });
        let memory = objects::create(|handle| Memory {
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
        });
        let call = if image.is_some() {
            "clCreateImage"
        } else {
            "clCreateBuffer"
        };
        if flags & CL_MEM_COPY_HOST_PTR != 0 {
            // SAFETY: the caller vouches for `host`.
            unsafe { memory.write(Region::packed(0, in_host.extent), host, in_host, call) };
        } else if flags & CL_MEM_USE_HOST_PTR != 0 {
            memory.note_write(Region::linear(0, size as usize), call);
        }
        Ok(objects::hold(memory.handle.id(), memory))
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

    /// Where the host finds a byte. Mapping copies nothing.
    pub fn address(&self, offset: u64) -> HostPointer {
        HostPointer(
            self.storage
                .buffer
                .as_ptr()
                .wrapping_add((self.offset + offset) as usize),
        )
    }

    /// What a kernel gets.
    pub fn view(&self) -> View {
        let rows =
            |&Mapping {
                 region,
                 is_writable,
             }: &Mapping| { region.rows().map(move |row| (row, is_writable)) };
        View {
            buffer: self.storage.buffer.clone(),
            offset: self.offset,
            size: self.size,
            permission: permission(self.flags),
            mapped: self.storage.mappings.lock().iter().flat_map(rows).collect(),
            is_released: false,
        }
    }

    pub fn overlaps(&self, region: Region, other: &Memory, other_region: Region) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
            && region
                .shifted(self.offset)
                .overlaps(other_region.shifted(other.offset))
    }

    /// # Safety
    /// `host` must be valid for writes to `in_host`.
    pub unsafe fn read(&self, region: Region, host: HostPointer, in_host: Region) {
        for (ours, theirs) in self.rows(region).zip(in_host.rows()) {
            let (start, length) = locate(host, theirs);
            // SAFETY: the caller vouches for `host`.
            let row = unsafe { slice::from_raw_parts_mut(start, length) };
            self.storage.buffer.read(ours.start, row);
        }
    }

    /// `call` is the function that asked for it, here and in the methods below.
    ///
    /// # Safety
    /// `host` must be valid for reads of `in_host`.
    pub unsafe fn write(
        &self,
        region: Region,
        host: HostPointer,
        in_host: Region,
        call: &'static str,
    ) {
        for (ours, theirs) in self.rows(region).zip(in_host.rows()) {
            let (start, length) = locate(host, theirs);
            // SAFETY: the caller vouches for `host`.
            let row = unsafe { slice::from_raw_parts(start, length) };
            self.storage.buffer.write(ours.start, row);
        }
        self.note_write(region, call);
    }

    pub fn copy_from(
        &self,
        region: Region,
        source: &Memory,
        in_source: Region,
        call: &'static str,
    ) {
        for (to, from) in self.rows(region).zip(source.rows(in_source)) {
            let length = to.end - to.start;
            self.storage
                .buffer
                .copy_from(to.start, &source.storage.buffer, from.start, length);
        }
        self.note_write(region, call);
    }

    pub fn fill(&self, region: Region, pattern: &[u8], call: &'static str) {
        self.rows(region)
            .for_each(|row| self.storage.buffer.fill(row, pattern));
        self.note_write(region, call);
    }

    /// Forgets the latest mapping that starts at an address.
    pub fn take_mapping(&self, address: HostPointer) -> Option<Mapping> {
        let mut mappings = self.mappings.lock();
        let index = mappings
            .iter()
            .rposition(|it| self.address(it.region.offset) == address)?;
        Some(mappings.remove(index))
    }

    pub fn begin_mapping(&self, mapping: Mapping) {
        let region = mapping.region.shifted(self.offset);
        self.storage
            .mappings
            .lock()
            .push(Mapping { region, ..mapping });
        if mapping.is_writable {
            // Nothing tells which bytes the host writes, so all count as written.
            region
                .rows()
                .for_each(|row| self.storage.buffer.mark_written(row));
        }
    }

    pub fn end_mapping(&self, mapping: Mapping) {
        let in_storage = Mapping {
            region: mapping.region.shifted(self.offset),
            ..mapping
        };
        let mut mappings = self.storage.mappings.lock();
        if let Some(index) = mappings.iter().position(|&known| known == in_storage) {
            mappings.remove(index);
        }
        drop(mappings);
        if mapping.is_writable {
            self.note_write(mapping.region, "clEnqueueUnmapMemObject");
        }
    }

    fn rows(&self, region: Region) -> impl Iterator<Item = Range<u64>> {
        region.shifted(self.offset).rows()
    }

    fn note_write(&self, region: Region, call: &'static str) {
        emulator().host_wrote(&self.storage.buffer, self.rows(region), call);
    }
}

fn locate(host: HostPointer, row: Range<u64>) -> (*mut u8, usize) {
    (
        host.0.wrapping_add(row.start as usize),
        (row.end - row.start) as usize,
    )
}
