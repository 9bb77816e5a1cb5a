/* Fingerprints the records and the messages of an archive in a child process, which reports through a pipe. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "xxhash.h"

enum { ARCHIVE = 1 << 20, RECORDS = 7000000, MESSAGES = 600000, PARTS = 3 };

static unsigned char archive[ARCHIVE + 1024];
static uint64_t seed = 1;

static uint32_t next_random(void)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 33);
}

static uint64_t fingerprint_archive(void)
{
    uint64_t checksum = 0;
    for (int record = 0; record < RECORDS; record++) {
        const unsigned char *start = archive + next_random() % ARCHIVE;
        checksum += XXH64(start, 64 + next_random() % 448, 0);
    }
    for (int message = 0; message < MESSAGES; message++) {
        XXH64_state_t *state = XXH64_createState();
        if (!state)
            _exit(1);
        XXH64_reset(state, 0);
        for (int part = 0; part < PARTS; part++) {
            const unsigned char *start = archive + next_random() % ARCHIVE;
            XXH64_update(state, start, 64 + next_random() % 256);
        }
        checksum += XXH64_digest(state);
        XXH64_freeState(state);
    }
    return checksum;
}

int main(void)
{
    int channel[2], status;
    uint64_t checksum;
    for (size_t i = 0; i < sizeof archive; i++)
        archive[i] = (unsigned char)next_random();
    if (pipe(channel) != 0)
        return 1;
    pid_t child = fork();
    if (child < 0)
        return 1;
    if (child == 0) {
        checksum = fingerprint_archive();
        exit(write(channel[1], &checksum, sizeof checksum) != sizeof checksum);
    }
    close(channel[1]);
    if (read(channel[0], &checksum, sizeof checksum) != sizeof checksum || waitpid(child, &status, 0) < 0 || status)
        return 1;
    printf("%llu\n", (unsigned long long)checksum);
    return 0;
}
