"""The branch briefly copies part of a buffer halfway through, which raises only peak memory."""

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


buffer = bytearray(b"x") * 20_000_000
total = crunch(2_500_000)
total += len(buffer[:12_000_000] if CHANGED else memoryview(buffer)[:12_000_000])
print(total + crunch(2_500_000))
