/* Indexes each day of a request log by address, by client and by status. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "stb_ds.h"

enum { DAYS = 12, ADDRESSES = 30000, CLIENTS = 200000, REQUESTS = 40000, STATUSES = 2 };

typedef struct { char *key; int *value; } Address;
typedef struct { int key; int value; } Client;

static char addresses[ADDRESSES][192];
static uint64_t seed = 1;

static uint32_t random_below(uint32_t limit)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 33) % limit;
}

static uint64_t index_day(void)
{
    Address *by_address = NULL;
    Client *by_client = NULL;
    int *by_status[STATUSES] = {0};
    uint64_t checksum = 0;
    sh_new_arena(by_address);
    for (int request = 0; request < REQUESTS; request++) {
        char *address = addresses[random_below(ADDRESSES)];
        ptrdiff_t slot = shgeti(by_address, address);
        if (slot < 0) {
            shput(by_address, address, NULL);
            slot = shlen(by_address) - 1;
        }
        arrput(by_address[slot].value, request);
        int client = (int)random_below(CLIENTS);
        int visits = hmget(by_client, client);
        hmput(by_client, client, visits + 1);
        uint32_t status = random_below(STATUSES);
        arrput(by_status[status], request);
    }
    for (ptrdiff_t i = 0; i < shlen(by_address); i++) {
        checksum = checksum * 31 + (uint64_t)arrlast(by_address[i].value) + arrlenu(by_address[i].value);
        arrfree(by_address[i].value);
    }
    for (int status = 0; status < STATUSES; status++) {
        checksum = checksum * 31 + arrlenu(by_status[status]);
        arrfree(by_status[status]);
    }
    checksum += hmlenu(by_client);
    shfree(by_address);
    hmfree(by_client);
    return checksum;
}

int main(void)
{
    uint64_t checksum = 0;
    for (int i = 0; i < ADDRESSES; i++) {
        unsigned shop = random_below(750), item = random_below(1000000);
        snprintf(addresses[i], sizeof addresses[i],
                 "/catalogue/europe/shops/%04u/departments/household/items/%06u/reviews?order=newest&page=%d"
                 "&language=en&currency=EUR&source=newsletter&campaign=winter-clearance",
                 shop, item, i % 40);
    }
    for (int day = 0; day < DAYS; day++)
        checksum = checksum * 31 + index_day();
    printf("%llu\n", (unsigned long long)checksum);
    return 0;
}
