/* A vendor's library with three functions and one extension, which knows nothing of loaders. */
#include "../hosts/host.h"

static int the_platform;

cl_int clGetPlatformInfo(cl_platform_id id, cl_platform_info name, size_t size, void *value,
                         size_t *size_ret) {
    if (id != (cl_platform_id)&the_platform)
        return CL_INVALID_PLATFORM;
    if (value)
        snprintf(value, size, "mock");
    return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (platforms)
        *platforms = (cl_platform_id)&the_platform;
    if (count)
        *count = 1;
    /* Drivers call their own exported functions, which a preloaded library takes over. */
    return clGetPlatformInfo((cl_platform_id)&the_platform, CL_PLATFORM_VERSION, 0, NULL, NULL);
}

static const char *greeting(void) {
    return "hello from the extension";
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clGreetingMOCK") ? NULL : greeting;
}
