//! The pointers that a host program passes, each in a type with the layout of the C pointer.
//!
//! A pointer that says by itself how far it reaches is safe to use: [`In`] and [`Out`] point to one
//! value, and [`Text`] and [`Properties`] end with a zero. Such a value comes from the caller of an
//! entry point, of whom the specification demands that it be valid, or from a Rust reference.
//!
//! The length of an [`InArray`] or an [`OutArray`] is another argument. Pairing the two is `unsafe`,
//! and gives a [`List`] or a [`Room`], which are safe again.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::{ptr, slice};

/// A pointer that is passed on and never followed.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Opaque(pub usize);

/// The host's memory, whose extent the other arguments of the call give. Every function that
/// follows one is `unsafe`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HostPointer(pub *mut u8);

// SAFETY: it is only an address.
unsafe impl Send for HostPointer {}
// SAFETY: it is only an address.
unsafe impl Sync for HostPointer {}

/// One value that the caller gives, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct In<'call, T>(*const T, PhantomData<&'call T>);

impl<'call, T: Copy> In<'call, T> {
    pub fn to(value: &'call T) -> Self {
        Self(value, PhantomData)
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn get(self) -> Option<T> {
        // SAFETY: unless it is null, it points to a value.
        (!self.0.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }
}

/// Room for one result, or null where the caller wants none.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<'call, T>(*mut T, PhantomData<&'call mut T>);

impl<'call, T: Copy> Out<'call, T> {
    pub const NULL: Self = Self(ptr::null_mut(), PhantomData);

    pub fn to(room: &'call mut T) -> Self {
        Self(room, PhantomData)
    }

    /// # Safety
    /// The address must be null, or that of room for a `T` during the call.
    pub unsafe fn at(address: usize) -> Self {
        Self(address as *mut T, PhantomData)
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) {
        if !self.is_null() {
            // SAFETY: it points to room for a value.
            unsafe { self.0.write_unaligned(value) }
        }
    }

    /// # Safety
    /// Unless it is null, a result must have been written.
    pub unsafe fn written(self) -> Option<T> {
        // SAFETY: the room holds a value.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }
}

/// The start of the values that the caller gives, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct InArray<'call, T>(*const T, PhantomData<&'call [T]>);

impl<'call, T: Copy> InArray<'call, T> {
    pub fn at(address: usize) -> Self {
        Self(address as *const T, PhantomData)
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// # Safety
    /// Unless it is null, it must point to `count` aligned values that do not change.
    pub unsafe fn with_count(self, count: usize) -> List<'call, T> {
        List { start: self, count }
    }
}

/// An array with its count. It differs from a slice in that it may be null with any count, and that
/// a call can refuse the count before anything is read.
#[derive(Clone, Copy)]
pub struct List<'call, T> {
    start: InArray<'call, T>,
    count: usize,
}

impl<'call, T: Copy> List<'call, T> {
    pub const NULL: Self = Self {
        start: InArray(ptr::null(), PhantomData),
        count: 0,
    };

    /// An empty one is null, as OpenCL demands.
    pub fn of(values: &'call [T]) -> Self {
        match values {
            [] => Self::NULL,
            _ => Self {
                start: InArray(values.as_ptr(), PhantomData),
                count: values.len(),
            },
        }
    }

    pub fn start(self) -> InArray<'call, T> {
        self.start
    }

    pub fn count(self) -> usize {
        self.count
    }

    pub fn is_null(self) -> bool {
        self.start.is_null()
    }

    /// The values, or none if it is null.
    pub fn values(self) -> &'call [T] {
        self.at_most(self.count)
    }

    /// The first values, up to `limit`.
    pub fn at_most(self, limit: usize) -> &'call [T] {
        match self.count.min(limit) {
            // SAFETY: whoever made the list has vouched for its count.
            count @ 1.. if !self.is_null() => unsafe { slice::from_raw_parts(self.start.0, count) },
            _ => &[],
        }
    }
}

/// The start of the room for several results, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct OutArray<'call, T>(*mut T, PhantomData<&'call mut [T]>);

impl<'call, T: Copy> OutArray<'call, T> {
    pub fn address(self) -> usize {
        self.0 as usize
    }

    /// # Safety
    /// Unless it is null, it must point to aligned room for `count` values.
    pub unsafe fn with_count(self, count: usize) -> Room<'call, T> {
        Room {
            start: self,
            capacity: count,
        }
    }
}

/// The room for several results, with its capacity. It may be null with any capacity.
#[derive(Clone, Copy)]
pub struct Room<'call, T> {
    start: OutArray<'call, T>,
    capacity: usize,
}

impl<'call, T: Copy> Room<'call, T> {
    pub const NULL: Self = Self {
        start: OutArray(ptr::null_mut(), PhantomData),
        capacity: 0,
    };

