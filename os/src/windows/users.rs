//! Whose a process or a folder is.

use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Foundation::{HANDLE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
    GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetTokenInformation, OWNER_SECURITY_INFORMATION,
    PROTECTED_DACL_SECURITY_INFORMATION, PSID, SetFileSecurityW, TOKEN_INFORMATION_CLASS,
    TOKEN_QUERY, TokenIntegrityLevel, TokenUser,
};
use windows_sys::Win32::System::SystemServices::SECURITY_MANDATORY_MEDIUM_RID;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION,
};

use super::{check, narrow, owned, wide};

/// The system and the administrators, who can change any file anyway.
const TRUSTED: [&str; 2] = ["S-1-5-18", "S-1-5-32-544"];

pub fn is_own_process(id: u32) -> io::Result<bool> {
    // SAFETY: the call gives a new handle or null.
    let process = unsafe { owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, id)) }?;
    Ok(token_sid(process.as_raw_handle(), TokenUser)? == own_sid(TokenUser)?)
}

pub fn is_elevated() -> bool {
    let level = own_sid(TokenIntegrityLevel).ok();
    let level = level.and_then(|sid| sid.rsplit('-').next()?.parse::<i32>().ok());
    level.is_some_and(|level| level > SECURITY_MANDATORY_MEDIUM_RID)
}

pub fn is_own_folder(folder: &Path) -> io::Result<bool> {
    let (mut owner, mut descriptor) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the owner lies within the descriptor, which is freed after its last use.
    let owner = unsafe {
        let status = GetNamedSecurityInfoW(
            wide(folder).as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null_mut(),
            &mut descriptor,
        );
        if status != 0 {
            return Err(io::Error::from_raw_os_error(status as i32));
        }
        let owner = sid_text(owner);
        LocalFree(descriptor);
        owner?
    };
    Ok(owner == own_sid(TokenUser)? || TRUSTED.contains(&owner.as_str()))
}

/// Takes away all rights of other users to a folder, and to what is made in it from now on.
pub fn keep_others_out(folder: &Path) -> io::Result<()> {
    let user = own_sid(TokenUser)?;
    let grants = [&user, TRUSTED[0], TRUSTED[1]].map(|sid| format!("(A;OICI;FA;;;{sid})"));
    let (text, mut descriptor) = (wide(format!("D:P{}", grants.concat())), ptr::null_mut());
    // SAFETY: both texts end with a NUL, and the descriptor is freed after its last use.
    unsafe {
        check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            text.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor,
            ptr::null_mut(),
        ))?;
        let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
        let result = check(SetFileSecurityW(wide(folder).as_ptr(), parts, descriptor));
        LocalFree(descriptor);
        result
    }
}

fn own_sid(class: TOKEN_INFORMATION_CLASS) -> io::Result<String> {
    // SAFETY: the call has no preconditions.
    token_sid(unsafe { GetCurrentProcess() }, class)
}

/// The answer for the class must start with a pointer to a SID.
fn token_sid(process: HANDLE, class: TOKEN_INFORMATION_CLASS) -> io::Result<String> {
    let (mut token, mut answer) = (ptr::null_mut(), [PSID::default(); 32]);
    // SAFETY: the answer has that much room, and the SID lies within it.
    unsafe {
        check(OpenProcessToken(process, TOKEN_QUERY, &mut token))?;
        let (token, room) = (owned(token)?, size_of_val(&answer) as u32);
        let start = answer.as_mut_ptr().cast();
        check(GetTokenInformation(
            token.as_raw_handle(),
            class,
            start,
            room,
            &mut 0,
        ))?;
        sid_text(answer[0])
    }
}

/// # Safety
/// `sid` must be valid or null.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut start = ptr::null_mut();
    // SAFETY: the call gives a text that ends with a NUL, and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut start))?;
        let text = narrow(start).to_string_lossy().into();
        LocalFree(start.cast());
        Ok(text)
    }
}
