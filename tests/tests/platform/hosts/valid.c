/* Correct uses of the API. Each scenario checks its own results, on any platform. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"
#include <CL/cl_ext.h>

static const char *INCREMENT = "kernel void increment(global int *v) { v[get_global_id(0)]++; }";

static cl_kernel incrementing(cl_mem buffer) {
    cl_kernel kernel = kernel_of(built(INCREMENT, NULL), "increment");
    SET(kernel, 0, buffer);
    return kernel;
}

static void rectangles(void) {
    cl_mem grid = ints(12, NULL), copy = ints(4, NULL);
    int seven = 7, corner[4];
    OK(clEnqueueFillBuffer(queue, grid, &seven, sizeof seven, 0, 48, NO_EVENTS));
    OK(clEnqueueWriteBufferRect(queue, grid, CL_TRUE, SIZES(4, 1, 0), SIZES(4, 0, 0), SIZES(8, 2, 1),
                                16, 0, 12, 0, INTS(0, 1, 2, 0, 3, 4), NO_EVENTS));
    expect_ints(grid, 12, INTS(7, 7, 7, 7, 7, 1, 2, 7, 7, 3, 4, 7));
    OK(clEnqueueCopyBufferRect(queue, grid, copy, SIZES(0, 1, 0), SIZES(0, 0, 0), SIZES(8, 2, 1), 16,
                               0, 0, 0, NO_EVENTS));
    expect_ints(copy, 4, INTS(7, 1, 7, 3));
    OK(clEnqueueReadBufferRect(queue, grid, CL_TRUE, SIZES(8, 1, 0), SIZES(0, 0, 0), SIZES(8, 2, 1),
                               16, 0, 0, 0, corner, NO_EVENTS));
    EQUAL(memcmp(corner, INTS(2, 7, 4, 7), sizeof corner), 0);
}

static void sub_buffers(void) {
    static int host[512] __attribute__((aligned(4096)));
    cl_mem whole = MADE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof host, host, &status));
    cl_buffer_region region = {1024, 8};
    cl_mem part = MADE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    EQUAL(INFO(void *, clGetMemObjectInfo, part, CL_MEM_HOST_PTR), &host[256]);
    OK(launch(incrementing(part), 2));
    int *mapped = MADE(clEnqueueMapBuffer(queue, whole, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 1020, 16,
                                          NO_EVENTS, &status));
    EQUAL(mapped, &host[255]);
    EQUAL(memcmp(mapped, INTS(0, 1, 1, 0), 16), 0);
    mapped[1] = 5;
    OK(clEnqueueUnmapMemObject(queue, whole, mapped, NO_EVENTS));
    OK(clReleaseMemObject(whole));
    expect_ints(part, 2, INTS(5, 1));
}

/* Fills, writes, copies and reads an image of each type that has storage of its own. */
static void images(void) {
    struct { cl_mem_object_type type; size_t region[3]; } shapes[] = {
        {CL_MEM_OBJECT_IMAGE1D, {2, 1, 1}},       {CL_MEM_OBJECT_IMAGE1D_ARRAY, {2, 2, 1}},
        {CL_MEM_OBJECT_IMAGE2D, {2, 2, 1}},       {CL_MEM_OBJECT_IMAGE2D_ARRAY, {2, 2, 2}},
        {CL_MEM_OBJECT_IMAGE3D, {2, 2, 2}},
    };
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    for (int index = 0; index < 5; index++) {
        size_t *region = shapes[index].region, count = region[0] * region[1] * region[2];
        size_t last[] = {region[0] - 1, region[1] - 1, region[2] - 1}, zero[3] = {0};
        cl_image_desc desc = {shapes[index].type, 2, 2, 2, 2};
        cl_mem image = MADE(clCreateImage(context, 0, &format, &desc, NULL, &status));
        cl_mem buffer = ints(count, NULL);
        int expected[8] = {[0 ... 7] = 0x04030201};
        expected[0] = expected[count - 1] = 9;
        OK(clEnqueueFillImage(queue, image, INTS(1, 2, 3, 4), zero, region, NO_EVENTS));
        OK(clEnqueueWriteImage(queue, image, CL_TRUE, last, SIZES(1, 1, 1), 0, 0, INTS(9), NO_EVENTS));
        OK(clEnqueueCopyImage(queue, image, image, last, zero, SIZES(1, 1, 1), NO_EVENTS));
        OK(clEnqueueCopyImageToBuffer(queue, image, buffer, zero, region, 0, NO_EVENTS));
        expect_ints(buffer, count, expected);
    }
}

