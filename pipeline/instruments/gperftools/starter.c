/* Starts gperftools' CPU profiler in every process and thread of a program.
 *
 * Preloaded by itself, the profiler does not follow a fork, loses its samples at _exit, and leaves a timer behind that
 * kills the next program after an exec. With a timer for each thread, the kernel removes the timers at an exec, but
 * each thread must be registered. Every process writes files whose paths start with $PERF_COMPARE_PROFILE.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int ProfilerStart(const char *file);
void ProfilerStop(void);
void ProfilerRegisterThread(void);

static char prefix[PATH_MAX - 64];
/* The process whose profile is being recorded. The child of a vfork shares this variable, and must not stop it. */
static pid_t profiled;

static void start(void) {
    char file[PATH_MAX];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(file, sizeof file, "%s.%d-%ld-%ld.samples", prefix, getpid(), (long)now.tv_sec, now.tv_nsec);
    profiled = ProfilerStart(file) ? getpid() : 0;
}

/* Writes the profile, and returns whether there was one. The profiler's own message is kept out of the output. */
static int stop(void) {
    if (!__sync_bool_compare_and_swap(&profiled, getpid(), 0))
        return 0;
    int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3), nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (errors >= 0)
        dup2(nowhere, STDERR_FILENO);
    ProfilerStop();
    if (errors >= 0)
        dup2(errors, STDERR_FILENO);
    close(errors);
    close(nowhere);
    return 1;
}

/* The profile is written before a fork, since the child would otherwise inherit its samples and its file. */
static __thread int was_stopped_for_fork;

static void before_fork(void) { was_stopped_for_fork = stop(); }

static void in_parent(void) {
    if (was_stopped_for_fork)
        start();
}

static void in_child(void) {
    if (was_stopped_for_fork) {
        ProfilerRegisterThread();
        start();
    }
}

__attribute__((constructor)) static void at_start(void) {
    const char *path = getenv("PERF_COMPARE_PROFILE");
    if (path && snprintf(prefix, sizeof prefix, "%s", path) < (int)sizeof prefix) {
        pthread_atfork(before_fork, in_parent, in_child);
        start();
    }
}

__attribute__((destructor)) static void at_exit(void) { stop(); }

void _exit(int status) {
    stop();
    for (;;)
        syscall(SYS_exit_group, status);
}

void _Exit(int status) { _exit(status); }

struct thread_start {
    void *(*function)(void *);
    void *argument;
};

static void *in_thread(void *allocated) {
    struct thread_start thread = *(struct thread_start *)allocated;
    free(allocated);
    ProfilerRegisterThread();
    return thread.function(thread.argument);
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
    __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
    struct thread_start *thread = malloc(sizeof *thread);
    if (!thread)
        return EAGAIN;
    *thread = (struct thread_start){function, argument};
    int error = create(id, attributes, in_thread, thread);
    if (error)
        free(thread);
    return error;
}
