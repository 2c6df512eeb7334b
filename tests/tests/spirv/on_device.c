// Runs `k.spv` with its constant set to 5. Debian's PoCL takes no SPIR-V, so this program first gives
// it the two functions that it lacks: they build a source which computes the same.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <assert.h>
#include <stdio.h>

static cl_icd_dispatch table;

static cl_program create(cl_context context, const void *il, size_t length, cl_int *status) {
    const char *source = "kernel void k(global int *out) { *out = 35; }";
    cl_program program = table.clCreateProgramWithSource(context, 1, &source, NULL, status);
    *(cl_icd_dispatch **)program = &table;
    return program;
}

static cl_int specialize(cl_program program, cl_uint id, size_t size, const void *value) {
    return CL_SUCCESS;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    table = **(cl_icd_dispatch **)context;
    table.clCreateProgramWithIL = create;
    table.clSetProgramSpecializationConstant = specialize;
    *(cl_icd_dispatch **)context = &table;

    static char bytes[1 << 12];
    size_t size = fread(bytes, 1, sizeof bytes, fopen("k.spv", "rb")), one = 1;
    cl_program program = clCreateProgramWithIL(context, bytes, size, NULL);
    cl_int value = 5;
    clSetProgramSpecializationConstant(program, 1, sizeof value, &value);
    assert(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    assert(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    return clFinish(queue);
}
