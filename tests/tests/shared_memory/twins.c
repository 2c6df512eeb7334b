/* Each scenario has one fault if its argument is `faulty`, and none otherwise. A comment with its
   name marks each line that the finding must show, here and in `kernels.cl`. */
#include "shared.h"

#define FAULTY (!strcmp(arguments[0], "faulty"))

static volatile int seen;

static void out_of_order(void) {
    queue = MADE(clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status));
}

static void order(void) {
    if (!FAULTY)
        OK(clEnqueueBarrierWithWaitList(queue, NO_EVENTS));
}

/* So many that further ones have no pages of their own. */
static void crowd(void) { list(2000); }

static void struct_overrun(void) {
    int *to = fine((FAULTY ? 999 : 1000) * sizeof(int)); // struct_overrun
    run(twice(counted(1000), to, 1000), 1024);
}

static void underrun(void) { run(given("shift", counted(9) + (FAULTY ? 0 : 1), fine(32)), 8); }

static void short_node(void) {
    node *head = list(3);
    head->next->next = fine(FAULTY ? 8 : sizeof(node)); // short_node
    head->next->next->next = NULL;
    run(given("sum", head, fine(4)), 1);
}

static void short_row(void) {
    int **starts = fine(3 * sizeof *starts);
    for (int row = 0; row < 3; row++)
        starts[row] = counted(FAULTY && row == 1 ? 255 : 256);
    run(given("rows", starts, fine(768 * sizeof(int))), 768);
}

static void freed_argument(void) {
    int *from = counted(9);
    cl_kernel kernel = given("shift", from + 1, fine(32));
    if (FAULTY)
        clSVMFree(context, from); // freed_argument
    run(kernel, 8);
}

static void freed_node(void) {
    node *head = list(3), *last = head->next->next;
    if (!FAULTY)
        head->next->next = NULL;
    clSVMFree(context, last); // freed_node
    list(10);
    run(given("sum", head, fine(4)), 1);
}

static void host_pointer(void) {
    static int own[9];
    int *shared = counted(9);
    run(given("shift", (FAULTY ? own : shared) + 1, fine(32)), 8);
}

static void still_mapped(void) {
    int *from = coarse(36);
    map(from, 36);
    if (!FAULTY)
        unmap(from);
    run(given("shift", from + 1, fine(32)), 8);
}

static void unwritten_device(void) {
    int *from = on_device(4096); // unwritten_device
    OK(USM(clEnqueueMemFillINTEL)(queue, from, INTS(1), 4, FAULTY ? 4092 : 4096, NO_EVENTS));
    run(twice(from, unified(4096), 1024), 1024);
}

static void unwritten_copy(void) {
    int *first = coarse(32), *second = coarse(32);
    copy(first, counted(8), FAULTY ? 28 : 32);
    copy(second, first, 32);
    run(twice(second, fine(32), 8), 8);
}

static void unwritten_node(void) {
    node *head = list(2), last = {NULL, 3};
    head->next->next = on_device(sizeof last); // unwritten_node
    copy(head->next->next, &last, FAULTY ? sizeof last.next : sizeof last);
    run(given("sum", head, fine(4)), 1);
}

static void racing_nodes(void) {
    node *head = list(3);
    cl_kernel kernel = given("scale", head, NULL);
    SET(kernel, 1, INTS(2)[0]);
    run(kernel, FAULTY ? 2 : 1);
}

static void racing_rows(void) {
    int **starts = fine(2 * sizeof *starts), *first = counted(600), *second = counted(600);
    starts[0] = first;
    starts[1] = FAULTY ? first + 299 : second;
    run(given("number_rows", starts, NULL), 600);
}

static void racing_struct(void) {
    int *values = counted(2049);
    run(twice(values, values + (FAULTY ? 1 : 1024), 1024), 1024);
}

static void unmapped_write(void) {
    int *values = coarse(36); // unmapped_write
    map(values, 36);
    if (FAULTY)
        unmap(values);
    values[2] = 5; // unmapped_write
    if (!FAULTY)
        unmap(values);
    int *to = fine(32);
    run(given("shift", values + 1, to), 8);
    EQUAL(to[2], 5);
}

static void unmapped_read(void) {
    int *values = coarse(32);
    run(given("count", values, NULL), 8);
    if (!FAULTY)
        map(values, 32);
    EQUAL(values[3], 4); // unmapped_read
}

static void beside_mapping(void) {
    int *values = coarse(1 << 20);
    map(values, FAULTY ? 4096 : 1 << 20);
    values[100000] = 1; // beside_mapping
    unmap(values);
}

static void unmapped_among_many(void) {
    crowd();
    int *values = coarse(36), *to = fine(32); // unmapped_among_many
    map(values, 36);
    if (FAULTY)
        unmap(values);
    values[2] = 5;
    if (!FAULTY)
        unmap(values);
    run(given("shift", values + 1, to), 8);
    EQUAL(to[2], 5);
}

static void device_read(void) {
    int *values = FAULTY ? on_device(32) : unified(32);
    run(given("count", values, NULL), 8);
    EQUAL(values[3], 4); // device_read
}

