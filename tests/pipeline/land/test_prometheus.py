"""What is sent to Prometheus. Its real answers are tested in tests/decisions."""

import json

import pytest

from packhouse.errors import ConfigError
from packhouse.pipeline.land import land
from tests.mocking import mock_server
from tests.pipeline.land.landing import workspace


def test_a_token_may_end_in_a_line_break_and_a_mangled_one_is_named(tmp_path):
    sent = []

    def answer(request, _):
        sent.append(request.headers["Authorization"])
        return 200, json.dumps({"status": "success", "data": {"resultType": "vector", "result": []}})

    def land_with(token):
        settings = {"url": f"http://{host}", "queries": {"n": "up"}, "token": token}
        land(workspace(tmp_path, {}, {"s": {"prometheus": settings}}))

    with mock_server(answer) as host:
        land_with("hunter2\n")
        with pytest.raises(ConfigError, match=r"sources\.s\.prometheus\.token: a key holds no"):
            land_with("“hunter2”")
    assert sent == ["Bearer hunter2"]
