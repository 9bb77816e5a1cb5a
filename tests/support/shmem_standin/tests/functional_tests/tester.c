/* Prints a computed table. ROCSHMEM_SLOWDOWN scales it, and the test named in CRASH fails whenever CRASH_NOW is set. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double latency_us(const char *test, long size);

int main(int argc, char **argv) {
    if (strcmp(argv[1], "-a") != 0) {
        fprintf(stderr, "Usage: tester -a NUMBER [SIZE]\n");
        return 1;
    }
    argc--, argv++;
    const char *tests[] = {"get", "put", "init", "alltoall"};
    const char *test = tests[atoi(argv[1])], *slowdown = getenv("ROCSHMEM_SLOWDOWN"), *crash = getenv("CRASH");
    printf("### Creating Test:\t%s\tB=ipc PE=2 W=1 Z=1 ###\n", test);
    if (argc < 3) return 0;
    printf("# Volume (B)   Msg Size (B)   # of timed Msgs   Latency (us)   Bandwidth (GB/s)   Msg Rate (Msg/s)\n");
    for (long size = 1024; size <= atol(argv[2]); size *= 2) {
        double latency = latency_us(test, size) * (slowdown ? atof(slowdown) : 1.0);
        printf("%-15ld%-15ld%-15d%20.2f%20.2f%20.2f\n", size, size, 10, latency, size / latency / 10, 1e6 / latency);
        if (crash && strcmp(crash, test) == 0 && getenv("CRASH_NOW")) {
            fflush(stdout);
            fprintf(stderr, "the device is on fire\n");
            return 1;
        }
    }
    return 0;
}
