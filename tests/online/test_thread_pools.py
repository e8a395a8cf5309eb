import os
import signal
import socket
import sys
from contextlib import ExitStack
from random import Random
from select import POLLIN, poll

from tests.support import running, until

SERVER = """
import sys, threading, time
from flask import Flask, request
from packhouse_online import server, thread_pools, wsgi_bridge

def make_app():
    app, answered, asleep = Flask(__name__), threading.Event(), threading.Event()
    app.config["MAX_CONTENT_LENGTH"] = 2**30
    app.add_url_rule("/v1/context", "context", lambda: request.get_data(), methods=["POST"])
    app.add_url_rule("/stall/<float:s>", "stall", lambda s: setattr(wsgi_bridge, "STALL_SECONDS", s) or "")
    app.add_url_rule("/v1/search", "search", lambda: str(answered.wait(600)))
    app.add_url_rule("/v1/packs/Order/1", "pack", lambda: "pack")
    app.add_url_rule("/v1/events", "events", lambda: answered.set() or request.get_data(), methods=["POST"])
    app.add_url_rule("/echo/<path:rest>", "echo", lambda rest: [rest, request.args["q"], request.headers["If-Match"]])
    app.add_url_rule("/sleep", "sleep", lambda: asleep.set() or time.sleep(1) or "slept")
    app.add_url_rule("/asleep", "asleep", lambda: str(asleep.wait(600)))
    thread_pools.MAX_WAITING, wsgi_bridge.STALL_SECONDS = 100, 600
    return app

if __name__ == "__main__":
    server.run(make_app, "127.0.0.1", int(sys.argv[-1]), 1)
"""


def connect(http):
    return socket.create_connection(("127.0.0.1", http.base_url.port), 60)


def test_questions_that_hang_hold_up_no_other_call_and_those_past_the_queue_are_told_to_retry(tmp_path):
    (tmp_path / "hanging.py").write_text(SERVER)
    body = b"x" * 3_000_000
    with running([sys.executable, tmp_path / "hanging.py"]) as http, ExitStack() as stack:
        questions = [stack.enter_context(connect(http)) for _ in range(130)]
        answers = poll()  # `select` takes no descriptor above 1,023
        for question in questions:
            answers.register(question, POLLIN)
            question.sendall(b"GET /v1/search HTTP/1.1\r\nHost: reader\r\n\r\n")
        until(lambda: len(answers.poll(0)) == 30)
        assert http.get("/v1/packs/Order/1").text == "pack"
        assert http.get("/v1/search").headers["Retry-After"] == "1"
        assert http.post("/v1/events", content=body).content == body
        assert sorted(question.recv(12)[-3:] for question in questions) == [b"200"] * 100 + [b"503"] * 30


def test_a_body_that_stalls_holds_up_nobody_and_is_ended(tmp_path):
    (tmp_path / "hanging.py").write_text(SERVER)
    head = b"POST /v1/context HTTP/1.1\r\nHost: reader\r\nContent-Length: %d\r\n\r\n"
    with running([sys.executable, tmp_path / "hanging.py"]) as http, ExitStack() as stack:
        small = [stack.enter_context(connect(http)) for _ in range(8)]
        for client in small:
            client.sendall(head % 2 + b"{")
        for size in (0, 1, 65_535, 65_536, 65_537, 131_072):
            body = Random(size).randbytes(size)
            assert http.post("/v1/context", content=body).content == body
            assert http.post("/v1/context", content=iter([body[:7], body[7:]])).content == body
        for client in small:
            client.sendall(b"}")
            assert client.recv(12).endswith(b"200")
        http.get("/stall/0.1")
        for sent in (0, 10, 65_536):
            with connect(http) as client, client.makefile("rb") as answer:
                client.sendall(head % 200_000 + b" " * sent)
                assert answer.read().startswith(b"HTTP/1.1 408")  # to the end, so the connection was closed too


def test_a_request_reaches_the_app_as_it_was_sent_and_is_finished_after_sigterm(tmp_path):
    (tmp_path / "hanging.py").write_text(SERVER)
    with running([sys.executable, tmp_path / "hanging.py"]) as http, connect(http) as client:
        headers = [("If-Match", '"1"'), ("If_Match", '"9"'), ("If-Match", '"2"'), ("User-Agent", "客户端".encode())]
        echoed = http.get("/echo/%E6%9D%8E%2520%3F+/%2E%2E", params={"q": "波 &%"}, headers=headers)
        assert echoed.json() == ["李%20?+/..", "波 &%", '"1","2"']
        assert http.get("/echo/a?q=", headers={"If-Match": "波".encode()}).json()[2] == "unreadable"
        assert (http.head("/v1/packs/Order/1").headers["Content-Length"], http.get("/%FF").status_code) == ("4", 404)
        client.sendall(b"GET /sleep HTTP/1.1\r\nHost: reader\r\n\r\n")
        http.get("/asleep")
        os.kill(http.pid, signal.SIGTERM)
        with client.makefile("rb") as answer:
            assert answer.read().endswith(b"slept")
