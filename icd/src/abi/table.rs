//! The dispatch table, `cl_icd_dispatch`: one implementation of every function.

#![allow(non_snake_case)]

use std::ptr;

use super::functions::with_functions;
use super::*;
use crate::core::*;

/// What an entry point can return.
pub trait Returned: Copy {
    /// What a call that succeeds has to give.
    type Success;

    fn success(value: Self::Success) -> Self;

    /// `object` is 0 but for the few calls that return one in spite of an error.
    fn failure(code: i32, object: usize) -> Self;
}

impl Returned for Status {
    type Success = ();

    fn success((): ()) -> Self {
        Status(CL_SUCCESS)
    }

    fn failure(code: i32, _: usize) -> Self {
        Status(code)
    }
}

macro_rules! returned_as_is {
    ($([$($generic:tt)*] $type:ty = $from_address:expr;)*) => {$(
        impl<$($generic)*> Returned for $type {
            type Success = Self;

            fn success(value: Self) -> Self {
                value
            }

            fn failure(_: i32, object: usize) -> Self {
                $from_address(object)
            }
        }
    )*};
}

returned_as_is! {
    [T] Id<T> = Id::new;
    [] HostPointer = |_| HostPointer(ptr::null_mut());
    [] Opaque = Opaque;
    [] () = |_| ();
}

macro_rules! define_table {
    ($(
        $([$reserved:ident: $slots:literal])?
        fn $name:ident(
            $($arg:ident: $type:ty $([$count:ident])? $(= $show:expr)?),* $(; $errcode:ident)?
        ) -> $returned:ty $body:block
    )*) => {
        /// The caller of an entry must give each array and host pointer its true size, and must
        /// give a real driver only its own live handles.
        #[repr(C)]
        #[derive(Clone)]
        pub struct Table {$(
            $(pub $reserved: [usize; $slots],)?
            pub $name: unsafe extern "C" fn($($type,)* $($errcode: Out<i32>)?) -> $returned,
        )*}

        impl Table {
            /// Every entry fails with `CL_INVALID_OPERATION`, as one does that a driver lacks.
            const ABSENT: Table = Table {$(
                $($reserved: [0; $slots],)?
                $name: {
                    extern "C" fn absent($(_: $type,)* $($errcode: Out<i32>)?) -> $returned {
                        $($errcode.set(CL_INVALID_OPERATION);)?
                        Returned::failure(CL_INVALID_OPERATION, 0)
                    }
                    absent
                },
            )*};

            /// Each function's name and slot.
            pub const SLOTS: &[(&str, usize)] =
                &[$((stringify!($name), std::mem::offset_of!(Table, $name) / size_of::<usize>()),)*];
        }
    };
}

with_functions!(define_table);

impl Table {
    pub const LENGTH: usize = size_of::<Table>() / size_of::<usize>();

    /// Gathers a driver's functions. `find` gives 0 for one that it lacks.
    ///
    /// # Safety
    /// Any other address must be that of the function with that name and slot.
    pub unsafe fn gather(find: impl Fn(&str, usize) -> usize) -> Table {
        let mut addresses = Table::ABSENT.addresses();
        for &(name, slot) in Table::SLOTS {
            match find(name, slot) {
                0 => {}
                address => addresses[slot] = address,
            }
        }
        // SAFETY: each slot of a function holds one with its signature.
        unsafe { std::mem::transmute(addresses) }
    }

    /// The address of a function, by name.
    pub fn find(&self, name: &str) -> Option<usize> {
        let &(_, slot) = Table::SLOTS.iter().find(|(known, _)| *known == name)?;
        Some(self.addresses()[slot])
    }

    fn addresses(&self) -> [usize; Table::LENGTH] {
        // SAFETY: the table consists of addresses and zeros.
        unsafe { std::mem::transmute(self.clone()) }
    }
}
