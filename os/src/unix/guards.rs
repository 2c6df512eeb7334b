//! Guards as page protections, with a handler of SIGSEGV.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::{LazyLock, Once, OnceLock};
use std::{mem, ptr};

use memmap2::MmapMut;

#[cfg(target_os = "android")]
use libc::__errno as errno_location;
#[cfg(not(target_os = "android"))]
use libc::__errno_location as errno_location;

use crate::Trap;
use crate::guard_slots::{Access, open_all, trap};

const SEGV_ACCERR: c_int = 2;

pub fn page_size() -> usize {
    // SAFETY: the call has no preconditions.
    static SIZE: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as _);
    *SIZE
}

pub fn is_mapped(range: Range<usize>) -> bool {
    let start = range.start & !(page_size() - 1);
    // SAFETY: with this flag, the call only looks the addresses up.
    unsafe { libc::msync(start as *mut c_void, range.end - start, libc::MS_ASYNC) == 0 }
}

/// Has the kernel compare a word, or add zero to it, and wake nobody. Neither raises a signal.
pub fn is_accessible(page: usize, is_write: bool) -> bool {
    const FUTEX_OP_ADD: c_int = 1;
    const ADD_ZERO: c_int = FUTEX_OP_ADD << 28;
    let own = 0_u32;
    let (op, first, second, value) = match is_write {
        true => (libc::FUTEX_WAKE_OP, &raw const own as usize, page, ADD_ZERO),
        false => (libc::FUTEX_CMP_REQUEUE, page, &raw const own as usize, 0),
    };
    let op = op | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel checks both addresses, and changes no value.
    let result = unsafe { libc::syscall(libc::SYS_futex, first, op, 0, 0_usize, second, value) };
    result >= 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// # Safety
/// The pages must hold data, and be ours to protect.
pub unsafe fn protect(pages: Range<usize>, access: Access) -> bool {
    let protection = match access {
        Access::None => libc::PROT_NONE,
        Access::Read => libc::PROT_READ,
        Access::All => libc::PROT_READ | libc::PROT_WRITE,
    };
    // SAFETY: the caller vouches for the pages.
    unsafe { libc::mprotect(pages.start as *mut c_void, pages.len(), protection) == 0 }
}

/// Whether a guard could lie on these pages. If so, all is ready for its trap.
pub fn prepare(pages: Range<usize>) -> bool {
    static HOOKS: Once = Once::new();
    // Lifting makes them writable, which must be what they were.
    if !is_accessible(pages.start, true) || !install_handler() {
        return false;
    }
    HOOKS.call_once(|| {
        super::process::at_exit(open_all);
        // SAFETY: the handler makes only system calls.
        unsafe { libc::pthread_atfork(None, None, Some(open_all)) };
    });
    let _ = SIGNAL_STACK.try_with(|_| ());
    true
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// Each passes other faults on to the action at the same index of [`DISPLACED`]. A program's
/// handler may pass them on to the one that it displaced in turn, so a single one could loop.
const HANDLERS: [Handler; 8] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
    handle::<6>,
    handle::<7>,
];
static DISPLACED: [OnceLock<libc::sigaction>; 8] = [const { OnceLock::new() }; 8];

pub fn install_handler() -> bool {
    // SAFETY: zeros are a valid action, and the call only fills it.
    let current = unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut current);
        current
    };
    let is_current = |&handler: &Handler| handler as usize == current.sa_sigaction;
    let own = HANDLERS.iter().position(is_current);
    if own.is_some() && current.sa_flags & libc::SA_SIGINFO != 0 {
        return true;
    }
    let displaces_current = |displaced: &OnceLock<libc::sigaction>| {
        let displaced = displaced.get_or_init(|| current);
        (displaced.sa_sigaction, displaced.sa_flags) == (current.sa_sigaction, current.sa_flags)
    };
    let Some(index) = own.or_else(|| DISPLACED.iter().position(displaces_current)) else {
        return false;
    };
    // The program's mask and flags stay, since its handler runs within ours.
    let mut ours = current;
    ours.sa_sigaction = HANDLERS[index] as usize;
    ours.sa_flags = current.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO | libc::SA_ONSTACK;
    // SAFETY: the handler takes a description, as the flags say.
    unsafe { libc::sigaction(libc::SIGSEGV, &ours, ptr::null_mut()) == 0 }
}

