//! Asks the driver about its objects.

use bytemuck::Pod;

use super::driver;
use crate::abi::*;
use crate::core::*;

/// An object, or an object with a device, that a `clGet…Info` function knows.
pub trait Subject: Copy {
    fn ask(self, name: u32, value: Room<u8>, size_ret: Out<usize>) -> Status;
}

/// A memory object, asked as an image.
#[derive(Clone, Copy)]
pub struct Image(pub Id<Memory>);

/// An event, asked for its times.
#[derive(Clone, Copy)]
pub struct Times(pub Id<Event>);

macro_rules! subjects {
    ($($type:ty: $pattern:pat => $function:ident($($argument:expr),*);)*) => {$(
        impl Subject for $type {
            fn ask(self, name: u32, value: Room<u8>, size_ret: Out<usize>) -> Status {
                let $pattern = self;
                let (size, value) = (value.capacity(), value.start());
                // SAFETY: the size is that of the room.
                unsafe { (driver().$function)($($argument,)* name, size, value, size_ret) }
            }
        }
    )*};
}

subjects! {
    Id<Context>: id => clGetContextInfo(id);
    Id<Device>: id => clGetDeviceInfo(id);
    Id<Queue>: id => clGetCommandQueueInfo(id);
    Id<Memory>: id => clGetMemObjectInfo(id);
    Id<Sampler>: id => clGetSamplerInfo(id);
    Id<ProgramObject>: id => clGetProgramInfo(id);
    Id<Kernel>: id => clGetKernelInfo(id);
    Id<Event>: id => clGetEventInfo(id);
    Image: Image(id) => clGetImageInfo(id);
    Times: Times(id) => clGetEventProfilingInfo(id);
    (Id<ProgramObject>, Id<Device>): (id, device) => clGetProgramBuildInfo(id, device);
}

pub fn value<S: Subject, T: Pod>(subject: S, name: u32) -> Option<T> {
    let mut value = T::zeroed();
    let status = subject.ask(
        name,
        Room::of(bytemuck::bytes_of_mut(&mut value)),
        Out::NULL,
    );
    (status.0 == CL_SUCCESS).then_some(value)
}

/// Empty if the driver gives no answer.
pub fn list<S: Subject, T: Pod>(subject: S, name: u32) -> Vec<T> {
    let mut size = 0;
    subject.ask(name, Room::NULL, Out::to(&mut size));
    let mut values = vec![T::zeroed(); size / size_of::<T>()];
    let room = Room::of(bytemuck::cast_slice_mut(&mut values));
    if room.capacity() == 0 || subject.ask(name, room, Out::NULL).0 != CL_SUCCESS {
        values.clear();
    }
    values
}

pub fn text(subject: impl Subject, name: u32) -> String {
    String::from_utf8_lossy(&list(subject, name))
        .trim_end_matches('\0')
        .to_owned()
}
