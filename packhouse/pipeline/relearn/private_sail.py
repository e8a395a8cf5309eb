"""Runs Sail so that no other user of the machine can reach it. `spark_engines` runs this file as a subprocess.

Sail has no authentication and listens only on TCP. So the build talks to this process through a Unix socket in a
private folder, and this process forwards the bytes. Sail's port is in its own network namespace, if the system allows
one. Either way, the port is closed as soon as this process has made its one connection.

It imports nothing from Packhouse, because only a single-threaded process can enter a user namespace.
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
    """Move this process into its own network namespace.

    Raises OSError if denied, possibly leaving it with no network.
    """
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
    """Test in a child process whether network namespaces are allowed. macOS, Docker and Ubuntu do not, by default."""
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
    """Map the descriptor of each of this process's sockets at `address` to its peer, or to None if it is listening."""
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
    """Connect to this process's server at `address`, and then close its port to further connections.

    The listening socket `idle` replaces the server's own, so that the server keeps waiting without an error.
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
    """Start Sail, and forward the build's connection on `listener` to it."""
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
