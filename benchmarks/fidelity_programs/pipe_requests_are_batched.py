"""The branch sends requests to a child over a pipe in batches of eight instead of one by one."""

import os

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


request_reader, request_writer = os.pipe()
reply_reader, reply_writer = os.pipe()
child = os.fork()
if child == 0:
    os.close(request_writer)
    while requests := os.read(request_reader, 64):
        os.write(reply_writer, bytes(crunch(size * 4) % 256 for size in requests))
    os._exit(0)

batch = bytes([200] * (8 if CHANGED else 1))
total = 0
for _ in range(4_000 // len(batch)):
    os.write(request_writer, batch)
    total += sum(os.read(reply_reader, 64))
os.close(request_writer)
os.waitpid(child, 0)
print(total)
