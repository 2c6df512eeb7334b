/* Correct programs that a careless check would harm or accuse. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static cl_event download(cl_command_queue on, int *host) {
    cl_event done;
    OK(clEnqueueReadBuffer(on, counted(), CL_FALSE, 0, SIZE, host, 0, NULL, &done));
    return done;
}

static void polling(void) {
    int *first = array(), *second = array();
    cl_event done = download(queue, first);
    while (INFO(cl_int, clGetEventInfo, done, CL_EVENT_COMMAND_EXECUTION_STATUS) != CL_COMPLETE) {}
    expect_counted(first);
    done = download(new_queue(CL_QUEUE_PROFILING_ENABLE), second);
    cl_ulong end;
    while (clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL)) {}
    expect_counted(second);
}

static sem_t called;

static void on_end(cl_event event, cl_int state, void *host) {
    expect_counted(host);
    sem_post(&called);
}

static void on_release(cl_mem buffer, void *host) { on_end(NULL, 0, host); }

static void callbacks(void) {
    int *first = array(), *second = array(), *third = array();
    sem_init(&called, 0, 0);
    OK(clSetEventCallback(download(queue, first), CL_COMPLETE, on_end, first));
    cl_event gate = MADE(clCreateUserEvent(context, &status));
    OK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    OK(clSetEventCallback(download(queue, second), CL_COMPLETE, on_end, second));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    cl_mem buffer = counted();
    OK(clSetMemObjectDestructorCallback(buffer, on_release, third));
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, SIZE, third, NO_EVENTS));
    OK(clReleaseMemObject(buffer));
    OK(clFlush(queue));
    for (int count = 0; count < 3; count++)
        sem_wait(&called);
}

static void indirect_waits(void) {
    int *host[] = {array(), array(), array(), array()};
    cl_command_queue any = new_queue(OUT_OF_ORDER);
    download(queue, host[0]);
    expect_ints(zeros(1), 1, INTS(0));
    expect_counted(host[0]);

    cl_event marker, second_marker;
    download(any, host[1]);
    OK(clEnqueueMarker(any, &marker));
    OK(clEnqueueMarkerWithWaitList(queue, 1, &marker, &second_marker));
    OK(clWaitForEvents(1, &second_marker));
    expect_counted(host[1]);

    download(any, host[2]);
    for (int count = 0; count < 100; count++)
        OK(clEnqueueFillBuffer(any, ints(1, NULL), INTS(0), 4, 0, 4, NO_EVENTS));
    OK(clFinish(any));
    expect_counted(host[2]);
}

static cl_mem shared;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused) {
    cl_command_queue own = new_queue(0);
    int *host = array();
    for (int round = 0; round < 20; round++) {
        cl_event done = download(own, host);
        OK(clWaitForEvents(1, &done));
        expect_counted(host);
        memset(host, 0, SIZE);
        pthread_mutex_lock(&turn);
        run(own, "even", shared, NULL, 0, 1, NO_EVENTS);
        OK(clFinish(own));
        pthread_mutex_unlock(&turn);
    }
    return NULL;
}

static void *finish(void *unused) {
    OK(clFinish(queue));
    return NULL;
}

static void threads(void) {
    pthread_t all[5];
    int *host = array();
    shared = zeros(2);
    download(queue, host);
    for (int index = 0; index < 5; index++)
        pthread_create(&all[index], NULL, index ? work : finish, NULL);
    for (int index = 0; index < 5; index++)
        pthread_join(all[index], NULL);
    expect_counted(host);
    expect_ints(shared, 1, INTS(80));
}

static sigjmp_buf recovery;
static struct sigaction displaced;
static volatile int *forbidden, passed_on;

static void recover(int signal) { siglongjmp(recovery, 1); }

static void pass_on(int signal, siginfo_t *info, void *state) {
    passed_on++;
    if (displaced.sa_flags & SA_SIGINFO)
        displaced.sa_sigaction(signal, info, state);
    else
        displaced.sa_handler(signal);
}

static void fault_during_download(void) {
    int *host = array();
    download(queue, host);
    if (!sigsetjmp(recovery, 1))
        EQUAL(*forbidden, -1);
    OK(clFinish(queue));
    expect_counted(host);
}

static void handlers(void) {
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, recover);
    fault_during_download();
    struct sigaction later = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &later, &displaced);
    fault_during_download();
    EQUAL(passed_on, 1);
    sigaction(SIGSEGV, &displaced, NULL);
    fault_during_download();
    EQUAL(passed_on, 1);
}

static int status_of_child(void (*body)(int *), int *host) {
    int result;
    if (!fork()) {
        body(host);
        exit(0);
    }
    wait(&result);
    return result;
}

static void read_zeros(int *host) { EQUAL(read(open("/dev/zero", O_RDONLY), host, SIZE), SIZE); }

static void crash(int *host) { *(volatile int *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void forks(void) {
    int *host = array();
    OK(clEnqueueWriteBuffer(queue, zeros(COUNT), CL_FALSE, 0, SIZE, host, NO_EVENTS));
    EQUAL(status_of_child(read_zeros, host), 0);
    EQUAL(WTERMSIG(status_of_child(crash, host)), SIGSEGV);
    OK(clFinish(queue));
}

static void save(const int *host) { EQUAL(write(fileno(tmpfile()), host, SIZE), SIZE); }

static void system_calls(void) {
    int *in = array(), *out = array();
    download(queue, in);
    OK(clFinish(queue));
    save(in);
    OK(clEnqueueWriteBuffer(queue, zeros(COUNT), CL_FALSE, 0, SIZE, in, NO_EVENTS));
    save(in);
    cl_mem from = lent(in, SIZE), to = lent(out, SIZE);
    run(queue, "copy", from, to, 0, COUNT, NO_EVENTS);
    OK(clFinish(queue));
    save(in);
    save(map(to, CL_MAP_READ | CL_MAP_WRITE, SIZE));
    expect_counted(out);
    read_zeros(out);
    OK(clEnqueueUnmapMemObject(queue, to, out, NO_EVENTS));
    run(queue, "count", to, NULL, 0, COUNT, NO_EVENTS);
    OK(clFinish(queue));
    OK(clReleaseMemObject(to));
    read_zeros(out);
}

/* Data passes through the host's memory from command to command, with one wait at the end. */
static void relay(void) {
    static const int constant[COUNT] = {1};
    int *between = array(), *result = array();
    cl_mem pinned = MADE(clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, SIZE, NULL, &status));
    cl_mem middle = zeros(COUNT);
    int *view = MADE(clEnqueueMapBuffer(queue, pinned, CL_FALSE, CL_MAP_WRITE, 0, SIZE, NO_EVENTS, &status));
    OK(clEnqueueWriteBuffer(queue, middle, CL_FALSE, 0, SIZE, constant, NO_EVENTS));
    download(queue, between);
    OK(clEnqueueWriteBuffer(queue, middle, CL_FALSE, 0, SIZE, between, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, middle, CL_FALSE, 0, SIZE, view, NO_EVENTS));
    OK(clEnqueueUnmapMemObject(queue, pinned, view, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, pinned, CL_FALSE, 0, SIZE, result, NO_EVENTS));
    OK(clReleaseMemObject(pinned));
    OK(clFinish(queue));
    expect_counted(between);
    expect_counted(result);
}

