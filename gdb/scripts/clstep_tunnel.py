"""Connects a debugger to a port that wants a secret first, which neither debugger can send itself."""

from __future__ import annotations

import os
import select
import signal
import socket
import tempfile

VARIABLE = "CLSTEP_SECRET"
# How many seconds the debugger may take to connect to the tunnel.
PATIENCE = 60


def open_tunnel(address: str) -> str:
    """Gives the path of a private socket that leads to HOST:PORT, for one connection."""
    host, _, port = address.rpartition(":")
    if VARIABLE not in os.environ:
        raise OSError(f"set {VARIABLE} to the secret that `clstep debug` has printed")
    remote = socket.create_connection((host.strip("[]"), int(port)))
    remote.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    remote.sendall(os.environ[VARIABLE].encode())
    if remote.recv(1) != b"+":
        raise OSError(f"{address} has refused the secret in {VARIABLE}")
    path = os.path.join(tempfile.mkdtemp(), "tunnel")
    with remote, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen(1)
        # A thread would not do: gdb holds Python's lock while it waits for some replies.
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                relay(accept_once(listener, path), remote)
            finally:
                os._exit(0)
    return path


def accept_once(listener: socket.socket, path: str) -> socket.socket:
    listener.settimeout(PATIENCE)
    try:
        return listener.accept()[0]
    finally:
        os.unlink(path)
        os.rmdir(os.path.dirname(path))


def relay(local: socket.socket, remote: socket.socket) -> None:
    while True:
        for source in select.select([local, remote], [], [])[0]:
            data = source.recv(1 << 16)
            if not data:
                return
            (remote if source is local else local).sendall(data)
