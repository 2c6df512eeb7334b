//! The functions of OpenCL that a comparison calls.
//!
//! They are a table rather than opencl3's wrappers because inside a host program they must come
//! from the next layer, and not from whichever library `dlopen` would find.

use std::ffi::{c_char, c_void};

use anyhow::{Result, anyhow, ensure};
use opencl3::error_codes::ClError;
use opencl3::memory::{cl_image_desc, cl_image_format};

/// Any of OpenCL's objects.
pub type Handle = *mut c_void;
/// A list, a callback or an event that is always passed as null.
pub(super) type Absent = *const c_void;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        pub struct Api {
            $($name: Option<unsafe extern "C" fn($($parameter),*) -> $result>,)*
        }

        #[allow(non_snake_case)]
        impl Api {
            /// # Safety
            /// `lookup` must give null or the OpenCL function of that name, valid from then on.
            pub unsafe fn from_lookup(lookup: impl Fn(&str) -> *const c_void) -> Api {
                // SAFETY: by the caller's promise, and null is `None`.
                unsafe { Api { $($name: std::mem::transmute_copy(&lookup(stringify!($name))),)* } }
            }

            $(pub(super) fn $name(&self) -> Result<unsafe extern "C" fn($($parameter),*) -> $result> {
                self.$name.ok_or_else(|| anyhow!("the driver has no {}", stringify!($name)))
            })*
        }
    };
}

api! {
    clGetPlatformInfo(Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clGetDeviceInfo(Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clCreateContext(Absent, u32, *const Handle, Absent, Absent, *mut i32) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    clCreateBuffer(Handle, u64, usize, *const c_void, *mut i32) -> Handle;
    clCreateSubBuffer(Handle, u64, u32, *const [usize; 2], *mut i32) -> Handle;
    clCreateImage(Handle, u64, *const cl_image_format, *const cl_image_desc, *const c_void, *mut i32) -> Handle;
    clCreateSampler(Handle, u32, u32, u32, *mut i32) -> Handle;
    clCreateProgramWithSource(Handle, u32, *const *const u8, *const usize, *mut i32) -> Handle;
    clCreateProgramWithIL(Handle, *const u32, usize, *mut i32) -> Handle;
    clSetProgramSpecializationConstant(Handle, u32, usize, *const u8) -> i32;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Absent, Absent) -> i32;
    clCompileProgram(Handle, u32, *const Handle, *const c_char, u32, Absent, Absent, Absent, Absent) -> i32;
    clLinkProgram(Handle, u32, *const Handle, *const c_char, u32, *const Handle, Absent, Absent, *mut i32) -> Handle;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut c_void, *mut usize) -> i32;
    clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    clGetKernelSubGroupInfo(Handle, Handle, u32, usize, *const usize, usize, *mut usize, Absent) -> i32;
    clGetKernelSubGroupInfoKHR(Handle, Handle, u32, usize, *const usize, usize, *mut usize, Absent) -> i32;
    clSetKernelArg(Handle, u32, usize, *const c_void) -> i32;
    clEnqueueNDRangeKernel(Handle, Handle, u32, *const usize, *const usize, *const usize, u32, Absent, Absent) -> i32;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, Absent, Absent) -> i32;
    clEnqueueReadImage(Handle, Handle, u32, *const usize, *const usize, usize, usize, *mut u8, u32, Absent, Absent) -> i32;
    clSVMAlloc(Handle, u64, usize, u32) -> *mut u8;
    clSVMFree(Handle, *mut u8) -> ();
    clEnqueueSVMMemcpy(Handle, u32, *mut u8, *const u8, usize, u32, Absent, Absent) -> i32;
    clSetKernelArgSVMPointer(Handle, u32, *const u8) -> i32;
    clSetKernelExecInfo(Handle, u32, usize, *const c_void) -> i32;
    clFinish(Handle) -> i32;
    clReleaseContext(Handle) -> i32;
    clReleaseCommandQueue(Handle) -> i32;
    clReleaseMemObject(Handle) -> i32;
    clReleaseSampler(Handle) -> i32;
    clReleaseProgram(Handle) -> i32;
    clReleaseKernel(Handle) -> i32;
}

type Release = unsafe extern "C" fn(Handle) -> i32;

/// An object that is released when it is dropped.
pub(super) struct Owned {
    pub handle: Handle,
    release: Release,
}

// SAFETY: OpenCL's objects may be used from any thread. The one exception, setting a kernel's
// arguments, is done on kernels that never leave their function.
unsafe impl Send for Owned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owned {}

impl Owned {
    /// Takes the object that `create` makes, which reports its status through the pointer.
    pub fn new(
        what: &str,
        release: Release,
        create: impl FnOnce(*mut i32) -> Handle,
    ) -> Result<Owned> {
        let mut status = 0;
        let handle = create(&raw mut status);
        check(what, status)?;
        Ok(Owned { handle, release })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this holds the one reference that the object was made with.
        unsafe { (self.release)(self.handle) };
    }
}

/// `what` completes "the device could not".
pub(super) fn check(what: &str, status: i32) -> Result<()> {
    ensure!(
        status == 0,
        "the device could not {what}: {}",
        ClError(status)
    );
    Ok(())
}

/// The bytes of a `clGet*Info` answer; empty where the query fails.
pub(super) fn info(query: impl Fn(usize, *mut c_void, *mut usize) -> i32) -> Vec<u8> {
    let mut size = 0;
    if query(0, std::ptr::null_mut(), &raw mut size) != 0 {
        return Vec::new();
    }
    let mut bytes = vec![0; size];
    if !bytes.is_empty() && query(bytes.len(), bytes.as_mut_ptr().cast(), std::ptr::null_mut()) != 0
    {
        bytes.clear();
    }
    bytes
}

pub(super) fn text(answer: &[u8]) -> String {
    String::from_utf8_lossy(answer)
        .trim_end_matches('\0')
        .trim()
        .into()
}
