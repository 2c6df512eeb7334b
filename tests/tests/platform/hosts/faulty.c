/* Wrong uses of the API. Each scenario checks the error codes that the emulator gives. */
#include "host.h"

static const char *COPY = "kernel void copy(global int *to, global const int *from) {\n"
                          "    to[get_global_id(0)] = from[get_global_id(0)];\n"
                          "}\n";

static cl_kernel copying(cl_mem to, cl_mem from) {
    cl_kernel kernel = kernel_of(built(COPY, NULL), "copy");
    SET(kernel, 0, to);
    SET(kernel, 1, from);
    return kernel;
}

static void calls(void) {
    int room[8];
    cl_mem buffer = ints(4, INTS(1, 2, 3, 4));
    cl_program program = built(COPY, NULL);
    cl_kernel kernel = kernel_of(program, "copy");
    REFUSED(clCreateKernel(program, "cpy", &status), CL_INVALID_KERNEL_NAME);
    REFUSED(clCreateBuffer(context, 0, 4, room, &status), CL_INVALID_HOST_PTR);
    EQUAL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 8, 12, room, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 4, 8, NO_EVENTS), CL_MEM_COPY_OVERLAP);
    EQUAL(clSetKernelArg(kernel, 1, 2, room), CL_INVALID_ARG_SIZE);
    SET(kernel, 0, buffer);
    EQUAL(launch(kernel, 4), CL_INVALID_KERNEL_ARGS);
    SET(kernel, 1, buffer);
    EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(4), SIZES(3), NO_EVENTS),
          CL_INVALID_WORK_GROUP_SIZE);
    EQUAL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, SIZES(64, 64), SIZES(64, 64), NO_EVENTS),
          CL_INVALID_WORK_GROUP_SIZE);
    EQUAL(clBuildProgram(from_text("kernel void k() {\n    x = 1;\n}"), 0, NULL, NULL, NULL, NULL),
          CL_BUILD_PROGRAM_FAILURE);
}

static void handles(void) {
    cl_mem buffer = ints(1, NULL);
    cl_event event;
    OK(clReleaseMemObject(buffer));
    for (int round = 0; round < 1000; round++)
        ints(1, NULL);
    EQUAL(clReleaseMemObject(buffer), CL_INVALID_MEM_OBJECT);
    EQUAL(clRetainKernel((cl_kernel)queue), CL_INVALID_KERNEL);
    EQUAL(clFinish((cl_command_queue)0x1234), CL_INVALID_COMMAND_QUEUE);
    OK(clEnqueueMarker(queue, &event));
    OK(clReleaseEvent(event));
    EQUAL(clEnqueueBarrierWithWaitList(queue, 1, &event, NULL), CL_INVALID_EVENT_WAIT_LIST);
}

static void codes(void) {
    cl_context_properties sync[] = {CL_CONTEXT_INTEROP_USER_SYNC, CL_TRUE, 0};
    OK(clReleaseContext(MADE(clCreateContext(sync, 1, &device, NULL, NULL, &status))));
    sync[1] = 2;
    REFUSED(clCreateContext(sync, 1, &device, NULL, NULL, &status), CL_INVALID_PROPERTY);
    EQUAL(clGetPipeInfo(ints(1, NULL), CL_PIPE_PACKET_SIZE, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    cl_kernel kernel = kernel_of(built("kernel void k(sampler_t sampler) {}", ""), "k");
    EQUAL(clSetKernelArg(kernel, 0, sizeof(cl_sampler), NULL), CL_INVALID_SAMPLER);
}

static void mapped(void) {
    cl_mem to = ints(1, NULL), from = ints(1, NULL);
    *(int *)MADE(clEnqueueMapBuffer(queue, from, CL_TRUE, CL_MAP_WRITE, 0, 4, NO_EVENTS, &status)) = 1;
    OK(launch(copying(to, from), 1));
}

static void released(void) {
    cl_mem from = ints(1, INTS(1));
    cl_kernel kernel = copying(ints(1, NULL), from);
    OK(clReleaseMemObject(from));
    OK(launch(kernel, 1));
}

/* Element 2 is never written, and a copy carries that along. */
static void unwritten(void) {
    cl_mem partly = ints(3, NULL), copied = ints(3, INTS(0, 0, 0));
    OK(clEnqueueWriteBuffer(queue, partly, CL_TRUE, 0, 8, INTS(1, 2), NO_EVENTS));
    OK(clEnqueueCopyBuffer(queue, partly, copied, 0, 0, 12, NO_EVENTS));
    OK(launch(copying(ints(3, NULL), copied), 3));
    OK(clFinish(queue));
}

/* A failed user event takes down what waits for it, and no more. */
static void cancelled(void) {
    cl_mem buffer = ints(1, INTS(1));
    cl_event gate = MADE(clCreateUserEvent(context, &status)), write;
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4, INTS(2), 1, &gate, &write));
    OK(clSetUserEventStatus(gate, -1));
    EQUAL(clWaitForEvents(1, &write), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    expect_ints(buffer, 1, INTS(1));
}

static void crashing(void) {
    cl_mem buffer = ints(1, INTS(1));
    OK(launch(copying(buffer, buffer), 1));
    OK(clFinish(queue));
    clGetDeviceInfo(device, CL_DEVICE_NAME, 256, (void *)8, NULL);
}

static void endless(void) {
    cl_mem flag = ints(1, INTS(1));
    cl_kernel kernel = kernel_of(
        built("kernel void spin(volatile global int *flag) { printf(\"spinning\\n\");"
              "for (ulong n = 1; n && *flag; n++); }",
              NULL), "spin");
    SET(kernel, 0, flag);
    OK(launch(kernel, 1));
    clFinish(queue);
}

MAIN(SCENARIO(calls), SCENARIO(handles), SCENARIO(mapped), SCENARIO(released), SCENARIO(unwritten),
     SCENARIO(cancelled), SCENARIO(crashing), SCENARIO(endless), SCENARIO(codes))
