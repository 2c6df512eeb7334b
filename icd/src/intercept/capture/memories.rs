//! Follows which memory objects and samplers exist, and which bytes have never been written.
//!
//! A device does not tell which bytes a kernel or the holder of a mapping writes, so all that they
//! may write count as written. A capture can thus miss an uninitialised byte, but never invent one.

use std::ops::Range;

use rangemap::RangeSet;

use super::deferred;
use super::registry::Registry;
use crate::abi::*;
use crate::core::{Context, Event, Memory, Queue, Region, Sampler};
use crate::intercept::{driver, query};

/// The bytes of each object that are unwritten. Those of a sub-buffer are kept by its parent.
pub static MEMORIES: Registry<Memory, RangeSet<u64>> = Registry::new();
pub static SAMPLERS: Registry<Sampler, ()> = Registry::new();

/// The object that owns a memory object's storage, and the bytes of it that the object covers.
pub fn locate(memory: Id<Memory>) -> (Id<Memory>, Range<u64>) {
    let number = |name| query::value::<_, usize>(memory, name).unwrap_or(0) as u64;
    let size = number(CL_MEM_SIZE);
    match query::value(memory, CL_MEM_ASSOCIATED_MEMOBJECT).filter(|it: &Id<Memory>| !it.is_null())
    {
        Some(parent) => {
            let (root, within) = locate(parent);
            let start = within.start + number(CL_MEM_OFFSET);
            (root, start..start + size)
        }
        None => (memory, 0..size),
    }
}

/// The unwritten parts of a range of a root object, counted from the range's start.
pub fn unwritten(root: Id<Memory>, range: &Range<u64>) -> Vec<Range<u64>> {
    let clip = |gap: &Range<u64>| {
        gap.start.max(range.start) - range.start..gap.end.min(range.end) - range.start
    };
    MEMORIES
        .update(root, |gaps| gaps.overlapping(range).map(clip).collect())
        .unwrap_or_default()
}

pub fn has_unwritten(memory: Id<Memory>) -> bool {
    let (root, range) = locate(memory);
    MEMORIES.update(root, |gaps| gaps.overlaps(&range)) == Some(true)
}

/// Counts a whole object as written.
pub fn mark_all(memory: Id<Memory>) {
    if MEMORIES.has(memory) {
        let (root, range) = locate(memory);
        mark(root, range);
    }
}

/// For when we have lost track of what is written where.
pub fn mark_everything() {
    MEMORIES.update_all(RangeSet::clear);
}

fn mark(root: Id<Memory>, range: Range<u64>) {
    if !range.is_empty() {
        MEMORIES.update(root, |gaps| gaps.remove(range));
    }
}

fn part(buffer: Id<Memory>, offset: usize, size: usize) -> (Id<Memory>, Range<u64>) {
    let (root, whole) = locate(buffer);
    let start = whole.start + offset as u64;
    (root, start..start + size as u64)
}

fn mark_part(buffer: Id<Memory>, offset: usize, size: usize) {
    let (root, range) = part(buffer, offset, size);
    mark(root, range);
}

fn mark_rectangle(buffer: Id<Memory>, origin: Triple, region: Triple, pitches: [usize; 2]) {
    let Some(([x, y, z], [width, height, depth])) = origin.get().zip(region.get()) else {
        return;
    };
    let row = if pitches[0] == 0 { width } else { pitches[0] };
    let slice = if pitches[1] == 0 {
        row * height
    } else {
        pitches[1]
    };
    let (root, first) = part(buffer, x + y * row + z * slice, width);
    let extent = [width, height, depth].map(|count| count as u64);
    let region = Region {
        offset: first.start,
        extent,
        pitches: [row as u64, slice as u64],
    };
    region.rows().for_each(|row| mark(root, row));
}

fn mark_copy(source: Id<Memory>, target: Id<Memory>, [from, to]: [usize; 2], size: usize) {
    let ((source, from), (target, to)) = (part(source, from, size), part(target, to, size));
    let gaps = unwritten(source, &from)
        .into_iter()
        .map(|gap| gap.start + to.start..gap.end + to.start);
    mark(target, to.clone());
    // A copy that waits for the program may find its source written by then.
    if !deferred::can_wait() {
        return;
    }
    MEMORIES.update(target, |known| {
        known.extend(gaps.filter(|gap| !gap.is_empty()))
    });
}

/// Notes a new object, which starts unwritten, unless it has the host's data or a parent.
fn register(memory: Id<Memory>) {
    let (root, range) = locate(memory);
    let flags = query::value::<_, u64>(memory, CL_MEM_FLAGS).unwrap_or(0);
    let is_blank = root.0 == memory.0 && flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0;
    MEMORIES.set(
        memory,
        Some(
            (is_blank && !range.is_empty())
                .then_some(range)
                .into_iter()
                .collect(),
        ),
    );
}