extern "C" fn handle<const INDEX: usize>(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the kernel gives a valid description and context, and the displaced action is called
    // as its flags demand. A handler that passes a fault on may give neither, which is tested.
    unsafe {
        let code = info.as_ref().map_or(0, |info| info.si_code);
        if code == SEGV_ACCERR && !context.is_null() {
            let errno = *errno_location();
            let (address, is_write) = ((*info).si_addr() as usize, is_write(context.cast()));
            let is_handled = trap(Trap { address, is_write });
            *errno_location() = errno;
            if is_handled {
                return;
            }
        }
        if let Some(displaced) = DISPLACED[INDEX].get() {
            pass_on(displaced, signal, info, context);
        }
    }
}

/// Gives a signal to the action that our handler has displaced.
///
/// # Safety
/// The arguments must be those that the handler got.
pub(super) unsafe fn pass_on(
    displaced: &libc::sigaction,
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the action is called as its flags demand.
    unsafe {
        let was_sent = info.as_ref().is_none_or(|info| info.si_code <= 0);
        match displaced.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // A real fault comes again by itself.
                libc::signal(signal, libc::SIG_DFL);
                if was_sent {
                    libc::raise(signal);
                }
            }
            theirs => {
                if displaced.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                match displaced.sa_flags & libc::SA_SIGINFO {
                    0 => mem::transmute::<usize, extern "C" fn(c_int)>(theirs)(signal),
                    _ => mem::transmute::<usize, Handler>(theirs)(signal, info, context),
                }
            }
        }
    }
}

/// # Safety
/// `context` must be that of a page fault.
#[cfg(target_arch = "x86_64")]
unsafe fn is_write(context: *const libc::ucontext_t) -> bool {
    // SAFETY: the caller vouches for `context`.
    unsafe { (*context).uc_mcontext.gregs[libc::REG_ERR as usize] & 2 != 0 }
}

/// # Safety
/// `context` must be that of a page fault.
#[cfg(target_arch = "aarch64")]
unsafe fn is_write(context: *const libc::ucontext_t) -> bool {
    const SYNDROME: u32 = 0x4553_5201;
    const WRITE_NOT_READ: u64 = 1 << 6;
    // SAFETY: records follow the registers. Each starts with its tag and size, and the last is empty.
    unsafe {
        let state = &raw const (*context).uc_mcontext.pstate;
        let mut record = state.add(1).cast::<u8>();
        record = record.add(record.align_offset(16));
        loop {
            match *record.cast::<[u32; 2]>() {
                [SYNDROME, _] => return *record.add(8).cast::<u64>() & WRITE_NOT_READ != 0,
                [_, 0] => return false,
                [_, size] => record = record.add(size as usize),
            }
        }
    }
}

/// # Safety
/// `context` must be that of a page fault.
#[cfg(target_arch = "arm")]
unsafe fn is_write(context: *const libc::ucontext_t) -> bool {
    const WRITE_NOT_READ: libc::c_ulong = 1 << 11;
    // SAFETY: the caller vouches for `context`.
    unsafe { (*context).uc_mcontext.error_code & WRITE_NOT_READ != 0 }
}

thread_local! {
    /// A guard may lie on the thread's own stack, which may then grow into it.
    static SIGNAL_STACK: Option<SignalStack> = SignalStack::set();
}

struct SignalStack {
    memory: ManuallyDrop<MmapMut>,
}

impl SignalStack {
    const SIZE: usize = 1 << 20;

    /// `None` if the program's own is large enough.
    fn set() -> Option<SignalStack> {
        let current = SignalStack::exchange(None);
        if current.ss_flags & libc::SS_DISABLE == 0 && current.ss_size >= Self::SIZE / 16 {
            return None;
        }
        let mut memory = MmapMut::map_anon(Self::SIZE).ok()?;
        SignalStack::exchange(Some(&libc::stack_t {
            ss_sp: memory.as_mut_ptr().cast(),
            ss_flags: 0,
            ss_size: Self::SIZE,
        }));
        let memory = ManuallyDrop::new(memory);
        Some(SignalStack { memory })
    }

    fn exchange(new: Option<&libc::stack_t>) -> libc::stack_t {
        // SAFETY: zeros are a valid description, and a stack is taken back before it is freed.
        unsafe {
            let mut old = mem::zeroed();
            libc::sigaltstack(new.map_or(ptr::null(), ptr::from_ref), &mut old);
            old
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let current = SignalStack::exchange(None);
        if current.ss_flags & libc::SS_ONSTACK != 0 {
            // The program exits from a handler, which still runs on it.
            return;
        }
        if ptr::eq(current.ss_sp.cast(), self.memory.as_ptr()) {
            SignalStack::exchange(Some(&libc::stack_t {
                ss_flags: libc::SS_DISABLE,
                ..current
            }));
        }
        // SAFETY: nothing uses it any more.
        unsafe { ManuallyDrop::drop(&mut self.memory) }
    }
}
