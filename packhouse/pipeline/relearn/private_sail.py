"""Running Sail where no other user of the machine can reach it. `engines` runs this file as a process of its own.

Sail has no authentication and listens only on TCP. So the build talks to this process through a Unix socket in a
private folder, and this process passes the bytes on. Sail's port is in a network namespace of its own where the system
grants one. In any case it is closed as soon as this process has made its one connection.

It imports nothing of Packhouse, because only a process with a single thread can enter a user namespace.
"""

import ctypes
import fcntl
import os
import socket
import stat
import struct
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1
_ACCEPT_SECONDS = 60


def enter_private_network() -> None:
    """Raises OSError where the system does not allow it, and may then leave the process with no network at all."""
    user, group = os.geteuid(), os.getegid()
    library = ctypes.CDLL(None, use_errno=True)
    if library.unshare(_CLONE_NEWNET | (_CLONE_NEWUSER if user else 0)):
        raise OSError(ctypes.get_errno(), "unshare")
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def grants_private_network() -> bool:
    """Tried in a child. macOS has no namespaces, and Docker's and Ubuntu's default policies deny them."""
    if sys.platform != "linux":
        return False
    if (child := os.fork()) == 0:
        try:
            enter_private_network()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def sockets_on(address: tuple[str, int]) -> dict[int, Any]:
    """This process's sockets at `address`, by descriptor: each one's peer, or None for the one that listens."""
    found: dict[int, Any] = {}
    for descriptor in (int(path.name) for path in Path("/dev/fd").iterdir()):
        with suppress(OSError):  # it was closed meanwhile
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with socket.socket(fileno=os.dup(descriptor)) as own:
                    if own.getsockname() == address:
                        found[descriptor] = None
                        found[descriptor] = own.getpeername()
    return found


def connect_and_close_port(address: tuple[str, int], idle: socket.socket) -> socket.socket:
    """Gives the only connection that the server at `address`, in this process, will ever have.

    The listening socket `idle` takes the place of the server's, which therefore goes on waiting without an error.
    """
    connection = socket.create_connection(address)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    ours, deadline = connection.getsockname(), time.monotonic() + _ACCEPT_SECONDS
    while not any((sockets := sockets_on(address)).values()) and time.monotonic() < deadline:
        time.sleep(0)
    for descriptor, peer in sockets.items():
        if peer is None:
            os.dup2(idle.fileno(), descriptor)
    if list(sockets_on(address).values()) != [ours]:
        raise ConnectionError("Another process connected to Sail as it started, so Sail was stopped. Build again.")
    return connection


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    os._exit(0)


def _exit_with_build() -> None:
    os.read(sys.stdin.fileno(), 1)  # the build holds the other end, and writes nothing
    os._exit(0)


def main(listener: socket.socket) -> None:
    if grants_private_network():
        enter_private_network()
    threading.Thread(target=_exit_with_build, daemon=True).start()
    from pysail.spark import SparkConnectServer

    idle = socket.socket(socket.AF_UNIX)
    idle.bind(f"{listener.getsockname()}.idle")
    idle.listen()
    idle.setblocking(False)
    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    try:
        assert server.listening_address
        sail = connect_and_close_port(server.listening_address, idle)
    except OSError as error:
        os.write(sys.stderr.fileno(), f"{error}\n".encode())
        os._exit(1)  # at once, since a normal exit would let Sail finish what it was asked
    build, _ = listener.accept()
    listener.close()
    threading.Thread(target=_copy, args=[sail, build], daemon=True).start()
    _copy(build, sail)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
