/* As much of POSIX's header as the host programs of the other tests use. */
#include <windows.h>

#define mmap(address, size, ...) VirtualAlloc(address, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE)
#define munmap(address, size) VirtualFree(address, 0, MEM_RELEASE)