static void neighbours(void) {
    int *host = array();
    cl_mem buffer = counted();
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 4, SIZE - 8, host + 1, NO_EVENTS));
    host[0] = 0;
    host[COUNT - 1] = COUNT - 1;
    OK(clFinish(queue));
    expect_counted(host);

    int *kept = map(buffer, CL_MAP_WRITE, 8);
    int *next = MADE(clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_WRITE, 8, 8, NO_EVENTS, &status));
    kept[0] = 7;
    OK(clFinish(queue));
    next[0] = 9;
    OK(clEnqueueUnmapMemObject(queue, buffer, next, NO_EVENTS));
    kept[1] = 8;
    OK(clEnqueueUnmapMemObject(queue, buffer, kept, NO_EVENTS));
    expect_ints(buffer, 4, INTS(7, 8, 9, 3));
}

static void readers(void) {
    cl_mem in = counted();
    cl_command_queue any = new_queue(OUT_OF_ORDER);
    int *host = array();
    for (int count = 0; count < 3; count++) {
        run(any, "copy", in, zeros(COUNT), 0, COUNT, NO_EVENTS);
        OK(clEnqueueWriteBuffer(any, zeros(COUNT), CL_FALSE, 0, SIZE, host, NO_EVENTS));
    }
    expect_ints(in, 2, INTS(0, 1));
    OK(clFinish(any));
}

static void source_behind_user_event(void) {
    int *host = array();
    cl_mem buffer = zeros(COUNT);
    cl_event gate = MADE(clCreateUserEvent(context, &status));
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, SIZE, host, 1, &gate, NULL));
    memset(host, 0xff, SIZE);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    expect_ints(buffer, 1, INTS(-1));
}

/* With a look at every open mapping for each command, this would hardly end. */
static void keep_many_open(cl_mem buffer, size_t count) {
    int **views = calloc(count, sizeof *views), value;
    cl_kernel kernel = kernel_of(built(KERNELS, ""), "count");
    SET(kernel, 0, buffer);
    for (size_t index = 0; index < count; index++) {
        size_t offset = 8 * index + 4;
        views[index] = MADE(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, offset, 4, NO_EVENTS, &status));
        *views[index] = index;
    }
    EQUAL(INFO(cl_uint, clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT), count);
    for (size_t index = 0; index < count; index++) {
        OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 8 * index, 4, INTS(7), NO_EVENTS));
        if (index % 16 == 0)
            OK(clEnqueueNDRangeKernel(queue, kernel, 1, SIZES(2 * index), SIZES(1), NULL, NO_EVENTS));
    }
    for (size_t step = 0; step < count; step++) {
        size_t index = step * 7919 % count;
        OK(clEnqueueUnmapMemObject(queue, buffer, views[index], NO_EVENTS));
        OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 8 * index + 4, 4, &value, NO_EVENTS));
        EQUAL(value, index);
    }
    expect_ints(buffer, 4, INTS(0, 0, 7, 1));
}

static void many_mappings(void) {
    size_t count = 50000;
    keep_many_open(ints(2 * count, pages(8 * count)), count);
    keep_many_open(lent(pages(8 * count), 8 * count), count);
}

MAIN(SCENARIO(polling), SCENARIO(callbacks), SCENARIO(indirect_waits), SCENARIO(threads),
     SCENARIO(handlers), SCENARIO(forks), SCENARIO(system_calls), SCENARIO(relay),
     SCENARIO(neighbours), SCENARIO(readers), SCENARIO(source_behind_user_event),
     SCENARIO(many_mappings))
