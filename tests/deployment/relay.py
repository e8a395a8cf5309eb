"""A line to a server that breaks at a chosen byte, so that an outage in mid-run comes at the same place every time."""

import selectors
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx

_PORTS = {"http": 80, "bolt": 7687, "postgresql": 5432}


class Relay(ThreadingTCPServer):
    """`url` is the server's address, by way of the relay. `heard` is all that clients have sent."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Line)
        address = httpx.URL(url)
        self.target = address.host, address.port or _PORTS[address.scheme]
        self.url = str(address.copy_with(host="127.0.0.1", port=self.server_address[1]))
        self.heard, self.words, self.down, self.lock = bytearray(), [], False, threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    @contextmanager
    def cutting(self, *words, answered=None, then=None, lasting=True):
        """Once clients have sent the words in this order, the line is down until the block ends.

        The server gets the last request only up to its word. With `answered` it gets all of it, and the client gets
        that many bytes of the answer. `then` is called before the client notices. Without `lasting`, only that one
        connection breaks.
        """
        self.words, self.answered, self.then, self.lasting, self.cut = list(words), answered, then, lasting, False
        try:
            yield
            assert self.cut, "the line was never cut"
        finally:
            self.words, self.down = [], False

    def find_last_word(self, content):
        with self.lock:
            self.heard += content
            at = -1
            while self.words and (at := content.find(self.words[0], at + 1)) >= 0:
                self.words.pop(0)
            if at >= 0 and self.answered is None:
                self.down = self.lasting  # at once, so that no other connection slips a request through
            return at if at >= 0 else None

    def break_down(self):
        self.down, self.cut = self.lasting, True
        if self.then:
            self.then()


class _Line(BaseRequestHandler):
    def handle(self):
        relay, near, left = self.server, self.request, None
        with suppress(OSError), socket.create_connection(relay.target) as far, selectors.PollSelector() as ends:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ends.register(end, selectors.EVENT_READ)
            while content := (source := ends.select()[0][0].fileobj).recv(2**16):
                if source is near and (at := relay.find_last_word(content)) is not None:
                    if (left := relay.answered) is None:
                        far.sendall(content[:at])
                        return relay.break_down()
                elif relay.down:
                    break
                elif source is far and left is not None:
                    if len(content) > left:
                        near.sendall(content[:left])
                        return relay.break_down()
                    left -= len(content)
                (far if source is near else near).sendall(content)
        return None