/// Notes a new object whose bytes come from elsewhere.
pub fn register_written(memory: Id<Memory>) {
    MEMORIES.set(memory, Some(RangeSet::new()));
}

/// Properties import another API's memory, or give the object an address for kernels to follow.
fn register_with(memory: Id<Memory>, properties: Properties<u64>) {
    match properties.values() {
        [] | [0] => register(memory),
        _ => register_written(memory),
    }
}

/// What a function returns, if it tells of success.
trait Succeeds: Copy {
    fn has_succeeded(self) -> bool;
}

impl Succeeds for Status {
    fn has_succeeded(self) -> bool {
        self.0 == CL_SUCCESS
    }
}

impl<T> Succeeds for Id<T> {
    fn has_succeeded(self) -> bool {
        !self.is_null()
    }
}

impl Succeeds for HostPointer {
    fn has_succeeded(self) -> bool {
        !self.0.is_null()
    }
}

/// Passes each call on and, if it succeeds, does what follows the arrow.
macro_rules! after_success {
    ($($name:ident($($arg:ident: $type:ty),*) -> $returned:ty: $result:pat => $then:expr;)*) => {
        pub fn hook(table: Table) -> Table {
            Table {
                $($name: {
                    unsafe extern "C" fn entry($($arg: $type),*) -> $returned {
                        // SAFETY: the arguments are the program's own.
                        let result = unsafe { (driver().$name)($($arg),*) };
                        if result.has_succeeded() {
                            let $result = result;
                            $then
                        }
                        result
                    }
                    entry
                },)*
                clReleaseMemObject: release_memory,
                clReleaseSampler: release_sampler,
                ..table
            }
        }
    };
}

type Triple<'call> = In<'call, [usize; 3]>;

