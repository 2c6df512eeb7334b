/* A list of cells for any device with coarse-grained memory. Its argument is `plain`, `open` or `gated`. */
#include "shared.h"

typedef struct cell { struct cell *next; float weight; } cell;

static const char *TEXT =
    "typedef struct cell { global struct cell *next; float weight; } cell;\n"
    "kernel void weigh(global cell *head, global float *total, int is_open) {\n"
    "    if (get_global_id(0) > 0) return;\n"
    "    global cell *last = head;\n"
    "    for (global cell *at = head->next; at; last = at, at = at->next)\n"
    "        at->weight += is_open ? get_local_size(0) : 0.5f;\n"
    "    head->next = last;\n"
    "    total[-1] = last->weight;\n"
    "}\n";

static void weighed(void) {
    cell *head = NULL;
    for (int index = 0; index < 14; index++) {
        cell *new = coarse(sizeof *new);
        copy(new, &(cell){head, index + 1}, sizeof *new);
        head = new;
    }
    float *totals = coarse(8);
    copy(totals, (float[2]){0}, 8);
    cl_kernel kernel = kernel_of(built(TEXT, ""), "weigh");
    int is_open = !strcmp(arguments[0], "open");
    POINT(kernel, 0, head);
    POINT(kernel, 1, totals + 1);
    SET(kernel, 2, is_open);
    cl_event gate = strcmp(arguments[0], "gated") ? NULL : MADE(clCreateUserEvent(context, &status));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(3000), NULL, !!gate, gate ? &gate : NULL, NULL));
    if (gate)
        OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
}

MAIN(SCENARIO(weighed))
