/* Correct programs that write their buffers, or order their commands, in unusual ways. */
#include "host.h"

#define SOURCE                                                                                  \
    "kernel void add(global int *x, int n) { x[get_global_id(0)] += n; }\n"                     \
    "kernel void sneak(global const int *x) { ((global int *)x)[get_global_id(0)] = 5; }\n"     \
    "kernel void glance(global const int *x, global int *y) { if (!get_global_id(0)) *y = *x; }"

static cl_kernel adder(cl_program program, cl_mem buffer, int amount) {
    cl_kernel kernel = kernel_of(program, "add");
    SET(kernel, 0, buffer);
    SET(kernel, 1, amount);
    return kernel;
}

static void fill_natively(void *block) {
    memcpy(*(int **)block, INTS(1, 2), 2 * sizeof(int));
}

static void native(void) {
    cl_mem buffer = ints(2, NULL), block = buffer;
    const void *places[] = {&block};
    OK(clEnqueueNativeKernel(queue, fill_natively, &block, sizeof block, 1, &buffer, places, NO_EVENTS));
    OK(launch(adder(built(SOURCE, ""), buffer, 10), 2));
    expect_ints(buffer, 2, INTS(11, 12));
}

static void past_const(void) {
    cl_program program = built(SOURCE, "");
    cl_kernel sneak = kernel_of(program, "sneak");
    cl_mem buffer = ints(2, NULL);
    SET(sneak, 0, buffer);
    OK(launch(sneak, 2));
    OK(launch(adder(program, buffer, 1), 2));
}

/* The faulty twin: a kernel that only reads leaves the second int unwritten. */
static void only_read(void) {
    cl_program program = built(SOURCE, "");
    cl_kernel glance = kernel_of(program, "glance");
    cl_mem buffer = ints(2, NULL), out = ints(1, NULL);
    OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof(int), INTS(1), NO_EVENTS));
    SET(glance, 0, buffer);
    SET(glance, 1, out);
    OK(launch(glance, 1));
    OK(launch(adder(program, buffer, 1), 2));
}

static void rebuilt(void) {
    cl_program program = built("kernel void set(global int *x) { *x = N; }", "-DN=1");
    kernel_of(program, "set");
    EQUAL(clBuildProgram(program, 0, NULL, "-DN=2", NULL, NULL), CL_INVALID_OPERATION);
    cl_kernel kernel = kernel_of(program, "set");
    cl_mem buffer = ints(1, NULL);
    SET(kernel, 0, buffer);
    OK(launch(kernel, 1));
}

/* Another queue overwrites the buffer as soon as the launch's event allows. */
static void overwritten(void) {
    cl_command_queue timed = MADE(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status));
    cl_mem buffer = ints(1 << 18, calloc(1 << 18, sizeof(int)));
    cl_kernel kernel = adder(built(SOURCE, ""), buffer, 1);
    for (int round = 0; round < 8; round++) {
        cl_event gate = MADE(clCreateUserEvent(context, &status)), done;
        OK(clEnqueueNDRangeKernel(timed, kernel, 1, NULL, SIZES(2), NULL, 1, &gate, &done));
        OK(clEnqueueFillBuffer(queue, buffer, INTS(-9), sizeof(int), 0, 8, 1, &done, NULL));
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
        OK(clFinish(queue));
        EQUAL(INFO(cl_uint, clGetEventInfo, done, CL_EVENT_COMMAND_TYPE), CL_COMMAND_NDRANGE_KERNEL);
        EQUAL(INFO(cl_ulong, clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_END) > 0, 1);
        OK(clReleaseEvent(done));
    }
    OK(clFinish(timed));
}

/* The input is written after the launch is enqueued, but before it may run. */
static void filled_late(void) {
    cl_command_queue other = MADE(clCreateCommandQueue(context, device, 0, &status));
    cl_mem buffer = ints(2, NULL);
    cl_event gate = MADE(clCreateUserEvent(context, &status));
    OK(clEnqueueNDRangeKernel(queue, adder(built(SOURCE, ""), buffer, 1), 1, NULL, SIZES(2), NULL, 1, &gate, NULL));
    OK(clEnqueueWriteBuffer(other, buffer, CL_TRUE, 0, 2 * sizeof(int), INTS(1, 2), NO_EVENTS));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    expect_ints(buffer, 2, INTS(2, 3));
}

