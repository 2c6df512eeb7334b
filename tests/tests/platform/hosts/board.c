/* Links a vendor's library directly, as programs on ARM boards do, and looks for an old function. */
#include <dlfcn.h>

#include "host.h"

int main(void) {
    char name[256];
    cl_uint count = 0;
    OK(clGetPlatformIDs(1, &platform, &count));
    OK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    printf("%u platform, %s\n", count, name);
    __typeof__(&clSetCommandQueueProperty) old = dlsym(RTLD_DEFAULT, "clSetCommandQueueProperty");
    if (old)
        printf("clSetCommandQueueProperty gives %d\n", old(NULL, 0, CL_TRUE, NULL));
    const char *(*greeting)(void) = clGetExtensionFunctionAddress("clGreetingMOCK");
    if (greeting)
        puts(greeting());
}
