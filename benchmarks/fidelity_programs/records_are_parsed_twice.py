"""The branch parses each JSON document a second time to check it."""

import json

CHANGED = False

records = [{"id": n, "name": f"item {n}", "sizes": [n, n + 1, n + 2]} for n in range(300)]
total = 0
for _ in range(380):
    text = json.dumps(records)
    total += len(json.loads(text))
    if CHANGED:
        assert len(json.loads(text)) == len(records)
print(total)
