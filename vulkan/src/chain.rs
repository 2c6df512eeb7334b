//! The arrays, strings and `pNext` chains that a program passes.

use std::ffi::{CStr, c_char, c_void};
use std::{iter, ptr};

use ash::vk::{self, TaggedStructure};

pub unsafe fn array<'a, T>(start: *const T, count: u32) -> &'a [T] {
    match start.is_null() || count == 0 {
        true => &[],
        false => std::slice::from_raw_parts(start, count as usize),
    }
}

pub unsafe fn text(start: *const c_char) -> Option<String> {
    (!start.is_null()).then(|| CStr::from_ptr(start).to_string_lossy().into_owned())
}

/// The structures of a chain.
pub unsafe fn links(
    first: *const c_void,
) -> impl Iterator<Item = *mut vk::BaseOutStructure<'static>> {
    let present = |link: *mut vk::BaseOutStructure<'static>| (!link.is_null()).then_some(link);
    iter::successors(present(first.cast_mut().cast()), move |&link| {
        present((*link).p_next)
    })
}

pub unsafe fn find<'a, T: TaggedStructure>(first: *const c_void) -> Option<&'a T> {
    let link = links(first).find(|&link| (*link).s_type == T::STRUCTURE_TYPE)?;
    Some(&*link.cast())
}

/// Makes a call with a changed field in one of the program's chained structures, and then changes
/// it back. A copy would need the size of each structure before it, of any extension to come.
///
/// Gives `None`, and makes no call, if the structure is a constant.
pub unsafe fn with_patch<T: Copy, R>(
    field: *const T,
    value: T,
    call: impl FnOnce() -> R,
) -> Option<R> {
    if !clstep_os::is_writable(field as usize) {
        return None;
    }
    let before = ptr::replace(field.cast_mut(), value);
    let result = call();
    field.cast_mut().write(before);
    Some(result)
}

/// The field at `offset` in a chain's structure, as a pointer that may be written through.
pub unsafe fn field<T: TaggedStructure, F>(
    first: *const c_void,
    offset: usize,
) -> Option<*const F> {
    let link = links(first).find(|&link| (*link).s_type == T::STRUCTURE_TYPE)?;
    Some(link.byte_add(offset).cast_const().cast())
}

/// Answers a call that asks for a count, or for as much of a list as fits.
pub unsafe fn give_list<T: Copy>(list: &[T], count: *mut u32, room: *mut T) -> vk::Result {
    if room.is_null() {
        *count = list.len() as u32;
        return vk::Result::SUCCESS;
    }
    *count = (*count).min(list.len() as u32);
    ptr::copy_nonoverlapping(list.as_ptr(), room, *count as usize);
    match (*count as usize) < list.len() {
        true => vk::Result::INCOMPLETE,
        false => vk::Result::SUCCESS,
    }
}
