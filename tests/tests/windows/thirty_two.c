/* A 32-bit program that names OpenCL, and needs no C library. */
const char name[] = "clGetPlatformIDs";

int start(void) { return name[0]; }
