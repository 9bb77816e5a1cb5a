/* The branch waits out each short delay by yielding in a loop instead of
   sleeping, so it burns CPU time only when nothing else wants the CPU. */
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define CHANGED 0
#define DELAY_NANOSECONDS 10000000

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void delay(void) {
    if (CHANGED) {
        int64_t deadline = now() + DELAY_NANOSECONDS;
        while (now() < deadline)
            sched_yield();
    } else {
        struct timespec pause = {0, DELAY_NANOSECONDS};
        nanosleep(&pause, NULL);
    }
}

int main(void) {
    uint64_t state = 1;
    for (int batch = 0; batch < 10; batch++) {
        for (long step = 0; step < 18000000; step++)
            state = state * 6364136223846793005u + 1;
        delay();
    }
    printf("%llu\n", (unsigned long long)state);
    return 0;
}
