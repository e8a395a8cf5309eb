"""The routes that take a trace: replay, answer checks and feedback."""

from flask import Flask

from packhouse.core import api_schemas
from packhouse.reader import Caller, Reader
from packhouse.serving.agent_state import feedback
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.traces.replay import Trace, replay, verify_traced_answer
from packhouse_online.auth import Authenticator
from packhouse_online.routing import Api


def register(app: Flask, reader: Reader, authenticator: Authenticator) -> None:
    api = Api(app, authenticator)

    @api("GET", "/v1/traces/<trace>")
    def replayed(who: Caller, trace: str) -> Trace:
        """Replay one of the caller's packs under today's access. Once its release is pruned, it gives 410."""
        return replay(reader.release(), who, trace).body()

    @api("POST", "/v1/verify")
    def verify(who: Caller, body: api_schemas.Claim) -> api_schemas.Report:
        """Check an answer against the pack that it was written from."""
        return verify_traced_answer(reader.release(), who, body.trace, body.answer, body.question)

    @api("POST", "/v1/feedback")
    def give_feedback(who: Caller, body: api_schemas.Feedback) -> api_schemas.Noted:
        """Record the fragments cited, a rating and an outcome."""
        return feedback.record_feedback(AgentStore(reader.release(), who), body)