static void early_result(void) {
    int *values = unified(1 << 20);
    OK(launch(given("count", values, NULL), 1 << 18)); // early_result
    if (!FAULTY)
        OK(clFinish(queue));
    seen = values[0]; // early_result
    OK(clFinish(queue));
}

/* The valid twin uses the bytes that follow the results, in the same page. */
static void beside_result(void) {
    int *values = unified(32);
    OK(launch(given("count", values, NULL), 7));
    values[FAULTY ? 6 : 7] = 0; // beside_result
    OK(clFinish(queue));
}

static void early_copy(void) {
    int *from = on_device(32), *to = unified(32);
    run(given("count", from, NULL), 8);
    OK(USM(clEnqueueMemcpyINTEL)(queue, !FAULTY, to, from, 32, NO_EVENTS));
    seen = to[1]; // early_copy
    OK(clFinish(queue));
}

static void unordered_launches(void) {
    out_of_order();
    int *between = unified(4096);
    OK(launch(given("count", between, NULL), 1024)); // unordered_launches
    order();
    run(twice(between, unified(4096), 1024), 1024); // unordered_launches
}

/* The valid twin's launches write the two halves. */
static void unordered_halves(void) {
    out_of_order();
    int *values = on_device(4096);
    OK(launch(given("count", values, NULL), 512));
    run(given("count", values + (FAULTY ? 511 : 512), NULL), 512);
}

static void unordered_nodes(void) {
    out_of_order();
    node *head = list(5);
    cl_kernel kernel = given("scale", head->next, NULL);
    SET(kernel, 1, INTS(2)[0]);
    OK(launch(kernel, 1));
    order();
    OK(clEnqueueSVMMemFill(queue, &head->next->next->value, INTS(0), 4, 4, NO_EVENTS)); // unordered_nodes
    OK(clFinish(queue));
}

/* Atomics need no order among themselves. */
static void unordered_atomics(void) {
    out_of_order();
    int *total = counted(1);
    OK(launch(given("tally", total, NULL), 8));
    run(given(FAULTY ? "count" : "tally", total, NULL), 1);
}

static void early_free(void) {
    int *values = on_device(32);
    OK(launch(given("count", values, NULL), 8)); // early_free
    OK((FAULTY ? USM(clMemFreeINTEL) : USM(clMemBlockingFreeINTEL))(context, values)); // early_free
}

static void unordered_free(void) {
    out_of_order();
    void *values = coarse(32);
    OK(launch(given("count", values, NULL), 8));
    order();
    OK(clEnqueueSVMFree(queue, 1, &values, NULL, NULL, NO_EVENTS)); // unordered_free
    OK(clFinish(queue));
}

static void host_after_free(void) {
    int *values = unified(32); // host_after_free
    if (FAULTY)
        OK(USM(clMemBlockingFreeINTEL)(context, values)); // host_after_free
    values[1] = 1; // host_after_free
}

static void copy_of_mapped(void) {
    int *values = coarse(64), own[16];
    map(values, 32);
    if (!FAULTY)
        unmap(values);
    copy(own, values, 64); // copy_of_mapped
}

static void double_free(void) {
    void *values = fine(8);
    clSVMFree(context, values);
    clSVMFree(context, FAULTY ? values : NULL);
}

static void inner_free(void) { USM(clMemFreeINTEL)(context, (char *)unified(8) + (FAULTY ? 4 : 0)); }

static void other_free(void) { clSVMFree(context, FAULTY ? unified(8) : fine(8)); }

static void long_copy(void) {
    int own[9] = {0};
    USM(clEnqueueMemcpyINTEL)(queue, CL_TRUE, on_device(32), own, FAULTY ? 36 : 32, NO_EVENTS);
}

static void fill_after_free(void) {
    void *values = coarse(8);
    if (FAULTY)
        clSVMFree(context, values);
    clEnqueueSVMMemFill(queue, values, INTS(0), 4, 8, NO_EVENTS);
    OK(clFinish(queue));
}

MAIN(SCENARIO(struct_overrun), SCENARIO(underrun), SCENARIO(short_node), SCENARIO(short_row),
     SCENARIO(freed_argument), SCENARIO(freed_node), SCENARIO(host_pointer), SCENARIO(still_mapped),
     SCENARIO(unwritten_device), SCENARIO(unwritten_copy), SCENARIO(unwritten_node), SCENARIO(racing_nodes),
     SCENARIO(racing_rows),
     SCENARIO(racing_struct), SCENARIO(unmapped_write), SCENARIO(unmapped_read), SCENARIO(beside_mapping),
     SCENARIO(unmapped_among_many), SCENARIO(device_read), SCENARIO(early_result), SCENARIO(beside_result),
     SCENARIO(early_copy), SCENARIO(unordered_launches), SCENARIO(unordered_halves), SCENARIO(unordered_nodes),
     SCENARIO(unordered_atomics), SCENARIO(early_free), SCENARIO(unordered_free), SCENARIO(host_after_free),
     SCENARIO(copy_of_mapped), SCENARIO(double_free), SCENARIO(inner_free), SCENARIO(other_free),
     SCENARIO(long_copy), SCENARIO(fill_after_free))
