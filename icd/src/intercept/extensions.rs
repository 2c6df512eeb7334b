//! Stands in for the functions that a program gets by address.
//!
//! Vendors keep adding such functions, and some have changed their parameters, so we rely on no
//! signature. OpenCL passes only integers and pointers. Every supported calling convention puts
//! those in a fixed sequence of words, which the caller clears away, so a function that takes and
//! passes on more words than any call has is a faithful stand-in.

use std::sync::OnceLock;

use clstep_host::{InterceptMode, process};

use super::{capture, driver, trace};
use crate::abi::*;
use crate::core::Platform;

/// A call's arguments, followed by words that mean nothing.
pub type Words = [usize; 18];

/// A function of the driver.
pub struct Extension {
    pub name: String,
    address: usize,
}

const SIDE: usize = 16;

/// The function behind each of [`ENTRIES`].
static SLOTS: [OnceLock<Extension>; SIDE * SIDE] = [const { OnceLock::new() }; SIDE * SIDE];

macro_rules! define_entries {
    ($($word:ident)*; $($index:literal)*) => {
        type Entry = unsafe extern "C" fn($($word: usize),*) -> usize;

        unsafe extern "C" fn entry<const ROW: usize, const COLUMN: usize>($($word: usize),*) -> usize {
            // SAFETY: the arguments are the program's own.
            unsafe { dispatch(ROW * SIDE + COLUMN, [$($word),*]) }
        }

        const fn row<const ROW: usize>() -> [Entry; SIDE] {
            [$(entry::<ROW, $index>),*]
        }

        static ENTRIES: [[Entry; SIDE]; SIDE] = [$(row::<$index>()),*];

        impl Extension {
            /// # Safety
            /// `given` must be valid arguments of the function.
            pub unsafe fn call(&self, given: &[usize]) -> usize {
                let [$($word),*]: Words = std::array::from_fn(|at| *given.get(at).unwrap_or(&0));
                // SAFETY: by the caller's promise, and the calling convention.
                unsafe { std::mem::transmute::<usize, Entry>(self.address)($($word),*) }
            }
        }
    };
}

define_entries!(a b c d e f g h i j k l m n o p q r; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

impl Extension {
    /// One that we call for ourselves.
    pub fn find(platform: Id<Platform>, name: &std::ffi::CStr) -> Option<Extension> {
        let find = driver().clGetExtensionFunctionAddressForPlatform;
        // SAFETY: the platform is one that the driver has named.
        let Opaque(address) = unsafe { find(platform, Text::of(name)) };
        let name = name.to_string_lossy().into_owned();
        (address != 0).then_some(Extension { name, address })
    }
}

/// The status in the word that a function has returned.
pub fn status_in(result: usize) -> Status {
    Status(result as i32)
}

/// # Safety
/// The words must be the program's arguments for the function in this slot.
#[inline(never)]
unsafe fn dispatch(slot: usize, words: Words) -> usize {
    let extension = SLOTS[slot].get().expect("its entry was handed out");
    // SAFETY: by the caller's promise.
    unsafe {
        match InterceptMode::current() {
            Some(InterceptMode::Trace) | None => trace::call_extension(extension, &words),
            _ => capture::call_extension(extension, &words),
        }
    }
}

pub fn hook(table: Table) -> Table {
    unsafe extern "C" fn find(name: Text) -> Opaque {
        // SAFETY: the arguments are the program's own.
        stand_in(name, unsafe {
            (driver().clGetExtensionFunctionAddress)(name)
        })
    }

    unsafe extern "C" fn find_for(platform: Id<Platform>, name: Text) -> Opaque {
        let find = driver().clGetExtensionFunctionAddressForPlatform;
        // SAFETY: the arguments are the program's own.
        stand_in(name, unsafe { find(platform, name) })
    }

    Table {
        clGetExtensionFunctionAddress: find,
        clGetExtensionFunctionAddressForPlatform: find_for,
        ..table
    }
}

/// What the program gets in place of the driver's function.
fn stand_in(name: Text, Opaque(address): Opaque) -> Opaque {
    let name = name.string().unwrap_or_default();
    // A loader sends the functions of the dispatch table our way itself, but for one that began as
    // an extension of Intel's.
    let is_in_table =
        driver().find(&name).is_some() && name != "clSetProgramSpecializationConstant";
    let needs_none = is_in_table || name.starts_with("clIcd");
    if address == 0 || needs_none {
        return Opaque(address);
    }
    let is_its_slot = |slot: &OnceLock<Extension>| {
        let taken = slot.get_or_init(|| Extension {
            name: name.clone(),
            address,
        });
        taken.address == address && taken.name == name
    };
    let Some(slot) = SLOTS.iter().position(is_its_slot) else {
        let most = SLOTS.len();
        process().fail_once(format!(
            "cannot watch more than {most} functions that are got by address"
        ));
        return Opaque(address);
    };
    Opaque(ENTRIES[slot / SIDE][slot % SIDE] as usize)
}