after_success! {
    clCreateBuffer(context: Id<Context>, flags: u64, size: usize, host_ptr: HostPointer,
        errcode: Out<i32>)
        -> Id<Memory>: result => register(result);
    clCreateBufferWithProperties(context: Id<Context>, properties: Properties<u64>, flags: u64,
        size: usize,
        host_ptr: HostPointer, errcode: Out<i32>)
        -> Id<Memory>: result => register_with(result, properties);
    clCreateSubBuffer(buffer: Id<Memory>, flags: u64, create_type: u32, region: In<[usize; 2]>,
        errcode: Out<i32>)
        -> Id<Memory>: result => register(result);
    clCreateImage(context: Id<Context>, flags: u64, format: In<cl_image_format>,
        desc: In<cl_image_desc>, host_ptr: HostPointer, errcode: Out<i32>)
        -> Id<Memory>: result => register(result);
    clCreateImageWithProperties(context: Id<Context>, properties: Properties<u64>, flags: u64,
        format: In<cl_image_format>, desc: In<cl_image_desc>, host_ptr: HostPointer,
        errcode: Out<i32>)
        -> Id<Memory>: result => register_with(result, properties);
    clCreateImage2D(context: Id<Context>, flags: u64, format: In<cl_image_format>, width: usize,
        height: usize, row_pitch: usize, host_ptr: HostPointer, errcode: Out<i32>)
        -> Id<Memory>: result => register(result);
    clCreateImage3D(context: Id<Context>, flags: u64, format: In<cl_image_format>, width: usize,
        height: usize, depth: usize, row_pitch: usize, slice_pitch: usize, host_ptr: HostPointer,
        errcode: Out<i32>)
        -> Id<Memory>: result => register(result);
    clCreateSampler(context: Id<Context>, normalized: u32, addressing: u32, filter: u32,
        errcode: Out<i32>)
        -> Id<Sampler>: result => SAMPLERS.set(result, Some(()));
    clCreateSamplerWithProperties(context: Id<Context>, properties: Properties<u64>,
        errcode: Out<i32>)
        -> Id<Sampler>: result => SAMPLERS.set(result, Some(()));
    clEnqueueWriteBuffer(queue: Id<Queue>, buffer: Id<Memory>, blocking: u32, offset: usize,
        size: usize, ptr: HostPointer, num_events: u32, wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>)
        -> Status: _ => mark_part(buffer, offset, size);
    clEnqueueFillBuffer(queue: Id<Queue>, buffer: Id<Memory>, pattern: InArray<u8>,
        pattern_size: usize,
        offset: usize, size: usize, num_events: u32, wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>)
        -> Status: _ => mark_part(buffer, offset, size);
    clEnqueueCopyBuffer(queue: Id<Queue>, src: Id<Memory>, dst: Id<Memory>, src_offset: usize,
        dst_offset: usize, size: usize, num_events: u32, wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>)
        -> Status: _ => mark_copy(src, dst, [src_offset, dst_offset], size);
    clEnqueueWriteBufferRect(queue: Id<Queue>, buffer: Id<Memory>, blocking: u32,
        buffer_origin: Triple, host_origin: Triple, region: Triple, buffer_row_pitch: usize,
        buffer_slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, ptr: HostPointer,
        num_events: u32, wait_list: InArray<Id<Event>>, event: Out<Id<Event>>)
        -> Status: _ => {
            mark_rectangle(buffer, buffer_origin, region, [buffer_row_pitch, buffer_slice_pitch])
        };
    clEnqueueCopyBufferRect(queue: Id<Queue>, src: Id<Memory>, dst: Id<Memory>, src_origin: Triple,
        dst_origin: Triple, region: Triple, src_row_pitch: usize, src_slice_pitch: usize,
        dst_row_pitch: usize, dst_slice_pitch: usize, num_events: u32,
        wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>)
        -> Status: _ => mark_rectangle(dst, dst_origin, region, [dst_row_pitch, dst_slice_pitch]);
    clEnqueueMapBuffer(queue: Id<Queue>, buffer: Id<Memory>, blocking: u32, map_flags: u64,
        offset: usize, size: usize, num_events: u32, wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>, errcode: Out<i32>)
        -> HostPointer: _ => if map_flags != CL_MAP_READ { mark_part(buffer, offset, size) };
    clEnqueueMapImage(queue: Id<Queue>, image: Id<Memory>, blocking: u32, map_flags: u64,
        origin: Triple, region: Triple, row_pitch: Out<usize>, slice_pitch: Out<usize>,
        num_events: u32, wait_list: InArray<Id<Event>>, event: Out<Id<Event>>, errcode: Out<i32>)
        -> HostPointer: _ => if map_flags != CL_MAP_READ { mark_all(image) };
    clEnqueueWriteImage(queue: Id<Queue>, image: Id<Memory>, blocking: u32, origin: Triple,
        region: Triple, row_pitch: usize, slice_pitch: usize, ptr: HostPointer, num_events: u32,
        wait_list: InArray<Id<Event>>, event: Out<Id<Event>>)
        -> Status: _ => mark_all(image);
    clEnqueueFillImage(queue: Id<Queue>, image: Id<Memory>, color: In<[u32; 4]>, origin: Triple,
        region: Triple, num_events: u32, wait_list: InArray<Id<Event>>, event: Out<Id<Event>>)
        -> Status: _ => mark_all(image);
    clEnqueueCopyImage(queue: Id<Queue>, src: Id<Memory>, dst: Id<Memory>, src_origin: Triple,
        dst_origin: Triple, region: Triple, num_events: u32, wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>)
        -> Status: _ => mark_all(dst);
    clEnqueueCopyBufferToImage(queue: Id<Queue>, buffer: Id<Memory>, image: Id<Memory>,
        offset: usize, origin: Triple, region: Triple, num_events: u32,
        wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>)
        -> Status: _ => mark_all(image);
    clEnqueueCopyImageToBuffer(queue: Id<Queue>, image: Id<Memory>, buffer: Id<Memory>,
        origin: Triple, region: Triple, offset: usize, num_events: u32,
        wait_list: InArray<Id<Event>>,
        event: Out<Id<Event>>)
        -> Status: _ => mark_all(buffer);
    clEnqueueNativeKernel(queue: Id<Queue>, function: Opaque, args: Opaque, args_size: usize,
        num_objects: u32, objects: InArray<Id<Memory>>, locations: Opaque, num_events: u32,
        wait_list: InArray<Id<Event>>, event: Out<Id<Event>>)
        -> Status: _ => {
            // SAFETY: the program gives the count of its objects.
            let objects = unsafe { objects.with_count(num_objects as usize) };
            objects.values().iter().copied().for_each(mark_all)
        };
}

unsafe extern "C" fn release_memory(memory: Id<Memory>) -> Status {
    MEMORIES.forget_if_last(memory, CL_MEM_REFERENCE_COUNT);
    // SAFETY: the arguments are the program's own.
    unsafe { (driver().clReleaseMemObject)(memory) }
}

unsafe extern "C" fn release_sampler(sampler: Id<Sampler>) -> Status {
    SAMPLERS.forget_if_last(sampler, CL_SAMPLER_REFERENCE_COUNT);
    // SAFETY: the arguments are the program's own.
    unsafe { (driver().clReleaseSampler)(sampler) }
}
