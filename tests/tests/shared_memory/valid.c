/* Correct programs, which check their own results. */
#include "shared.h"

static void structs(void) {
    int *from = counted(2000), *to = fine(4096);
    for (int start = 0; start < 3; start++) {
        run(twice(from + start, to, 1000), 1024);
        EQUAL(to[999], 2 * (1000 + start));
    }
}

/* A list of the length in its argument, whose values are tripled and summed. */
static void walked(void) {
    int length = atoi(arguments[0]), *total = fine(4);
    node *head = list(length);
    cl_kernel scale = given("scale", head, NULL);
    SET(scale, 1, INTS(3)[0]);
    run(scale, 1);
    head->next->value = 0;
    run(given("sum", head, total), 1);
    EQUAL(*total, (int)(3L * length * (length + 1) / 2 - 6));
    for (node *next; head; head = next) {
        next = head->next;
        clSVMFree(context, head);
    }
}

static void atomics(void) {
    node **head = fine(sizeof *head), *nodes = fine(600 * sizeof *nodes);
    *head = NULL;
    run(given("push", head, nodes), 600);
    int length = 0;
    for (node *at = *head; at; at = at->next)
        length += at->value;
    EQUAL(length, 600);
}

static void integers(void) {
    int *values = counted(1024), **starts = fine(3 * sizeof *starts), *to = fine(768 * sizeof(int));
    cl_kernel kernel = named("through_integer");
    SET(kernel, 0, values);
    run(kernel, 1024);
    EQUAL(values[1023], 7);
    for (int row = 0; row < 3; row++)
        starts[row] = counted(300) + 10 * row;
    run(given("rows", starts, to), 768);
    EQUAL(to[767], 276);
    starts[0] = fine(400);
    run(given("assign", starts, NULL), 1);
    EQUAL(starts[0][99], 110);
}

static void mapped(void) {
    int *values = coarse(4096), *to = coarse(4096), own[4];
    map(values, 4096);
    for (int index = 0; index < 1024; index++)
        values[index] = index;
    unmap(values);
    run(twice(values, to, 1024), 1024);
    map(to + 1000, 16);
    EQUAL(to[1001], 2002);
    unmap(to + 1000);
    copy(own, to + 4, sizeof own);
    EQUAL(own[1], 10);
}

static void under_buffers(void) {
    int *values = coarse(256);
    cl_mem buffer = MADE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 128, values + 32, &status));
    EQUAL(INFO(cl_bool, clGetMemObjectInfo, buffer, CL_MEM_USES_SVM_POINTER), CL_TRUE);
    cl_kernel kernel = named("count");
    SET(kernel, 0, buffer);
    run(kernel, 32);
    map(values + 32, 128);
    EQUAL(values[33], 2);
    unmap(values + 32);
    int *far = on_device(16), own[4];
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 16, 16, far, NO_EVENTS));
    copy(own, far, sizeof own);
    EQUAL(own[0], 5);
    OK(clReleaseMemObject(buffer));
    clSVMFree(context, values);
}

static void free_each(cl_command_queue from, cl_uint count, void **pointers, void *calls) {
    while (count--)
        clSVMFree(context, pointers[count]);
    ++*(int *)calls;
}

/* A blocking free comes after the launches before it, even those that have yet to start. */
static void freeing(void) {
    int *from = unified(32), *to = unified(32), calls = 0;
    memset(from, 1, 32);
    cl_event gate = MADE(clCreateUserEvent(context, &status));
    OK(clEnqueueNDRangeKernel(queue, twice(from, to, 8), 1, NULL, SIZES(8), NULL, 1, &gate, NULL));
    OK(USM(clMemBlockingFreeINTEL)(context, from));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
    EQUAL(to[7], 0x02020202);
    void *values = coarse(32);
    OK(launch(given("count", values, NULL), 8));
    OK(clEnqueueSVMFree(queue, 1, &values, free_each, &calls, NO_EVENTS));
    OK(clFinish(queue));
    EQUAL(calls, 1);
}

static void unified_commands(void) {
    int *far = on_device(32), *near = MADE(USM(clHostMemAllocINTEL)(context, NULL, 32, 64, &status)), own[8], other[8];
    cl_event event;
    OK(USM(clEnqueueMemsetINTEL)(queue, far, 1, 32, NO_EVENTS));
    OK(USM(clEnqueueMemFillINTEL)(queue, far + 4, INTS(5, 6), 8, 16, NO_EVENTS));
    OK(USM(clEnqueueMigrateMemINTEL)(queue, far, 32, CL_MIGRATE_MEM_OBJECT_HOST, NO_EVENTS));
    OK(USM(clEnqueueMemAdviseINTEL)(queue, far, 32, 0, NO_EVENTS));
    cl_kernel kernel = named("shift");
    OK(USM(clSetKernelArgMemPointerINTEL)(kernel, 0, far + 1));
    OK(USM(clSetKernelArgMemPointerINTEL)(kernel, 1, near));
    OK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, 4, INTS(CL_TRUE)));
    OK(launch(kernel, 8));
    OK(USM(clEnqueueMemcpyINTEL)(queue, CL_FALSE, own, near, 32, NO_EVENTS));
    OK(USM(clEnqueueMemcpyINTEL)(queue, CL_FALSE, other, own, 32, 0, NULL, &event));
    OK(clWaitForEvents(1, &event));
    EQUAL(INFO(cl_command_type, clGetEventInfo, event, CL_EVENT_COMMAND_TYPE), CL_COMMAND_MEMCPY_INTEL);
    EQUAL(other[0], 0x01010101);
    EQUAL(other[7], 6);
}

