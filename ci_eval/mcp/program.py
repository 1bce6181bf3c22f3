"""Run by path, as the program that an agent takes for its server. It joins its input and output to the relay."""

import json
import os
import socket
import sys
import threading
from contextlib import suppress

_PIECE = 2**16


def _send_input(relay: socket.socket) -> None:
    with suppress(OSError):
        while piece := os.read(0, _PIECE):
            relay.sendall(piece)
        relay.shutdown(socket.SHUT_WR)


def main(address_file: str, *arguments: str) -> None:
    # Another user can read a command line, so the token is in a file.
    with open(address_file, encoding="ascii") as file:
        port, token = file.read().split()
    relay = socket.socket()
    relay.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    relay.connect(("127.0.0.1", int(port)))
    relay.sendall(f"{token}\n{json.dumps([arguments, dict(os.environ)])}\n".encode())
    threading.Thread(target=_send_input, args=[relay], daemon=True).start()
    with suppress(OSError):
        while piece := relay.recv(_PIECE):
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
