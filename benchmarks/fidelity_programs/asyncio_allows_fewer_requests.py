"""The branch allows five simulated requests at a time instead of eight."""

import asyncio

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


async def fetch(limit):
    async with limit:
        await asyncio.sleep(0.02)
    return crunch(12_000)


async def main():
    limit = asyncio.Semaphore(5 if CHANGED else 8)
    print(sum(await asyncio.gather(*(fetch(limit) for _ in range(80)))))


asyncio.run(main())
