/* Shared memory of each kind, and the kernels of `kernels.cl`. */
#include "../platform/hosts/host.h"
#include <CL/cl_ext.h>

#define USM(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
#define FINE (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS)
#define POINT(kernel, index, pointer) OK(clSetKernelArgSVMPointer(kernel, index, pointer))

typedef struct node { struct node *next; int value; } node;
typedef struct { const int *from; int *to; int count; } job;

static inline void *fine(size_t size) { return clSVMAlloc(context, FINE, size, 0); }
static inline void *coarse(size_t size) { return clSVMAlloc(context, 0, size, 0); }
static inline void *on_device(size_t size) { return MADE(USM(clDeviceMemAllocINTEL)(context, device, NULL, size, 0, &status)); }
static inline void *unified(size_t size) { return MADE(USM(clSharedMemAllocINTEL)(context, device, NULL, size, 0, &status)); }

static inline cl_kernel named(const char *name) {
    static cl_program program;
    size_t size;
    if (!program)
        program = built(read_file("kernels.cl", &size), "-cl-std=CL3.0");
    return kernel_of(program, name);
}

/* A kernel whose first parameters are these pointers. */
static inline cl_kernel given(const char *name, void *first, void *second) {
    cl_kernel kernel = named(name);
    POINT(kernel, 0, first);
    if (second)
        POINT(kernel, 1, second);
    return kernel;
}

static inline void run(cl_kernel kernel, size_t items) {
    OK(launch(kernel, items));
    OK(clFinish(queue));
}

static inline cl_kernel twice(const int *from, int *to, int count) {
    cl_kernel kernel = named("twice");
    job work = {from, to, count};
    SET(kernel, 0, work);
    return kernel;
}

static inline int *counted(int count) {
    int *values = fine(count * sizeof(int));
    for (int index = 0; index < count; index++)
        values[index] = index + 1;
    return values;
}

/* The values from 1 to `length`, each in an allocation of its own. */
static inline node *list(int length) {
    node *head = NULL;
    for (int value = length; value > 0; value--) {
        node *new = fine(sizeof(node));
        *new = (node){head, value};
        head = new;
    }
    return head;
}

static inline void copy(void *to, const void *from, size_t size) {
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, to, from, size, NO_EVENTS));
}

static inline void map(void *pointer, size_t size) {
    OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, pointer, size, NO_EVENTS));
}

static inline void unmap(void *pointer) { OK(clEnqueueSVMUnmap(queue, pointer, NO_EVENTS)); }
