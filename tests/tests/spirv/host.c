// Builds `main.spv` and `library.spv` in each way that OpenCL offers, and prints what they compute.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <assert.h>
#include <stdio.h>
#include <string.h>

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static unsigned char bytes[1 << 16], answer[1 << 16];

static size_t read_module(const char *name) {
    FILE *file = fopen(name, "rb");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return size;
}

static void run(cl_program program) {
    cl_int value = 0, status;
    cl_kernel kernel = clCreateKernel(program, "k", &status);
    assert(status == CL_SUCCESS);
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    size_t one = 1;
    assert(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    assert(!clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    printf("%d\n", value);
    clReleaseKernel(kernel);
}

static cl_program link_with(cl_program main, cl_program library) {
    cl_program parts[] = {main, library};
    cl_int status;
    assert(!clCompileProgram(main, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    cl_program linked = clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &status);
    assert(status == CL_SUCCESS);
    return linked;
}

static cl_program through_binary(cl_program program) {
    size_t size;
    unsigned char *binary = answer;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    assert(size <= sizeof answer);
    clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL);
    program = clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&binary, NULL, NULL);
    assert(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

static void make_mistakes(cl_program main, size_t size) {
    cl_int status;
    cl_long wide = 1;
    assert(clSetProgramSpecializationConstant(main, 9, 4, &wide) == CL_INVALID_SPEC_ID);
    assert(clSetProgramSpecializationConstant(main, 1, sizeof wide, &wide) == CL_INVALID_VALUE);
    assert(!clCreateProgramWithIL(context, bytes, size - 4, &status) && status == CL_INVALID_VALUE);
}

int main(int count, char **words) {
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    clGetDeviceInfo(device, CL_DEVICE_IL_VERSION, sizeof answer, answer, NULL);
    assert(strstr((char *)answer, "SPIR-V_1.0") && strstr((char *)answer, "SPIR-V_1.6"));

    clCreateProgramWithILKHR_fn create =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateProgramWithILKHR");
    cl_program library = create(context, bytes, read_module("library.spv"), NULL);
    assert(!clCompileProgram(library, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    size_t size = read_module("main.spv"), kept;
    cl_program main = clCreateProgramWithIL(context, bytes, size, NULL);
    clGetProgramInfo(main, CL_PROGRAM_IL, sizeof answer, answer, &kept);
    assert(kept == size && !memcmp(answer, bytes, size));
    if (count > 1) {
        make_mistakes(main, size);
        return 0;
    }

    run(link_with(main, library));
    cl_int factor = 5;
    assert(!clSetProgramSpecializationConstant(main, 1, sizeof factor, &factor));
    cl_program linked = link_with(main, library);
    run(linked);
    run(through_binary(linked));
}
