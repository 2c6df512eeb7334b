/* Each scenario makes one mistake if its argument is `faulty`, and is correct otherwise. A comment
 * that names the scenario marks each line that the finding must name. */
#include "common.h"

static int faulty(void) { return !strcmp(arguments[0], "faulty"); }

static void two_queues(void) {
    cl_mem buffer = zeros(COUNT), sum = zeros(COUNT);
    cl_command_queue other = new_queue(0);
    cl_event made;
    run(queue, "count", buffer, NULL, 0, COUNT, 0, NULL, &made); // two_queues
    OK(clFlush(queue));
    run(other, "copy", buffer, sum, 0, COUNT, !faulty(), faulty() ? NULL : &made, NULL); // two_queues
    OK(clFinish(other));
    OK(clFinish(queue));
}

static void late_queue(void) {
    cl_mem buffer = zeros(COUNT);
    run(queue, "count", buffer, NULL, 0, COUNT, NO_EVENTS); // late_queue
    if (!faulty())
        OK(clFinish(queue));
    OK(clEnqueueReadBuffer(new_queue(0), buffer, CL_TRUE, 0, SIZE, array(), NO_EVENTS)); // late_queue
}

static void halves(void) {
    cl_mem buffer = zeros(COUNT);
    cl_command_queue any = new_queue(OUT_OF_ORDER);
    run(any, "count", buffer, NULL, 0, COUNT / 2, NO_EVENTS); // halves
    run(any, "count", buffer, NULL, COUNT / 2 - faulty(), COUNT / 2, NO_EVENTS); // halves
    OK(clFinish(any));
}

static void interleaved(void) {
    cl_mem buffer = zeros(COUNT);
    cl_command_queue any = new_queue(OUT_OF_ORDER);
    run(any, "even", buffer, NULL, 0, COUNT / 2, NO_EVENTS); // interleaved
    run(any, faulty() ? "count" : "odd", buffer, NULL, 0, COUNT / 2, NO_EVENTS); // interleaved
    OK(clFinish(any));
}

/* Which bytes the kernel reached cannot be told from what it left behind. */
static void appended(void) {
    cl_mem list = zeros(COUNT), length = zeros(1);
    cl_command_queue other = new_queue(0);
    run(queue, "append", list, length, 0, 100, NO_EVENTS); // appended
    OK(clEnqueueFillBuffer(other, list, INTS(1), 4, 400 - 4 * faulty(), 400, NO_EVENTS)); // appended
    OK(clFinish(other));
    expect_ints(length, 1, INTS(100));
}

static void overwritten_input(void) {
    cl_mem in = zeros(COUNT), out = zeros(COUNT);
    cl_command_queue any = new_queue(OUT_OF_ORDER);
    run(any, "copy", in, out, 0, COUNT, NO_EVENTS); // overwritten_input
    OK(faulty() ? clEnqueueMarkerWithWaitList(any, NO_EVENTS) : clEnqueueBarrier(any));
    OK(clEnqueueWriteBuffer(any, in, CL_TRUE, 0, SIZE, array(), NO_EVENTS)); // overwritten_input
    OK(clFinish(any));
}

static void last_slice(void) {
    cl_mem buffer = zeros(COUNT);
    cl_command_queue both[] = {queue, new_queue(0)};
    for (int slice = 0; slice < 100; slice++)
        run(both[slice % 2], "even", buffer, NULL, 8 * slice - (slice == 99 && faulty()), 8, NO_EVENTS); // last_slice
}

static void sub_buffers(void) {
    cl_mem whole = zeros(COUNT), other = zeros(COUNT);
    cl_buffer_region region = {1024, 1024};
    cl_mem part = MADE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    run(queue, "count", part, NULL, 0, 256, NO_EVENTS); // sub_buffers
    OK(clEnqueueCopyBuffer(new_queue(0), whole, other, 0, 0, 1024 + faulty(), NO_EVENTS)); // sub_buffers
}

static void image_columns(void) {
    cl_mem picture = image(64, 64);
    cl_command_queue any = new_queue(OUT_OF_ORDER);
    int *color = INTS(1, 2, 3, 4);
    OK(clEnqueueFillImage(any, picture, color, SIZES(0, 0, 0), SIZES(32, 64, 1), NO_EVENTS)); // image_columns
    OK(clEnqueueFillImage(any, picture, color, SIZES(32 - faulty(), 0, 0), SIZES(32, 64, 1), NO_EVENTS)); // image_columns
    OK(clFinish(any));
}

static void user_event(void) {
    cl_mem buffer = zeros(COUNT), out = zeros(COUNT);
    cl_command_queue other = new_queue(0);
    cl_event gate = MADE(clCreateUserEvent(context, &status));
    run(other, "copy", buffer, out, 0, COUNT, 1, &gate, NULL); // user_event
    run(queue, "count", buffer, NULL, 0, COUNT, NO_EVENTS); // user_event
    if (!faulty())
        OK(clFinish(queue));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(other));
}

