/* Correct programs that a careless tool would hang, starve or rob of their output. */
#include "host.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define ADD "kernel void add(global int *v) { v[get_global_id(0)] += 1; }"
#define OVERRUN "kernel void overrun(global int *v) { v[get_global_id(0) + 1] = 1; }"

static cl_kernel on_new_buffer(const char *text, const char *name, size_t count, cl_mem *buffer) {
    cl_kernel kernel = kernel_of(built(text, ""), name);
    int *zeros = calloc(count, sizeof(int));
    *buffer = ints(count, zeros);
    free(zeros);
    SET(kernel, 0, *buffer);
    return kernel;
}

static _Atomic int is_done;

static void *count_aloud(void *unused) {
    int count = 0;
    for (; !is_done; usleep(200)) {
        printf("tick %d\n", count++);
        fflush(stdout);
    }
    printf("%d ticks\n", count);
    return NULL;
}

/* A thread prints while the kernel of the argument does. */
static void chatter(void) {
    cl_mem buffer;
    size_t size;
    cl_kernel kernel = on_new_buffer(read_file(arguments[0], &size), "k", 4, &buffer);
    pthread_t thread;
    pthread_create(&thread, NULL, count_aloud, NULL);
    OK(launch(kernel, 4));
    OK(clFinish(queue));
    is_done = 1;
    pthread_join(thread, NULL);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void CL_CALLBACK launch_in_turn(cl_event event, cl_int state, void *kernel) {
    pthread_mutex_lock(&turn);
    OK(launch(kernel, 2));
    pthread_mutex_unlock(&turn);
    is_done = 1;
}

/* A callback enqueues, once it has got a lock that the main thread holds while it enqueues. */
static void callback(void) {
    alarm(120);
    cl_mem buffer;
    cl_kernel kernel = on_new_buffer(ADD, "add", 2, &buffer);
    cl_event gate = MADE(clCreateUserEvent(context, &status)), filled;
    OK(clEnqueueFillBuffer(queue, buffer, INTS(5), 4, 0, 8, 1, &gate, &filled));
    OK(clSetEventCallback(filled, CL_COMPLETE, launch_in_turn, kernel));
    pthread_mutex_lock(&turn);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(launch(kernel, 2));
    pthread_mutex_unlock(&turn);
    while (!is_done)
        usleep(1000);
    expect_ints(buffer, 2, INTS(7, 7));
}

/* Sixty launches on 16 MiB wait for a user event. Prints the most memory that was used, in MiB. */
static void backlog(void) {
    cl_mem buffer;
    cl_kernel kernel = on_new_buffer(ADD, "add", 4 << 20, &buffer);
    cl_event gate = MADE(clCreateUserEvent(context, &status));
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    for (int count = 0; count < 60; count++)
        OK(launch(kernel, 1));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    expect_ints(buffer, 1, INTS(60));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss >> 10);
}

/* Closes every descriptor that it did not open, as a daemon does, and opens files of its own. */
static void closing(void) {
    cl_mem buffer;
    OK(launch(on_new_buffer(ADD, "add", 2, &buffer), 2));
    OK(clFinish(queue));
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    for (int count = 0; count < 16; count++)
        open("own.txt", O_WRONLY | O_CREAT | O_APPEND, 0644);
    const char *text = "kernel void k(global int *v) { printf(\"%d\\n\", v[2]); }";
    OK(launch(on_new_buffer(text, "k", 2, &buffer), 1));
    OK(clFinish(queue));
}

static void overrun(cl_kernel kernel, int times) {
    while (times--)
        OK(launch(kernel, 2));
    OK(clFinish(queue));
}

/* Meets one fault twice, three times in a child, and once more. Then it ends as the argument says. */
static void repeating(void) {
    cl_mem buffer;
    cl_kernel kernel = on_new_buffer(OVERRUN, "overrun", 2, &buffer);
    overrun(kernel, 2);
    if (fork() == 0) {
        overrun(kernel, 3);
        _exit(0);
    }
    wait(NULL);
    overrun(kernel, 1);
    if (!strcmp(arguments[0], "_exit"))
        _exit(0);
    if (!strcmp(arguments[0], "interrupt"))
        raise(SIGINT);
}

MAIN(SCENARIO(chatter), SCENARIO(callback), SCENARIO(backlog), SCENARIO(closing),
     SCENARIO(repeating))
