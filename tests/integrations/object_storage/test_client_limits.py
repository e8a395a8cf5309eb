import pytest

from packhouse.config.hosting import Store
from packhouse.errors import ConfigError, PackhouseError
from packhouse.integrations.object_storage.bucket import Bucket
from tests.mocking import mock_server


def bucket(host, config):
    options = {"endpoint_url": f"http://{host}", "key": "a-key", "secret": "a-secret", "config_kwargs": config}
    return Bucket(Store(url="s3://bucket/shop", options=options | {"client_kwargs": {"region_name": "us-east-1"}}))


@pytest.mark.parametrize(
    ("config", "attempts", "read_timeout"),
    [
        ({"signature_version": "s3v4"}, 3, 20),
        ({"retries": {"mode": "legacy"}, "read_timeout": 9}, 3, 9),
        ({"retries": {"max_attempts": 1}}, 2, 20),
    ],
)
def test_a_users_config_keeps_the_limits_that_it_does_not_set(config, attempts, read_timeout, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    requests = []
    with mock_server(lambda *request: requests.append(request) or (500, "")) as host:
        store = bucket(host, config)
        with pytest.raises(PackhouseError, match="cannot be used"), store.reaching():
            store.system.ls(store.path("folder"))
    used = store.system.s3.meta.config
    assert (len(requests), used.connect_timeout, used.read_timeout) == (attempts, 3, read_timeout)


@pytest.mark.parametrize("config", ["fast", {"retries": 5}])
def test_a_config_that_is_no_mapping_is_refused(config):
    with pytest.raises(ConfigError, match="write a mapping"):
        bucket("127.0.0.1:1", config)
