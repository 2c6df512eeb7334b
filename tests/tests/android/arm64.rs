//! What can be checked of the library for the phone without loading it.

mod elf;

use std::path::PathBuf;

use self::elf::{check_exports, readelf, symbols};

/// Those that the library needs, all of which Android 11 has. Before adding one, find it in
/// Bionic's `libc.map.txt`, `libm.map.txt` or `libdl.map.txt`, at API level 30 or below.
const IMPORTS: &str = "
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_FindEnclosingFunction _Unwind_GetCFA
    _Unwind_GetDataRelBase _Unwind_GetIP _Unwind_GetIPInfo _Unwind_GetLanguageSpecificData
    _Unwind_GetRegionStart _Unwind_GetTextRelBase _Unwind_RaiseException _Unwind_Resume
    _Unwind_SetGR _Unwind_SetIP __cxa_atexit __errno __system_property_get _exit abort calloc chmod
    clock_gettime clock_nanosleep close closedir dirfd dl_iterate_phdr dladdr dlsym fcntl fdopendir
    fflush free fstat fstat64 getauxval getcwd getenv getpid ioctl isatty kill lseek64 lstat malloc
    memcmp memcpy memmove memset mkdir mmap mmap64 munmap open openat poll posix_memalign prctl
    pthread_attr_destroy pthread_attr_init pthread_attr_setstacksize pthread_create pthread_detach
    pthread_getspecific pthread_key_create pthread_key_delete pthread_setspecific raise read readdir
    readlink realloc realpath rename sched_getaffinity sched_yield sigaction signal stat strerror_r
    strlen syscall sysconf unlink unlinkat write writev";

fn library() -> PathBuf {
    let named = std::env::var_os("CLSTEP_ANDROID_LAYER");
    named.expect("scripts/test-android names it").into()
}

#[test]
fn it_exports_what_android_looks_for_and_no_more() {
    check_exports(&library());
}

#[test]
fn it_imports_only_what_android_has() {
    let [_, mut imports] = symbols(&library());
    assert!(imports.contains("malloc"));
    imports.retain(|name| !IMPORTS.split_whitespace().any(|known| known == name));
    assert!(imports.is_empty(), "{imports:?}");

    let dynamic = readelf("--dynamic", &library());
    let needed = dynamic.lines().filter(|line| line.contains("(NEEDED)"));
    let mut needed = Vec::from_iter(needed.filter_map(|line| line.split(['[', ']']).nth(1)));
    needed.sort_unstable();
    assert_eq!(needed, ["libc.so", "libdl.so", "libm.so"]);
}

#[test]
fn it_is_small_and_suits_pages_of_16_kib() {
    assert!(readelf("--file-header", &library()).contains("AArch64"));
    let segments = readelf("--segments", &library());
    let loaded = Vec::from_iter(segments.lines().filter(|line| line.contains(" LOAD ")));
    assert!(
        !loaded.is_empty() && loaded.iter().all(|line| line.ends_with("0x4000")),
        "{segments}"
    );
    assert!(library().metadata().unwrap().len() < 4 << 20);
}
