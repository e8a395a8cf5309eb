"""The workspace's keys about agents, read once for each release that is opened."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, TypeVar

from packhouse.errors import ConfigError, RequestError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from packhouse.config.agents import AgentSettings
    from packhouse.core.state_paths import StatePaths
    from packhouse.reader.open_release import OpenRelease

Model = TypeVar("Model", bound="BaseModel")
log = logging.getLogger(__name__)
_WRONG = "packhouse.yml is wrong, and this call needs it. The reader's log says where."


def settings_of(release: OpenRelease) -> AgentSettings:
    return release.part(_of_release)


def _of_release(release: OpenRelease) -> AgentSettings:
    from packhouse.config.agents import AgentSettings

    return read_for_request(release.state, AgentSettings)


def read_for_request(state: StatePaths, model: type[Model]) -> Model:
    """Load some of the keys of packhouse.yml. If they are invalid, log why and raise a 503 error."""
    from packhouse.config.loader import load

    try:
        return load(state.folder.parent, model)
    except ConfigError as error:  # it may quote the file, which is not the caller's to read
        log.error("%s", error)
        raise RequestError(503, _WRONG) from None


def read_settings(state: StatePaths) -> AgentSettings:
    from packhouse.config.agents import AgentSettings
    from packhouse.config.loader import load

    return load(state.folder.parent, AgentSettings)