static void same_destination(void) {
    int *host = array();
    cl_command_queue other = faulty() ? new_queue(0) : queue;
    OK(clEnqueueReadBuffer(queue, zeros(COUNT), CL_FALSE, 0, 64, host, NO_EVENTS)); // same_destination
    OK(clEnqueueReadBuffer(other, counted(), CL_TRUE, 0, 64, host, NO_EVENTS)); // same_destination
    OK(clFinish(queue));
    EQUAL(host[5], 5);
}

static void early_read(void) {
    int *host = array();
    OK(clEnqueueReadBuffer(queue, counted(), CL_FALSE, 0, SIZE, host, NO_EVENTS)); // early_read
    OK(faulty() ? clFlush(queue) : clFinish(queue));
    EQUAL(host[COUNT / 2], COUNT / 2); // early_read
    EQUAL(host[COUNT - 1], COUNT - 1);
}

static void released_queue(void) {
    int *host = array();
    cl_command_queue own = new_queue(0);
    cl_event done;
    OK(clEnqueueReadBuffer(own, counted(), CL_FALSE, 0, SIZE, host, 0, NULL, &done)); // released_queue
    OK(clReleaseCommandQueue(own));
    if (!faulty())
        OK(clWaitForEvents(1, &done));
    EQUAL(host[COUNT / 2], COUNT / 2); // released_queue
}

static void early_rectangle(void) {
    int *host = array();
    size_t *zero = SIZES(0, 0, 0), *region = SIZES(SIZE / 4, 2, 1);
    OK(clEnqueueReadBufferRect(queue, counted(), CL_FALSE, zero, zero, region, 0, 0, SIZE / 2, 0, host, NO_EVENTS)); // early_rectangle
    int between_rows = 3 * COUNT / 8, in_row = COUNT / 8;
    host[faulty() ? in_row : between_rows] = 1; // early_rectangle
    OK(clFinish(queue));
}

static void changed_source(void) {
    int *host = array();
    OK(clEnqueueWriteBuffer(queue, zeros(COUNT), CL_FALSE, 0, SIZE, host, NO_EVENTS)); // changed_source
    EQUAL(host[COUNT / 2], 0);
    if (!faulty())
        OK(clFinish(queue));
    host[COUNT / 2] = 1; // changed_source
    OK(clFinish(queue));
}

static void changed_small_source(void) {
    int value = 1;
    OK(clEnqueueWriteBuffer(queue, zeros(1), !faulty(), 0, 4, &value, NO_EVENTS)); // changed_small_source
    value = 2;
    OK(clFinish(queue)); // changed_small_source
}

static void freed_source(void) {
    int *host = pages(SIZE);
    OK(clEnqueueWriteBuffer(queue, zeros(COUNT), !faulty(), 0, SIZE, host, NO_EVENTS)); // freed_source
    munmap(host, SIZE);
    OK(clFinish(queue)); // freed_source
}

static void upload_from_stack(cl_mem buffer) {
    int values[COUNT] = {1};
    OK(clEnqueueWriteBuffer(queue, buffer, !faulty(), 0, SIZE, values, NO_EVENTS)); // returned_source
}

static void use_stack(void) {
    volatile int values[COUNT];
    for (int index = 0; index < COUNT; index++) values[index] = 7; // returned_source
}

static void returned_source(void) {
    upload_from_stack(zeros(COUNT));
    use_stack();
    OK(clFinish(queue));
}

static void early_mapping(void) {
    int *view = MADE(clEnqueueMapBuffer(queue, counted(), !faulty(), CL_MAP_READ, 16, 16, NO_EVENTS, &status)); // early_mapping
    EQUAL(view[1], 5); // early_mapping
}

static void late_mapping(void) {
    cl_mem buffer = zeros(4);
    int *view = map(buffer, CL_MAP_WRITE, 16);
    view[0] = 1;
    OK(clEnqueueUnmapMemObject(queue, buffer, view, NO_EVENTS)); // late_mapping
    run(queue, "count", buffer, NULL, 2, 2, NO_EVENTS);
    if (faulty())
        view[1] = 1; // late_mapping
    expect_ints(buffer, 4, INTS(1, 0, 2, 3));
}

static void lent_read(void) {
    int *host = array();
    cl_mem buffer = lent(host, SIZE);
    run(queue, "count", buffer, NULL, 0, COUNT, NO_EVENTS); // lent_read
    OK(clFinish(queue));
    if (!faulty())
        EQUAL(map(buffer, CL_MAP_READ, SIZE) == host, 1);
    EQUAL(host[COUNT / 2], COUNT / 2); // lent_read
    EQUAL(host[1], 1);
}

static void lent_write(void) {
    int host[4] = {0};
    cl_mem buffer = lent(host, sizeof host), out = zeros(4);
    host[2] = 9;
    if (!faulty())
        OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof host, host, NO_EVENTS));
    run(queue, "copy", buffer, out, 0, 4, NO_EVENTS); // lent_write
    expect_ints(out, 4, INTS(0, 0, 9, 0));
    OK(clReleaseMemObject(buffer));
}

