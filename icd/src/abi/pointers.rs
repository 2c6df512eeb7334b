//! The pointers that a host program passes, each in a type with the layout of the C pointer.
//!
//! A value of these types comes from the caller of an entry point, who vouches for it as the
//! specification demands: it is null, or valid for the count that the call gives with it. That is
//! what makes the accessors safe, and why they must be given no other count.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::{ptr, slice};

/// The kinds of OpenCL object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Memory,
    Program,
    Kernel,
    Event,
    Sampler,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Kind::Platform => "platform",
            Kind::Device => "device",
            Kind::Context => "context",
            Kind::Queue => "queue",
            Kind::Memory => "memory object",
            Kind::Program => "program",
            Kind::Kernel => "kernel",
            Kind::Event => "event",
            Kind::Sampler => "sampler",
        }
    }
}

/// What a handle can stand for.
pub trait Object: Send + Sync + 'static {
    const KIND: Kind;
}

/// A handle such as `cl_mem`. It is only ever compared and looked up, so any value is harmless.
#[repr(transparent)]
pub struct Id<T>(pub usize, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub const NULL: Self = Self::new(0);

    pub const fn new(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> Default for Id<T> {
    fn default() -> Self {
        Self::NULL
    }
}

/// A `cl_int` that a function returns.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status(pub i32);

/// A pointer that is passed on and never followed.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Opaque(pub usize);

/// The host's memory, whose extent the other arguments of the call give.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HostPointer(pub *mut u8);

// SAFETY: the specification keeps the memory valid until the command ends, on whichever thread.
unsafe impl Send for HostPointer {}
// SAFETY: a shared one only gives out the address.
unsafe impl Sync for HostPointer {}

pub type Callback<T> = Option<extern "C" fn(Id<T>, Opaque)>;
pub type EventCallback = Option<extern "C" fn(Id<crate::core::Event>, i32, Opaque)>;

/// Values that the caller gives.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub const NULL: Self = Self(ptr::null());

    /// For a call to a driver, which must end before the values do.
    pub fn to(values: &[T]) -> Self {
        if values.is_empty() {
            Self::NULL
        } else {
            Self(values.as_ptr())
        }
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Option<T> {
        // SAFETY: the caller vouches for the pointer.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    /// The values, or none if the pointer is null. They last as long as the call.
    pub fn list<'call>(self, count: impl TryInto<usize>) -> &'call [T] {
        match count.try_into() {
            // SAFETY: the caller vouches for this many values.
            Ok(count) if !self.is_null() => unsafe { slice::from_raw_parts(self.0, count) },
            _ => &[],
        }
    }

    /// The same memory as another type, whose size the caller has given.
    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }
}

impl<T: Copy + Default + PartialEq> In<T> {
    /// A list of properties: pairs of name and value, and the zero that ends them.
    pub fn properties<'call>(self) -> &'call [T] {
        let mut length = 1;
        while self
            .list(length)
            .last()
            .is_some_and(|name| *name != T::default())
        {
            length += 2;
        }
        self.list(length)
    }
}

/// Room for results, or null where the caller wants none.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub const NULL: Self = Self(ptr::null_mut());

    /// For a call to a driver, which must end before the room does.
    pub fn to(room: &mut T) -> Self {
        Self(room)
    }

    /// The same, for several results.
    pub fn to_list(room: &mut [T]) -> Self {
        Self(room.as_mut_ptr())
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) {
        self.set_list(&[value]);
    }

    /// The caller must have given room for as many.
    pub fn set_list(self, values: &[T]) {
        if !self.is_null() {
            // SAFETY: the caller vouches for the room; bytes need no alignment.
            unsafe {
                ptr::copy(
                    values.as_ptr().cast::<u8>(),
                    self.0.cast(),
                    size_of_val(values),
                )
            }
        }
    }

    /// The same room as bytes.
    pub fn bytes(self) -> Out<u8> {
        Out(self.0.cast())
    }

    /// What has been written there.
    pub fn written(self) -> In<T> {
        In(self.0)
    }
}

/// A C string.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(*const c_char);

impl Text {
    /// For a call of ours, which the string must outlast.
    pub fn to(string: &CStr) -> Text {
        Text(string.as_ptr())
    }

    /// The bytes before the NUL. They last as long as the call.
    pub fn bytes<'call>(self) -> Option<&'call [u8]> {
        // SAFETY: the caller vouches that a NUL ends it.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn string(self) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    /// Joins the pieces of a program's source. A piece whose length is absent or 0 ends at a NUL.
    pub fn join(pieces: &[Text], lengths: In<usize>) -> Option<Vec<u8>> {
        let lengths = lengths.list(pieces.len());
        let mut joined = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            let bytes = match lengths.get(index) {
                Some(&length) if length > 0 && !piece.0.is_null() => {
                    In(piece.0.cast()).list(length)
                }
                _ => piece.bytes()?,
            };
            // Programs often count the final NUL in a length.
            joined.extend(bytes.iter().take_while(|&&byte| byte != 0));
        }
        Some(joined)
    }
}
