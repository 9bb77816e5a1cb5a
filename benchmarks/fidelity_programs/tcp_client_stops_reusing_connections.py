"""The branch opens a new connection for each request to its own server on a fixed port."""

import os
import socket
import threading

CHANGED = False

REQUESTS = 600
PER_CONNECTION = 1 if CHANGED else 100


def crunch(steps):
    total = 0
    for step in range(steps):
        total = (total * 31 + step) % 1_000_003
    return total


def serve(listener):
    for _ in range(REQUESTS // PER_CONNECTION):
        connection, _address = listener.accept()
        with connection:
            for _ in range(PER_CONNECTION):
                connection.recv(1)
                connection.sendall(bytes([crunch(5_000) % 256]))


address = ("127.0.0.1", int(os.environ["FIDELITY_PORT"]))
with socket.socket() as listener:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(address)
    listener.listen()
    server = threading.Thread(target=serve, args=(listener,), daemon=True)
    server.start()
    total = 0
    for _ in range(REQUESTS // PER_CONNECTION):
        with socket.create_connection(address, timeout=10) as client:
            for _ in range(PER_CONNECTION):
                client.sendall(b"?")
                total += client.recv(1)[0]
            # Let the server close first, so that no client port is left in TIME_WAIT.
            client.recv(1)
    server.join()
print(total)
