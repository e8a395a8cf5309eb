"""A stand-in for somebody else's HTTP service."""

from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def mock_server(answer):
    """Gives its host and port. `answer(request, body)` gives a status and a text, or 0 to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, text = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if status:
                self.send_response(status)
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(text.encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
