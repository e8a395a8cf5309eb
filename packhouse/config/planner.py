"""The `planner` key."""

from pydantic import BaseModel, Field

from packhouse.config.documents import ChatEndpoint


class Planner(ChatEndpoint):
    """A language model that helps to read the questions that are sent with `planner: true`."""

    timeout: float = Field(5, gt=0, le=600)
    """Seconds to wait for a proposal. After that the question is answered without one."""
    concurrency: int = Field(4, ge=1, le=64)
    """How many proposals each worker requests at once."""


class PlannerSettings(BaseModel, use_attribute_docstrings=True):
    """The `planner` key, loaded on its own so that no other call needs its variables."""

    planner: Planner = Planner()
    """A language model that may rewrite a question, propose its query and choose among ambiguous names."""