    pub fn of(values: &'call mut [T]) -> Self {
        Self {
            capacity: values.len(),
            start: OutArray(values.as_mut_ptr(), PhantomData),
        }
    }

    pub fn start(self) -> OutArray<'call, T> {
        self.start
    }

    pub fn capacity(self) -> usize {
        self.capacity
    }

    pub fn is_null(self) -> bool {
        self.start.0.is_null()
    }

    /// Writes as many of the values as fit.
    pub fn fill(self, values: &[T]) {
        if !self.is_null() {
            let count = values.len().min(self.capacity);
            // SAFETY: whoever made the room has vouched for its capacity.
            unsafe { ptr::copy(values.as_ptr(), self.start.0, count) }
        }
    }

    /// The first results, up to `count`.
    ///
    /// # Safety
    /// Those must have been written, and must not change while the list is in use.
    pub unsafe fn written(self, count: usize) -> List<'call, T> {
        List {
            start: InArray(self.start.0, PhantomData),
            count: count.min(self.capacity),
        }
    }
}

impl<'call> Room<'call, u8> {
    /// The places for binaries that the caller of `CL_PROGRAM_BINARIES` has put into the room.
    ///
    /// # Safety
    /// The room must be that of such a query.
    pub unsafe fn binaries(self) -> impl Iterator<Item = OutArray<'call, u8>> {
        // SAFETY: the caller of that query fills the room with pointers.
        let pointers = unsafe { self.written(self.capacity) }.values();
        let addresses = pointers.as_chunks().0.iter().copied();
        addresses.map(|bytes| OutArray(usize::from_ne_bytes(bytes) as *mut u8, PhantomData))
    }
}

/// Pairs of a name and a value that end with a zero, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Properties<'call, T>(*const T, PhantomData<&'call [T]>);

impl<'call, T: Copy + Default + PartialEq> Properties<'call, T> {
    pub const NULL: Self = Self(ptr::null(), PhantomData);

    /// Panics unless the name of one of the pairs is zero.
    /// # Safety
    /// The address must be null, or that of a list of pairs that ends with a zero.
    pub unsafe fn at(address: usize) -> Self {
        Self(address as *const T, PhantomData)
    }

    pub fn of(pairs: &'call [[T; 2]]) -> Self {
        assert!(pairs.iter().any(|[name, _]| *name == T::default()));
        Self(pairs.as_flattened().as_ptr(), PhantomData)
    }

    /// The names and values with the final zero, or none if it is null.
    pub fn values(self) -> &'call [T] {
        if self.0.is_null() {
            return &[];
        }
        let mut end = 0;
        // SAFETY: pairs follow each other until a name is zero.
        unsafe {
            while *self.0.add(end) != T::default() {
                end += 2;
            }
            slice::from_raw_parts(self.0, end + 1)
        }
    }
}

/// A C string, or null.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'call>(*const c_char, PhantomData<&'call CStr>);

impl<'call> Text<'call> {
    pub fn of(string: &'call CStr) -> Self {
        Self(string.as_ptr(), PhantomData)
    }

    /// The bytes before the NUL.
    pub fn bytes(self) -> Option<&'call [u8]> {
        // SAFETY: unless it is null, a NUL ends it.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn string(self) -> Option<String> {
        Some(clstep_ir::encoding::from_bytes(self.bytes()?))
    }
}

/// Joins the pieces of a program's source. Gives `None` if one is null.
///
/// # Safety
/// Each piece must have its length or, where that is absent or 0, end with a NUL.
pub unsafe fn join_source(pieces: &[InArray<u8>], lengths: &[usize]) -> Option<Vec<u8>> {
    let mut joined = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        let bytes = match lengths.get(index) {
            // SAFETY: the piece has this length.
            Some(&length @ 1..) if !piece.is_null() => unsafe { piece.with_count(length) }.values(),
            _ => Text(piece.0.cast(), PhantomData).bytes()?,
        };
        // Programs often count the final NUL in a length.
        joined.extend(bytes.iter().take_while(|&&byte| byte != 0));
    }
    Some(joined)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_and_a_room_keep_to_their_counts() {
        assert_eq!(List::of(&[1, 2]).at_most(3), [1, 2]);
        let mut results = [0; 3];
        Room::of(&mut results[..2]).fill(&[1, 2, 3]);
        assert_eq!(results, [1, 2, 0]);
    }

    #[test]
    fn a_value_of_zero_does_not_end_properties() {
        let pairs = [[7_u64, 0], [8, 1], [0, 0]];
        assert_eq!(Properties::of(&pairs).values(), [7, 0, 8, 1, 0]);
    }
}
