/* What the host programs of the tests share. Each runs the scenario that its argument names. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EQUAL(actual, expected) equal(#actual, (long)(actual), (long)(expected), __LINE__)
#define OK(call) EQUAL(call, CL_SUCCESS)
/* For a call that makes an object, and whose last argument is `&status`. */
#define MADE(call) ({ __auto_type made = (call); OK(status); made; })
#define REFUSED(call, code) ((call), EQUAL(status, code))
#define INFO(type, function, ...) \
    ({ type value; OK(function(__VA_ARGS__, sizeof value, &value, NULL)); value; })
#define SIZES(...) ((size_t[]){__VA_ARGS__})
#define INTS(...) ((int[]){__VA_ARGS__})
#define NO_EVENTS 0, NULL, NULL
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static _Thread_local cl_int status;
static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
/* The arguments after the scenario's name. */
static char **arguments;

static inline void equal(const char *text, long actual, long expected, int line) {
    if (actual != expected) {
        fprintf(stderr, "line %d: %s is %ld, not %ld\n", line, text, actual, expected);
        exit(70);
    }
}

static inline cl_program from_text(const char *text) {
    return MADE(clCreateProgramWithSource(context, 1, &text, NULL, &status));
}

static inline cl_program built(const char *text, const char *options) {
    cl_program program = from_text(text);
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
}

static inline cl_kernel kernel_of(cl_program program, const char *name) {
    return MADE(clCreateKernel(program, name, &status));
}

/* A buffer of ints, never written if there are none to start with. */
static inline cl_mem ints(size_t count, int *values) {
    cl_mem_flags flags = values ? CL_MEM_COPY_HOST_PTR : 0;
    return MADE(clCreateBuffer(context, flags, count * sizeof(int), values, &status));
}

static inline cl_int launch(cl_kernel kernel, size_t items) {
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, NO_EVENTS);
}

static inline void expect_ints(cl_mem buffer, size_t count, const int *expected) {
    int actual[count];
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof actual, actual, NO_EVENTS));
    for (size_t index = 0; index < count; index++)
        EQUAL(actual[index], expected[index]);
}

/* The whole of a file, with a NUL after it; null if there is no such file. */
static inline char *read_file(const char *path, size_t *size) {
    static char bytes[1 << 22];
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    *size = fread(bytes, 1, sizeof bytes - 1, file);
    bytes[*size] = 0;
    fclose(file);
    return bytes;
}

struct scenario {
    const char *name;
    void (*run)(void);
};
#define SCENARIO(name) {#name, name}

#define MAIN(...)                                                                    \
    int main(int count, char **words) {                                              \
        struct scenario all[] = {__VA_ARGS__, {NULL, NULL}}, *scenario = all;        \
        while (scenario->name && count > 1 && strcmp(scenario->name, words[1]))      \
            scenario++;                                                              \
        EQUAL(count > 1 && scenario->name, 1);                                       \
        arguments = words + 2;                                                       \
        OK(clGetPlatformIDs(1, &platform, NULL));                                    \
        OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));          \
        context = MADE(clCreateContext(NULL, 1, &device, NULL, NULL, &status));      \
        queue = MADE(clCreateCommandQueue(context, device, 0, &status));             \
        scenario->run();                                                             \
        OK(clReleaseCommandQueue(queue));                                            \
        OK(clReleaseContext(context));                                               \
    }
