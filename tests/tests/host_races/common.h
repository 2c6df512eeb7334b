/* Buffers and kernels for the programs of this folder. */
#include <sys/mman.h>

#include "../platform/hosts/host.h"

#define COUNT 16384
#define SIZE (COUNT * sizeof(int))
#define OUT_OF_ORDER CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE

static const char *const KERNELS =
    "#define I get_global_id(0)\n"
    "kernel void count(global int *to) { to[I] = I; }\n"
    "kernel void even(global int *to) { to[2 * I] += 1; }\n"
    "kernel void odd(global int *to) { to[2 * I + 1] += 1; }\n"
    "kernel void copy(global int *from, global int *to) { to[I] = from[I]; }\n"
    "kernel void append(global int *list, global int *length) { list[atomic_inc(length)] = 1; }\n"
    "kernel void paint(read_only image2d_t from, write_only image2d_t to) {\n"
    "    write_imagei(to, (int2)(I, 0), read_imagei(from, (int2)(I, 0)));\n"
    "}\n";

/* It starts within a page, as most arrays do. */
static inline int *array(void) { return calloc(COUNT, sizeof(int)); }

static inline void *pages(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static inline cl_mem zeros(size_t count) { return ints(count, array()); }

/* Each element is its index. */
static inline cl_mem counted(void) {
    int *values = array();
    for (int index = 0; index < COUNT; index++)
        values[index] = index;
    return ints(COUNT, values);
}

static inline void expect_counted(const int *values) {
    for (int index = 0; index < COUNT; index++)
        EQUAL(values[index], index);
}

static inline cl_mem lent(void *host, size_t size) {
    return MADE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, host, &status));
}

static inline cl_mem image(size_t width, size_t height) {
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    return MADE(clCreateImage2D(context, 0, &format, width, height, 0, NULL, &status));
}

static inline cl_command_queue new_queue(cl_command_queue_properties flags) {
    return MADE(clCreateCommandQueue(context, device, flags, &status));
}

static inline int *map(cl_mem buffer, cl_map_flags flags, size_t size) {
    return MADE(clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, size, NO_EVENTS, &status));
}

/* `second` is null for a kernel with one parameter. */
static inline void run(cl_command_queue on, const char *name, cl_mem first, cl_mem second,
                       size_t offset, size_t items, cl_uint count, cl_event *after, cl_event *event) {
    static cl_program program;
    program = program ? program : built(KERNELS, "");
    cl_kernel kernel = kernel_of(program, name);
    SET(kernel, 0, first);
    if (second)
        SET(kernel, 1, second);
    OK(clEnqueueNDRangeKernel(on, kernel, 1, &offset, &items, NULL, count, after, event));
    OK(clReleaseKernel(kernel));
}
