//! Follows what functions that were got by address do to kernels and memory objects.

use std::sync::atomic::Ordering::Relaxed;

use super::{command_buffers, kernels, memories, programs, shared};
use crate::abi::*;
use crate::intercept::extensions::{Extension, Words, status_in};

/// # Safety
/// The words must be the program's arguments for the function.
pub unsafe fn call_extension(extension: &'static Extension, words: &Words) -> usize {
    let name = extension.name.as_str();
    if name.starts_with("clCommand")
        || name.contains("CommandBuffer")
        || name.contains("MutableCommands")
    {
        // SAFETY: by the caller's promise.
        return unsafe { command_buffers::call(extension, words) };
    }
    // SAFETY: by the caller's promise.
    if let Some(result) = unsafe { shared::call_extension(extension, words) } {
        return result;
    }
    // SAFETY: by the caller's promise.
    let result = unsafe { extension.call(words) };
    let has_succeeded = status_in(result).0 == CL_SUCCESS;
    let [kernel, which, size, value, ..] = *words;
    if name.starts_with("clSetKernelArg") && has_succeeded {
        kernels::note_shared_pointer(Id::new(kernel), which as u32, size);
    } else if name.starts_with("clSetKernelExecInfo") && has_succeeded {
        // SAFETY: these functions take the arguments of `clSetKernelExecInfo`.
        let value = unsafe { InArray::at(value).with_count(size) };
        kernels::note_exec_info(Id::new(kernel), which as u32, value.values());
    } else if name == "clCreateProgramWithILKHR" && result != 0 {
        // SAFETY: the driver has read a module of this size there.
        let module = unsafe { InArray::at(which).with_count(size) };
        programs::note_module(Id::new(result), module.values());
    } else if name == "clSetProgramSpecializationConstant" && has_succeeded {
        // SAFETY: the program gives the size of its value.
        let value = unsafe { InArray::at(value).with_count(size) };
        programs::note_constant(Id::new(words[0]), which as u32, value.values());
    } else if name == "clEnqueueWriteGlobalVariableINTEL" {
        if let Some(source) = programs::source_of(Id::new(which)) {
            source.has_run.store(true, Relaxed);
        }
    } else if name.starts_with("clCreateBuffer") || name.starts_with("clImportMemory") {
        memories::register_written(Id::new(result));
    } else {
        // It may write to any memory object that it is given.
        words
            .iter()
            .for_each(|&word| memories::mark_all(Id::new(word)));
    }
    result
}
