"""The routes that take a trace: replay, answer checks and feedback."""

from flask import Flask

from packhouse.core import api_schemas
from packhouse.reader import Caller, Reader
from packhouse.serving import api
from packhouse.serving.authentication import Authenticator
from packhouse_online.routing import RouteDecorator


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    route = RouteDecorator(app, authenticator)

    @route("GET", "/v1/traces/<trace>")
    def replayed(caller: Caller, trace: str) -> api.Trace:
        """Replay one of the caller's packs under today's access. Once its release is pruned, it gives 410."""
        return api.replay_trace(reader.release(), caller, trace).body()

    @route("POST", "/v1/verify")
    def verify(caller: Caller, body: api_schemas.Claim) -> api_schemas.Report:
        """Check an answer against the pack that it was written from."""
        return api.verify_answer(reader.release(), caller, body.trace, body.answer, body.question)

    @route("POST", "/v1/feedback")
    def give_feedback(caller: Caller, body: api_schemas.Feedback) -> api_schemas.Noted:
        """Record the fragments cited, a rating and an outcome."""
        return api.give_feedback(reader.release(), caller, body)