static void image_in_buffer(void) {
    cl_program program = built(
        "kernel void fetch(read_only image1d_buffer_t in, global int *x) { x[4] = read_imagei(in, 0).y; }\n"
        "kernel void put(write_only image1d_buffer_t out, global int *x) { write_imagei(out, 1, (int4)x[0]); }\n"
        "kernel void both(write_only image1d_buffer_t out, global int *x) { write_imagei(out, 1, 3); *x = 2; }",
        "");
    cl_mem buffer = ints(8, INTS(6, 7, 0, 0, 0, 0, 0, 0));
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 2, .buffer = buffer};
    cl_mem image = MADE(clCreateImage(context, 0, &format, &shape, NULL, &status));
    for (char **name = arguments; *name; name++) {
        cl_kernel kernel = kernel_of(program, *name);
        SET(kernel, 0, image);
        SET(kernel, 1, buffer);
        OK(launch(kernel, 1));
    }
    OK(clFinish(queue));
}

static void indirect(void) {
    cl_kernel kernel = kernel_of(built("kernel void poke(ulong at) { *(global int *)at = 1; }", ""), "poke");
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof(int), 0);
    SET(kernel, 0, shared);
    OK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
    OK(launch(kernel, 1));
    OK(clFinish(queue));
}

/* The headers' version of this extension may not be the driver's, so its functions are called without them. */
#define CALL(type, name, ...) ((type(*)())clGetExtensionFunctionAddressForPlatform(platform, name))(__VA_ARGS__)

static int commands_take_properties(void) {
    cl_name_version known[256] = {0};
    OK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof known, known, NULL));
    cl_name_version *it = known;
    while (*it->name && strcmp(it->name, "cl_khr_command_buffer"))
        it++;
    return it->version >= CL_MAKE_VERSION(0, 9, 5);
}

/* A fill and two launches, enqueued twice. */
static void command_buffer(void) {
    cl_mem buffer = ints(2, NULL);
    cl_program program = built(SOURCE, "");
    void *commands = MADE(CALL(void *, "clCreateCommandBufferKHR", 1, &queue, NULL, &status));
    cl_uint point;
    size_t zero = 0, four = 4, eight = 8;
    const char *fill = "clCommandFillBufferKHR";
    if (commands_take_properties())
        OK(CALL(int, fill, commands, NULL, NULL, buffer, INTS(1), four, zero, eight, 0, NULL, &point, NULL));
    else
        OK(CALL(int, fill, commands, NULL, buffer, INTS(1), four, zero, eight, 0, NULL, &point, NULL));
    for (int amount = 10; amount <= 100; amount *= 10) {
        cl_kernel kernel = adder(program, buffer, amount);
        cl_uint after = point;
        OK(CALL(int, "clCommandNDRangeKernelKHR", commands, NULL, NULL, kernel, 1, NULL, SIZES(2), SIZES(1), 1,
                &after, &point, NULL));
    }
    OK(CALL(int, "clFinalizeCommandBufferKHR", commands));
    for (int round = 0; round < 2; round++) {
        cl_event done;
        OK(CALL(int, "clEnqueueCommandBufferKHR", 0, NULL, commands, 0, NULL, &done));
        OK(clWaitForEvents(1, &done));
        expect_ints(buffer, 2, INTS(111, 111));
    }
    OK(CALL(int, "clReleaseCommandBufferKHR", commands));
    OK(launch(adder(program, buffer, 1000), 2));
    expect_ints(buffer, 2, INTS(1111, 1111));
}

MAIN(SCENARIO(native), SCENARIO(past_const), SCENARIO(only_read), SCENARIO(rebuilt), SCENARIO(overwritten),
     SCENARIO(filled_late), SCENARIO(image_in_buffer), SCENARIO(indirect), SCENARIO(command_buffer))
