"""The branch makes a producer wait for each item to be consumed, so the two no longer overlap."""

import multiprocessing

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def consume(connection):
    while connection.recv() is not None:
        connection.send(crunch(60_000))


if __name__ == "__main__":
    context = multiprocessing.get_context("fork")
    near_end, far_end = context.Pipe()
    consumer = context.Process(target=consume, args=(far_end,), daemon=True)
    consumer.start()
    replies = []
    for _ in range(36):
        near_end.send(crunch(100_000))
        if CHANGED:
            replies.append(near_end.recv())
    while len(replies) < 36:
        replies.append(near_end.recv())
    near_end.send(None)
    consumer.join()
    print(sum(replies))