static void samplers(void) {
    float padded_rows[] = {1, 2, -1, 3, 4, -1}, result;
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, 2, 2, .image_row_pitch = 12};
    cl_mem image = MADE(clCreateImage(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                      &(cl_image_format){CL_R, CL_FLOAT}, &desc, padded_rows, &status));
    cl_sampler sampler =
        MADE(clCreateSampler(context, CL_TRUE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, &status));
    cl_mem out = ints(1, NULL);
    cl_kernel kernel = kernel_of(
        built("kernel void middle(read_only image2d_t in, sampler_t how, global float *out) {"
              "    *out = read_imagef(in, how, (float2)0.5f).x; }", NULL), "middle");
    SET(kernel, 0, image);
    SET(kernel, 1, sampler);
    SET(kernel, 2, out);
    OK(clEnqueueTask(queue, kernel, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof result, &result, NO_EVENTS));
    EQUAL(result == 2.5f, 1);
}

static atomic_int calls;

static void count_event(cl_event event, cl_int state, void *data) {
    EQUAL(state, CL_COMPLETE);
    calls++;
}

static void *complete_later(void *event) {
    usleep(20000);
    OK(clSetUserEventStatus(event, CL_COMPLETE));
    return NULL;
}

static void user_events(void) {
    cl_mem buffer = ints(1, INTS(1)), other = ints(1, INTS(0));
    cl_kernel kernel = incrementing(buffer);
    cl_event gate = MADE(clCreateUserEvent(context, &status)), gated;
    OK(clEnqueueTask(queue, kernel, 1, &gate, &gated));
    OK(clSetEventCallback(gated, CL_COMPLETE, count_event, NULL));
    OK(launch(kernel, 1));
    SET(kernel, 0, other); /* Too late for the launches in the queue. */
    EQUAL(INFO(cl_int, clGetEventInfo, gated, CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_RUNNING, 1);
    EQUAL(calls, 0);
    OK(clReleaseEvent(gated));
    pthread_t thread;
    pthread_create(&thread, NULL, complete_later, gate);
    expect_ints(buffer, 1, INTS(3));
    pthread_join(thread, NULL);
    while (calls != 1)
        usleep(1000);
}

static void out_of_order(void) {
    cl_mem first = ints(1, INTS(0)), second = ints(1, INTS(10));
    cl_command_queue any = MADE(clCreateCommandQueue(
        context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE, &status));
    cl_event gate = MADE(clCreateUserEvent(context, &status)), free, behind;
    OK(clEnqueueTask(any, incrementing(first), 1, &gate, NULL));
    OK(clEnqueueTask(any, incrementing(second), 0, NULL, &free));
    OK(clWaitForEvents(1, &free));
    OK(clEnqueueBarrierWithWaitList(any, NO_EVENTS));
    OK(clEnqueueCopyBuffer(any, first, second, 0, 0, sizeof(int), 0, NULL, &behind));
    EQUAL(INFO(cl_int, clGetEventInfo, behind, CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_RUNNING, 1);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(any));
    expect_ints(second, 1, INTS(1));
    cl_ulong end = INFO(cl_ulong, clGetEventProfilingInfo, free, CL_PROFILING_COMMAND_END);
    EQUAL(INFO(cl_ulong, clGetEventProfilingInfo, free, CL_PROFILING_COMMAND_START) < end, 1);
    EQUAL(INFO(cl_ulong, clGetEventProfilingInfo, behind, CL_PROFILING_COMMAND_START) >= end, 1);
}

static cl_program reloaded(cl_program program) {
    size_t size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    OK(clReleaseProgram(program));
    return MADE(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status));
}

