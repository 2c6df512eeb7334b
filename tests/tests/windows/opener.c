/* Loads the DLL that its argument names, and prints the names of its platforms. */
#include <windows.h>

#include "../platform/hosts/host.h"

#define FIND(function) ((__typeof__(&function))GetProcAddress(library, #function))

int main(int count, char **words) {
    HMODULE library = LoadLibraryA(words[1]);
    EQUAL(library != NULL, 1);
    cl_platform_id platforms[8];
    cl_uint found;
    OK(FIND(clGetPlatformIDs)(8, platforms, &found));
    for (cl_uint index = 0; index < found; index++) {
        char name[256];
        OK(FIND(clGetPlatformInfo)(platforms[index], CL_PLATFORM_NAME, sizeof name, name, NULL));
        puts(name);
    }
    FreeLibrary(library);
}
