/* Programs as users write them, to be run under each command. */
#include "host.h"

/* Builds pipeline.cl, or loads the binary that an earlier run has left in $CACHE. */
static cl_program cached_program(void) {
    size_t size;
    const char *cache = getenv("CACHE");
    const unsigned char *binary = cache ? (unsigned char *)read_file(cache, &size) : NULL;
    if (binary) {
        cl_program program =
            MADE(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status));
        OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
        return program;
    }
    cl_program program = built(read_file("pipeline.cl", &size), "-I. -DOFFSET=1");
    if (cache) {
        size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
        binary = malloc(size);
        OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
        FILE *file = fopen(cache, "wb");
        fwrite(binary, 1, size, file);
        fclose(file);
    }
    return program;
}

/* Launches the kernels that the arguments name, on one buffer, and prints that. */
static void kernels(void) {
    int values[] = {1, 2, 3, 4};
    cl_program program = cached_program();
    cl_mem buffer = ints(4, values);
    for (char **name = arguments; *name; name++) {
        cl_kernel kernel = kernel_of(program, *name);
        SET(kernel, 0, buffer);
        OK(launch(kernel, 4));
        OK(clReleaseKernel(kernel));
    }
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, NO_EVENTS));
    printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
    OK(clReleaseProgram(program));
}

/* One launch with an argument of every kind. */
static void everything(void) {
    cl_kernel kernel = kernel_of(
        built("typedef struct { int add; float times; } Terms;\n"
              "kernel void blend(global int *whole, global int *part, global int *none, local int *scratch,\n"
              "                Terms terms, read_only image2d_t picture, sampler_t how, long zero) {\n"
              "    scratch[0] = read_imagei(picture, how, (int2)(5, 0)).x;\n"
              "    part[0] = whole[1] * terms.times + terms.add + scratch[0] + (none == 0) + zero;\n"
              "    whole[0] = whole[256];\n"
              "}\n", NULL), "blend");
    cl_mem whole = MADE(clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS | CL_MEM_COPY_HOST_PTR, 2048,
                                       (int[512]){0, 10}, &status));
    cl_mem part = MADE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                         &(cl_buffer_region){1024, 8}, &status));
    cl_mem picture = MADE(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR,
                                          &(cl_image_format){CL_R, CL_SIGNED_INT32}, 2, 1, 0,
                                          INTS(100, 200), &status));
    cl_sampler how =
        MADE(clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, &status));
    struct { int add; float times; } terms = {3, 2.0f};
    cl_long zero = 0;
    SET(kernel, 0, whole);
    SET(kernel, 1, part);
    OK(clSetKernelArg(kernel, 2, sizeof(cl_mem), NULL));
    OK(clSetKernelArg(kernel, 3, 8, NULL));
    SET(kernel, 4, terms);
    SET(kernel, 5, picture);
    SET(kernel, 6, how);
    SET(kernel, 7, zero);
    OK(clEnqueueTask(queue, kernel, NO_EVENTS));
    OK(clFinish(queue));
}

/* Prints what the program sees of its platform and its queue. */
static void describe(void) {
    char name[256];
    cl_uint platforms, cpus = 0;
    OK(clGetPlatformIDs(0, NULL, &platforms));
    OK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 0, NULL, &cpus);
    printf("%u platform, %s; %u CPU; type %lu; local %lu; group %zu; queue %lu\n", platforms, name, cpus,
           INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE),
           INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE),
           INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
           INFO(cl_ulong, clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES));
}

MAIN(SCENARIO(kernels), SCENARIO(everything), SCENARIO(describe))