static void queries(void) {
    cl_mem_properties_intel combined[] = {CL_MEM_ALLOC_FLAGS_INTEL, CL_MEM_ALLOC_WRITE_COMBINED_INTEL, 0};
    char *far = MADE(USM(clDeviceMemAllocINTEL)(context, device, combined, 10, 0, &status));
    char *anywhere = MADE(USM(clSharedMemAllocINTEL)(context, NULL, NULL, 10, 0, &status));
#define ABOUT(type, pointer, name) INFO(type, USM(clGetMemAllocInfoINTEL), context, pointer, CL_MEM_ALLOC_##name##_INTEL)
    EQUAL(ABOUT(cl_uint, far + 9, TYPE), CL_MEM_TYPE_DEVICE_INTEL);
    EQUAL(ABOUT(void *, far + 9, BASE_PTR), far);
    EQUAL(ABOUT(size_t, far, SIZE), 10);
    EQUAL(ABOUT(cl_device_id, far, DEVICE), device);
    EQUAL(ABOUT(cl_ulong, far, FLAGS), CL_MEM_ALLOC_WRITE_COMBINED_INTEL);
    EQUAL(ABOUT(cl_uint, anywhere, TYPE), CL_MEM_TYPE_SHARED_INTEL);
    EQUAL(ABOUT(cl_device_id, anywhere, DEVICE), NULL);
    OK(USM(clMemFreeINTEL)(context, anywhere));
    void *others[] = {NULL, far + 10, anywhere, &far, fine(8)};
    for (int index = 0; index < 5; index++) {
        EQUAL(ABOUT(cl_uint, others[index], TYPE), CL_MEM_TYPE_UNKNOWN_INTEL);
        EQUAL(ABOUT(size_t, others[index], SIZE), 0);
    }
    EQUAL(INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL), 15);
    EQUAL(INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL), 0);
    EQUAL(INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES), 11);
}

/* Each of these calls fails. */
static void refusals(void) {
    cl_mem_properties_intel placed[] = {CL_MEM_ALLOC_FLAGS_INTEL, 1 << 1, 0}, unknown[] = {1, 1, 0};
    char *values = unified(64), own[8];
    REFUSED(USM(clHostMemAllocINTEL)(NULL, NULL, 8, 0, &status), CL_INVALID_CONTEXT);
    REFUSED(USM(clHostMemAllocINTEL)(context, NULL, 0, 0, &status), CL_INVALID_BUFFER_SIZE);
    REFUSED(USM(clHostMemAllocINTEL)(context, NULL, -1, 0, &status), CL_INVALID_BUFFER_SIZE);
    REFUSED(USM(clHostMemAllocINTEL)(context, NULL, 8, 3, &status), CL_INVALID_VALUE);
    REFUSED(USM(clHostMemAllocINTEL)(context, placed, 8, 0, &status), CL_INVALID_PROPERTY);
    REFUSED(USM(clSharedMemAllocINTEL)(context, device, unknown, 8, 0, &status), CL_INVALID_PROPERTY);
    REFUSED(USM(clDeviceMemAllocINTEL)(context, NULL, NULL, 8, 0, &status), CL_INVALID_DEVICE);
    EQUAL(USM(clMemFreeINTEL)(context, own), CL_INVALID_VALUE);
    EQUAL(USM(clEnqueueMemcpyINTEL)(queue, CL_TRUE, values, values + 4, 8, NO_EVENTS), CL_MEM_COPY_OVERLAP);
    EQUAL(USM(clEnqueueMemcpyINTEL)(queue, CL_TRUE, NULL, values, 8, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(USM(clEnqueueMemFillINTEL)(queue, values + 2, INTS(0), 4, 8, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(USM(clEnqueueMemFillINTEL)(queue, values, INTS(0), 3, 9, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(USM(clEnqueueMigrateMemINTEL)(queue, values, 8, 64, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(USM(clSetKernelArgMemPointerINTEL)(named("count"), 1, values), CL_INVALID_ARG_INDEX);
    EQUAL(clSetKernelArgSVMPointer(named("scale"), 1, values), CL_INVALID_ARG_VALUE);
    EQUAL(clSetKernelExecInfo(named("count"), CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, 4, INTS(1)), CL_INVALID_OPERATION);
    EQUAL(clSVMAlloc(context, CL_MEM_SVM_ATOMICS, 8, 0), NULL);
    EQUAL(clEnqueueSVMUnmap(queue, coarse(8), NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, coarse(8), 9, NO_EVENTS), CL_INVALID_VALUE);
    REFUSED(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 9, fine(8), &status), CL_INVALID_BUFFER_SIZE);
}

MAIN(SCENARIO(structs), SCENARIO(walked), SCENARIO(atomics), SCENARIO(integers), SCENARIO(mapped),
     SCENARIO(under_buffers), SCENARIO(freeing), SCENARIO(unified_commands), SCENARIO(queries), SCENARIO(refusals))
