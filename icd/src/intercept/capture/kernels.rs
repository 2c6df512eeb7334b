//! Follows each kernel's program and arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::programs::{self, ProgramSource};
use super::registry::Registry;
use crate::abi::*;
use crate::core::{Kernel, ProgramObject};
use crate::intercept::driver;

pub static KERNELS: Registry<Kernel, KernelState> = Registry::new();

#[derive(Clone)]
pub struct KernelState {
    pub source: Option<Arc<ProgramSource>>,
    pub arguments: BTreeMap<u32, RawArgument>,
    /// The names given to `clSetKernelExecInfo` that let it reach memory which we do not follow.
    pub other_memory: BTreeSet<u32>,
    /// The lists of shared pointers given to that function, by name.
    pub declared: BTreeMap<u32, Vec<u8>>,
}

impl KernelState {
    pub fn note_run(&self) {
        if let Some(source) = &self.source {
            source.has_run.store(true, Relaxed);
        }
    }
}

/// An argument as the program gave it. Only the parameter's type says what it means.
#[derive(Clone)]
pub enum RawArgument {
    Bytes(Vec<u8>),
    /// A size, with no value.
    Size(usize),
    SharedPointer(usize),
}

impl RawArgument {
    /// Its value as a handle, if it has the size of one.
    pub fn handle<T>(&self) -> Option<Id<T>> {
        let RawArgument::Bytes(bytes) = self else {
            return None;
        };
        Some(Id::new(usize::from_ne_bytes(
            bytes.as_slice().try_into().ok()?,
        )))
    }
}

pub fn hook(table: Table) -> Table {
    Table {
        clCreateKernel: create,
        clCreateKernelsInProgram: create_all,
        clCloneKernel: clone,
        clSetKernelArg: set_argument,
        clSetKernelArgSVMPointer: set_shared_pointer,
        clSetKernelExecInfo: set_exec_info,
        clReleaseKernel: release,
        ..table
    }
}

fn register(kernel: Id<Kernel>, program: Id<ProgramObject>) {
    KERNELS.set(
        kernel,
        Some(KernelState {
            source: programs::source_of(program),
            arguments: BTreeMap::new(),
            other_memory: BTreeSet::new(),
            declared: BTreeMap::new(),
        }),
    );
}

unsafe extern "C" fn create(
    program: Id<ProgramObject>,
    name: Text,
    errcode: Out<i32>,
) -> Id<Kernel> {
    // SAFETY: the arguments are the program's own.
    let kernel = unsafe { (driver().clCreateKernel)(program, name, errcode) };
    register(kernel, program);
    kernel
}

unsafe extern "C" fn create_all(
    program: Id<ProgramObject>,
    room: u32,
    kernels: OutArray<Id<Kernel>>,
    count_ret: Out<u32>,
) -> Status {
    let mut count = 0;
    // SAFETY: the arguments are the program's own.
    let status =
        unsafe { (driver().clCreateKernelsInProgram)(program, room, kernels, Out::to(&mut count)) };
    if status.0 == CL_SUCCESS {
        count_ret.set(count);
        // SAFETY: the driver has written this many.
        let kernels = unsafe { kernels.with_count(room as usize).written(count as usize) };
        for &kernel in kernels.values() {
            register(kernel, program);
        }
    }
    status
}

unsafe extern "C" fn clone(original: Id<Kernel>, errcode: Out<i32>) -> Id<Kernel> {
    // SAFETY: the arguments are the program's own.
    let kernel = unsafe { (driver().clCloneKernel)(original, errcode) };
    KERNELS.set(kernel, KERNELS.get(original));
    kernel
}

unsafe extern "C" fn set_argument(
    kernel: Id<Kernel>,
    index: u32,
    size: usize,
    value: InArray<u8>,
) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { (driver().clSetKernelArg)(kernel, index, size, value) };
    if status.0 == CL_SUCCESS {
        let given = if value.is_null() {
            RawArgument::Size(size)
        } else {
            // SAFETY: the program gives the size of its value.
            RawArgument::Bytes(unsafe { value.with_count(size) }.values().into())
        };
        KERNELS.update(kernel, |state| state.arguments.insert(index, given));
    }
    status
}

unsafe extern "C" fn set_shared_pointer(
    kernel: Id<Kernel>,
    index: u32,
    pointer: HostPointer,
) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { (driver().clSetKernelArgSVMPointer)(kernel, index, pointer) };
    if status.0 == CL_SUCCESS {
        note_shared_pointer(kernel, index, pointer.0.addr());
    }
    status
}

pub fn note_shared_pointer(kernel: Id<Kernel>, index: u32, address: usize) {
    KERNELS.update(kernel, |state| {
        state
            .arguments
            .insert(index, RawArgument::SharedPointer(address))
    });
}

unsafe extern "C" fn set_exec_info(
    kernel: Id<Kernel>,
    name: u32,
    size: usize,
    value: InArray<u8>,
) -> Status {
    // SAFETY: the arguments are the program's own.
    let status = unsafe { (driver().clSetKernelExecInfo)(kernel, name, size, value) };
    if status.0 == CL_SUCCESS {
        // SAFETY: the program gives the size of its value.
        note_exec_info(kernel, name, unsafe { value.with_count(size) }.values());
    }
    status
}

/// The value of each name that matters is a list of pointers, or a `cl_bool`.
pub fn note_exec_info(kernel: Id<Kernel>, name: u32, value: &[u8]) {
    const DEVICE_PTRS_EXT: u32 = 0x5002;
    if matches!(
        name,
        CL_KERNEL_EXEC_INFO_SVM_PTRS | CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL
    ) {
        KERNELS.update(kernel, |state| state.declared.insert(name, value.into()));
    }
    let is_about_memory = matches!(
        name,
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
            | CL_KERNEL_EXEC_INFO_SVM_PTRS_ARM
            | CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM_ARM
            | DEVICE_PTRS_EXT
    );
    KERNELS.update(kernel, |state| {
        match is_about_memory && value.iter().any(|&byte| byte != 0) {
            true => state.other_memory.insert(name),
            false => state.other_memory.remove(&name),
        }
    });
}

unsafe extern "C" fn release(kernel: Id<Kernel>) -> Status {
    KERNELS.forget_if_last(kernel, CL_KERNEL_REFERENCE_COUNT);
    // SAFETY: the arguments are the program's own.
    unsafe { (driver().clReleaseKernel)(kernel) }
}