static void linking(void) {
    const char *name = "twice.h";
    cl_program header = from_text("int twice(int x);");
    cl_program helper = from_text("int twice(int x) { return FACTOR * x; }");
    cl_program user = from_text("#include \"twice.h\"\nkernel void k(global int *v) { *v = twice(*v); }");
    OK(clCompileProgram(helper, 0, NULL, "-DFACTOR=2", 0, NULL, NULL, NULL, NULL));
    OK(clCompileProgram(user, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    cl_program library =
        MADE(clLinkProgram(context, 0, NULL, "-create-library", 1, &helper, NULL, NULL, &status));
    cl_program parts[] = {user, library};
    cl_program whole = reloaded(MADE(clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &status)));
    OK(clBuildProgram(whole, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = kernel_of(whole, "k");
    cl_mem buffer = ints(1, INTS(21));
    SET(kernel, 0, buffer);
    OK(launch(kernel, 1));
    expect_ints(buffer, 1, INTS(42));
}

static void note_destruction(cl_mem buffer, void *digit) {
    calls = calls * 10 + (long)digit;
}

static void destructors(void) {
    cl_mem buffer = ints(1, NULL);
    OK(clSetMemObjectDestructorCallback(buffer, note_destruction, (void *)1));
    OK(clSetMemObjectDestructorCallback(buffer, note_destruction, (void *)2));
    OK(clRetainMemObject(buffer));
    OK(clReleaseMemObject(buffer));
    EQUAL(calls, 0);
    OK(clReleaseMemObject(buffer));
    EQUAL(calls, 21);
}

static void *count_up(void *unused) {
    cl_mem buffer = ints(1, INTS(0));
    cl_kernel kernel = incrementing(buffer);
    for (int round = 0; round < 100; round++)
        OK(launch(kernel, 1));
    expect_ints(buffer, 1, INTS(100));
    return NULL;
}

/* Several threads with small stacks share one queue. */
static void threads(void) {
    pthread_t all[4];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int index = 0; index < 4; index++)
        pthread_create(&all[index], &small, count_up, NULL);
    for (int index = 0; index < 4; index++)
        pthread_join(all[index], NULL);
}

/* The launches are large enough for all workers, which the child does not inherit. */
static void forking(void) {
    enum { COUNT = 1 << 20 };
    cl_mem buffer = ints(COUNT, calloc(COUNT, sizeof(int)));
    cl_kernel kernel = incrementing(buffer);
    OK(launch(kernel, COUNT));
    pid_t child = fork();
    OK(launch(kernel, COUNT));
    expect_ints(buffer, 2, INTS(2, 2));
    if (child == 0)
        exit(0);
    int ending;
    waitpid(child, &ending, 0);
    EQUAL(ending, 0);
}

static void abandoning(void) {
    cl_kernel kernel = incrementing(ints(1, INTS(0)));
    cl_event gate = MADE(clCreateUserEvent(context, &status));
    OK(clEnqueueTask(queue, kernel, 1, &gate, NULL));
    for (int round = 0; round < 20000; round++)
        OK(launch(kernel, 1));
    OK(clReleaseEvent(gate));
}

static long resident_kib(void) {
    size_t size;
    return strtol(strchr(read_file("/proc/self/statm", &size), ' '), NULL, 10) * getpagesize() / 1024;
}

/* Builds and launches as often as the two arguments say, twice over, and prints the KiB that the
   second time has added. */
static void churning(void) {
    cl_mem buffer = ints(1, INTS(0));
    cl_kernel kernel = incrementing(buffer);
    long before;
    for (int pass = 0; pass < 2; pass++) {
        before = resident_kib();
        for (int round = atoi(arguments[0]); round > 0; round--) {
            cl_program program = built(INCREMENT, NULL);
            cl_kernel fresh = kernel_of(program, "increment");
            SET(fresh, 0, buffer);
            OK(launch(fresh, 1));
            OK(clReleaseKernel(fresh));
            OK(clReleaseProgram(program));
        }
        for (int round = atoi(arguments[1]); round > 0; round--) {
            cl_event event;
            OK(clEnqueueTask(queue, kernel, 0, NULL, &event));
            OK(clWaitForEvents(1, &event));
            OK(clReleaseEvent(event));
        }
    }
    printf("%ld\n", resident_kib() - before);
}

/* What libraries ask in order to learn what a platform lacks. */
static void sub_groups(void) {
    const char *text = "__attribute__((intel_reqd_sub_group_size(8))) kernel void k() {}";
    cl_kernel kernel = kernel_of(built(text, ""), "k");
#define ASK(name, size) INFO(size_t, clGetKernelSubGroupInfo, kernel, device, name, sizeof(size_t), SIZES(size))
    EQUAL(ASK(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 4), 8);
    EQUAL(ASK(CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 20), 3);
    EQUAL(ASK(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, 3), 24);
    EQUAL(ASK(CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, 0), 8);
    size_t sizes[8];
    OK(clGetDeviceInfo(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizeof sizes, sizes, NULL));
    EQUAL(sizes[3], 8);
    EQUAL(INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS), CL_TRUE);
}

static void probing(void) {
    char room[256];
    cl_uint count;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &count);
    clGetDeviceInfo(device, 0x4003 /* NVIDIA's warp size */, sizeof room, room, NULL);
    clGetExtensionFunctionAddressForPlatform(platform, "clNoSuchFunction");
    const unsigned char *stale = (const unsigned char *)"another driver's binary";
    REFUSED(clCreateProgramWithBinary(context, 1, &device, SIZES(23), &stale, NULL, &status),
            CL_INVALID_BINARY);
    EQUAL(clReleaseMemObject(NULL), CL_INVALID_MEM_OBJECT);
}

MAIN(SCENARIO(rectangles), SCENARIO(sub_buffers), SCENARIO(images), SCENARIO(samplers),
     SCENARIO(user_events), SCENARIO(out_of_order), SCENARIO(linking), SCENARIO(destructors),
     SCENARIO(threads), SCENARIO(forking), SCENARIO(abandoning), SCENARIO(churning),
     SCENARIO(sub_groups), SCENARIO(probing))
