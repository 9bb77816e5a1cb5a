/* The branch pins itself to its current CPU before it starts a second thread,
   so the two threads no longer run in parallel. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>

#define CHANGED 0

static uint64_t crunch(long steps) {
    uint64_t state = 1;
    for (long step = 0; step < steps; step++)
        state = state * 6364136223846793005u + 1;
    return state;
}

static void *run_side_task(void *result) {
    *(uint64_t *)result = crunch(110000000);
    return NULL;
}

int main(void) {
    if (CHANGED) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(sched_getcpu(), &cpus);
        if (sched_setaffinity(0, sizeof cpus, &cpus))
            return 1;
    }
    pthread_t thread;
    uint64_t side_result;
    if (pthread_create(&thread, NULL, run_side_task, &side_result))
        return 1;
    uint64_t result = crunch(220000000);
    pthread_join(thread, NULL);
    printf("%llu\n", (unsigned long long)(result + side_result));
    return 0;
}
