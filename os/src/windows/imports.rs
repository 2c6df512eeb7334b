//! Sends the calls that other DLLs make to a function of ours, by changing their import tables.
//!
//! No code is changed, and our own imports stay as they are, so a replacement simply calls the
//! function that it replaces.

use std::ffi::{CStr, c_void};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

use windows_sys::Win32::Foundation::FreeLibrary;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GetModuleHandleExW,
};
use windows_sys::Win32::System::Memory::{
    PAGE_EXECUTE_READWRITE, PAGE_READONLY, PAGE_READWRITE, PAGE_WRITECOPY, VirtualProtect,
};

use super::images::Image;

/// Gives the replacement, if any, for what an image imports under a name. It runs while the loader
/// holds its lock, so it may load nothing.
pub type Rule = fn(Image, &CStr) -> Option<usize>;

/// Applies a rule to every image that is loaded, now or later.
pub fn redirect(rule: Rule) {
    type Notice = unsafe extern "system" fn(u32, *const Loaded, *mut c_void);
    type Register = unsafe extern "system" fn(u32, Notice, *mut c_void, *mut *mut c_void) -> i32;
    let ntdll = Image::named(c"ntdll.dll");
    if let Some(register) = ntdll.and_then(|it| it.find(c"LdrRegisterDllNotification")) {
        // SAFETY: that is its documented signature, and this library is never unloaded.
        unsafe {
            let register = mem::transmute::<usize, Register>(register);
            register(0, on_load, rule as *mut c_void, &mut ptr::null_mut());
        }
    }
    for image in Image::all() {
        let mut held = ptr::null_mut();
        // SAFETY: the image is held while its table is changed, and then released once.
        unsafe {
            if GetModuleHandleExW(
                GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                image.0 as _,
                &mut held,
            ) != 0
            {
                apply(rule, Image(held as usize));
                FreeLibrary(held);
            }
        }
    }
}

/// Whether it is one of the DLLs that pass the system's calls on to each other. Our own calls go
/// through them too, so a change to their imports could make a replacement call itself.
pub fn is_system(image: Image) -> bool {
    [c"kernel32.dll", c"kernelbase.dll"]
        .map(Image::named)
        .contains(&Some(image))
}

/// The start of `LDR_DLL_LOADED_NOTIFICATION_DATA`.
#[repr(C)]
struct Loaded {
    flags: u32,
    names: [*const c_void; 2],
    base: usize,
}

/// Since Windows 8, this comes after the DLL's imports are bound and before its code runs.
unsafe extern "system" fn on_load(reason: u32, loaded: *const Loaded, rule: *mut c_void) {
    const LOADED: u32 = 1;
    if reason == LOADED {
        // SAFETY: the loader holds the DLL, and passes on the rule that was registered.
        unsafe {
            apply(
                mem::transmute::<*mut c_void, Rule>(rule),
                Image((*loaded).base),
            )
        }
    }
}

/// # Safety
/// The image must stay loaded meanwhile.
unsafe fn apply(rule: Rule, image: Image) {
    // Two threads must not take each other's change of a page's protection for the old one.
    static TURN: Mutex<()> = Mutex::new(());
    let replace = |name: &CStr, slot: *mut usize| {
        let Some(replacement) = rule(image, name) else {
            return;
        };
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (size, mut old) = (size_of::<usize>(), 0);
        let is_data = super::guards::region(slot as usize).is_some_and(|it| {
            [PAGE_READONLY, PAGE_READWRITE, PAGE_WRITECOPY].contains(&it.Protect)
        });
        let writable = match is_data {
            true => PAGE_READWRITE,
            false => PAGE_EXECUTE_READWRITE,
        };
        // SAFETY: the slot holds a function's address, and the replacement has the same signature.
        unsafe {
            if VirtualProtect(slot.cast(), size, writable, &mut old) != 0 {
                slot.write_unaligned(replacement);
                VirtualProtect(slot.cast(), size, old, &mut 0);
            }
        }
    };
    // SAFETY: the caller keeps it loaded.
    unsafe {
        if image != Image::own() && image.export(c"clstep_main").is_none() {
            image.for_each_import(replace);
        }
    }
}
