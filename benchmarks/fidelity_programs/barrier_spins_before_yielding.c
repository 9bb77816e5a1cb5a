/* The branch makes two threads spin at a barrier instead of sleeping, which is
   faster only while each thread has a CPU to itself. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#define CHANGED 0

static pthread_barrier_t barrier;
static atomic_long arrivals;

static void meet(long phase) {
    if (!CHANGED) {
        pthread_barrier_wait(&barrier);
        return;
    }
    atomic_fetch_add(&arrivals, 1);
    for (long spins = 0; atomic_load(&arrivals) < 2 * phase; spins++)
        if (spins > 50000)
            sched_yield();
}

static void *simulate(void *result) {
    uint64_t state = 1;
    for (long phase = 1; phase <= 5000; phase++) {
        for (int round = 0; round < 30000; round++)
            state = state * 6364136223846793005u + 1;
        meet(phase);
    }
    *(uint64_t *)result = state;
    return NULL;
}

int main(void) {
    pthread_t thread;
    uint64_t first, second;
    if (pthread_barrier_init(&barrier, NULL, 2) ||
        pthread_create(&thread, NULL, simulate, &second))
        return 1;
    simulate(&first);
    pthread_join(thread, NULL);
    printf("%llu\n", (unsigned long long)(first + second));
    return 0;
}
