/* Loads the program binaries that its arguments name, and prints what `apply` makes of a 2. */
#include "../platform/hosts/host.h"

static cl_program load(const char *path, cl_program_binary_type type) {
    size_t size;
    const unsigned char *bytes = (unsigned char *)read_file(path, &size);
    cl_program program =
        MADE(clCreateProgramWithBinary(context, 1, &device, &size, &bytes, NULL, &status));
    EQUAL(INFO(cl_uint, clGetProgramBuildInfo, program, device, CL_PROGRAM_BINARY_TYPE), type);
    return program;
}

static void apply(cl_program program) {
    int x = 2;
    cl_kernel kernel = kernel_of(program, "apply");
    cl_mem buffer = ints(1, &x);
    SET(kernel, 0, buffer);
    OK(launch(kernel, 1));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof x, &x, NO_EVENTS));
    printf("%d\n", x);
}

static void executable(void) {
    cl_program program = load(arguments[0], CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    apply(program);
}

static void linked(void) {
    cl_program parts[] = {load(arguments[0], CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT),
                          load(arguments[1], CL_PROGRAM_BINARY_TYPE_LIBRARY)};
    apply(MADE(clLinkProgram(context, 0, NULL, NULL, 2, parts, NULL, NULL, &status)));
}

static void empty_buffer(void) {
    REFUSED(clCreateBuffer(context, 0, 0, NULL, &status), CL_INVALID_BUFFER_SIZE);
}

MAIN(SCENARIO(executable), SCENARIO(linked), SCENARIO(empty_buffer))