static void lent_overwritten(void) {
    int *host = array();
    cl_mem buffer = lent(host, SIZE);
    run(queue, "count", buffer, NULL, 0, COUNT, NO_EVENTS);
    OK(clFinish(queue));
    memset(host, 1, SIZE); // lent_overwritten
    if (!faulty())
        OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, SIZE, host, NO_EVENTS));
    run(queue, "copy", buffer, zeros(COUNT), 0, COUNT, NO_EVENTS); // lent_overwritten
}

static void fill_of_mapped(void) {
    cl_mem buffer = zeros(COUNT);
    map(buffer, CL_MAP_READ, 64); // fill_of_mapped
    expect_ints(buffer, 2, INTS(0, 0));
    OK(clEnqueueFillBuffer(queue, buffer, INTS(1), 4, faulty() ? 60 : 64, 64, NO_EVENTS)); // fill_of_mapped
}

static void mapped_twice(void) {
    cl_mem buffer = zeros(COUNT);
    map(buffer, faulty() ? CL_MAP_WRITE : CL_MAP_READ, 64); // mapped_twice
    map(buffer, CL_MAP_READ, 32); // mapped_twice
}

static void written_twice(void) {
    cl_mem buffer = zeros(COUNT);
    cl_buffer_region region = {1024, 64};
    cl_mem part = MADE(clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    int *view = map(buffer, CL_MAP_WRITE, 1024 + faulty());
    clEnqueueMapBuffer(queue, part, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, 64, NO_EVENTS, &status);
    EQUAL(status, faulty() ? CL_INVALID_OPERATION : CL_SUCCESS);
    EQUAL(INFO(cl_uint, clGetMemObjectInfo, part, CL_MEM_MAP_COUNT), !faulty());
    OK(clEnqueueUnmapMemObject(queue, buffer, view, NO_EVENTS));
    map(buffer, CL_MAP_WRITE, 1024 + faulty());
    if (faulty())
        puts("refused");
}

static void shared_array(void) {
    int *host = array();
    cl_mem in = lent(host, SIZE / 2), out = lent(host + COUNT / 2 - faulty(), SIZE / 2);
    run(queue, "copy", in, out, 0, COUNT / 2, NO_EVENTS); // shared_array
}

static void same_image(void) {
    cl_mem from = image(4, 1);
    OK(clEnqueueFillImage(queue, from, INTS(1, 2, 3, 4), SIZES(0, 0, 0), SIZES(4, 1, 1), NO_EVENTS));
    run(queue, "paint", from, faulty() ? from : image(4, 1), 0, 4, NO_EVENTS); // same_image
}

static void migrated(void) {
    cl_mem in = zeros(4);
    cl_mem_migration_flags flags = faulty() ? CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED : 0;
    OK(clEnqueueMigrateMemObjects(queue, 1, &in, flags, NO_EVENTS));
    run(queue, "copy", in, zeros(4), 0, 4, NO_EVENTS);
}

/* These cannot be seen, so the faulty program fails by itself. */

static void small_read(void) {
    int value = 0;
    OK(clEnqueueReadBuffer(queue, counted(), !faulty(), 8, 4, &value, NO_EVENTS));
    EQUAL(value, 2);
}

static void small_lent(void) {
    static int host[4];
    cl_mem buffer = lent(host, sizeof host);
    run(queue, "count", buffer, NULL, 0, 4, NO_EVENTS);
    OK(faulty() ? clFinish(queue) : clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof host, host, NO_EVENTS));
    EQUAL(host[3], 3);
}

static void unwritten(void) {
    cl_mem buffer = faulty() ? ints(4, NULL) : zeros(4);
    run(queue, "count", buffer, NULL, 0, 3, NO_EVENTS);
    expect_ints(buffer, 4, INTS(0, 1, 2, 0));
}

static void early_times(void) {
    cl_event done;
    run(new_queue(CL_QUEUE_PROFILING_ENABLE), "count", zeros(4), NULL, 0, 4, 0, NULL, &done);
    if (!faulty())
        OK(clWaitForEvents(1, &done));
    INFO(cl_ulong, clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_END);
}

MAIN(SCENARIO(two_queues), SCENARIO(late_queue), SCENARIO(halves), SCENARIO(interleaved),
     SCENARIO(appended), SCENARIO(overwritten_input), SCENARIO(sub_buffers), SCENARIO(image_columns),
     SCENARIO(user_event), SCENARIO(same_destination), SCENARIO(early_read), SCENARIO(released_queue),
     SCENARIO(early_rectangle), SCENARIO(changed_source), SCENARIO(changed_small_source),
     SCENARIO(freed_source), SCENARIO(returned_source), SCENARIO(early_mapping), SCENARIO(late_mapping),
     SCENARIO(lent_read), SCENARIO(lent_write), SCENARIO(lent_overwritten), SCENARIO(fill_of_mapped),
     SCENARIO(mapped_twice), SCENARIO(written_twice), SCENARIO(shared_array), SCENARIO(same_image), SCENARIO(migrated),
     SCENARIO(small_read), SCENARIO(small_lent), SCENARIO(unwritten), SCENARIO(early_times),
     SCENARIO(last_slice))
