"""The branch makes a server on a fixed Unix socket do 40% more work for each request."""

import os
import socket
import socketserver
import threading
from pathlib import Path

CHANGED = False


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"%d" % crunch(56_000 if CHANGED else 40_000))


def serve(server):
    while True:
        server.handle_request()


path = Path(os.environ["FIDELITY_SHARED"], "unix_server_works_harder.sock")
# Like many daemons, this one takes any socket that it finds to be stale.
path.unlink(missing_ok=True)
server = socketserver.UnixStreamServer(str(path), Handler)
threading.Thread(target=serve, args=(server,), daemon=True).start()
total = 0
for _ in range(100):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        total += int(client.recv(64))
print(total)
