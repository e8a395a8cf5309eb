"""A LangGraph agent that answers from a pack, has its draft checked, and hands over when it cannot mend it.

`model` is any function from chat messages to text, such as `lambda messages: chat.invoke(messages).content`.
"""

from collections.abc import Callable
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph

from packhouse.client import Client, Report

Messages = list[dict[str, str]]
MAX_DRAFTS = 2


class State(TypedDict, total=False):
    session: str
    question: str
    trace: str
    messages: Messages
    answer: str
    report: Report
    drafts: int


def build(packhouse: Client, model: Callable[[Messages], str]) -> Any:
    def fetch(state: State) -> State:
        packhouse.update_session(state["session"], step="answering")
        prompt = packhouse.prompt(state["question"], session=state["session"])
        messages = [{"role": message.role, "content": message.content} for message in prompt.messages]
        return {"trace": prompt.trace, "messages": messages, "drafts": 0}

    def draft(state: State) -> State:
        answer = model(state["messages"])
        report = packhouse.verify(state["trace"], answer, state["question"])
        flags = " ".join(f"{flag.text}: {flag.detail}" for flag in report.flags)
        again = [{"role": "assistant", "content": answer}, {"role": "user", "content": f"Mend this. {flags}"}]
        return {
            "answer": answer,
            "report": report,
            "messages": state["messages"] + again,
            "drafts": state["drafts"] + 1,
        }

    def finish(state: State) -> State:
        sound = state["report"].ok
        answer = state["answer"] if sound else "I cannot confirm that, so I am passing this to a colleague."
        packhouse.add_turn(state["session"], "user", state["question"])
        packhouse.add_turn(state["session"], "assistant", answer)
        packhouse.feedback(state["trace"], state["report"].cited, outcome="resolved" if sound else "escalated")
        return {"answer": answer}

    def after_draft(state: State) -> str:
        return "finish" if state["report"].ok or state["drafts"] == MAX_DRAFTS else "draft"

    graph = StateGraph(State)
    for node in (fetch, draft, finish):
        graph.add_node(node)
    graph.add_edge(START, "fetch").add_edge("fetch", "draft").add_edge("finish", END)
    return graph.add_conditional_edges("draft", after_draft).compile()
