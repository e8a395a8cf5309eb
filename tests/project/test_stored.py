"""What an earlier release stored must open whole. Never replace an archive here: add one for each new format."""

from pathlib import Path

import pytest

from tests.support import Site

SUPPORT = {"roles": "support", "sub": "agent"}


def holds_everything(site):
    assert site.data("Order:5", **SUPPORT) == {"status": "paid", "total": 51}
    assert site.data("Order:5", {"as_of": "2024-02-15"}, **SUPPORT) == {"status": "new", "total": 50}
    assert site.data("Order:4", **SUPPORT)["status"] == "new"  # its event was retracted
    assert site.fragments("Customer:cy", **SUPPORT) is None  # erased, and still in the source
    assert site.data("Customer:ann", **SUPPORT)["phone"] == "***"
    assert site.search("vouchers")[0]["text"] == "Vouchers never expire."
    assert [waiting["id"] for waiting in site.json("review")] == ["doubted"]
    assert site.client.get("/v1/sessions/s", headers=site.headers(**SUPPORT)).json["goal"] == "refund order 1"


@pytest.mark.parametrize("archive", sorted((Path(__file__).parent / "stored").glob("*.tar.xz")), ids=lambda a: a.name)
def test_a_stored_workspace_serves_and_builds_on(archive, tmp_path):
    site = Site.unpacked(archive, tmp_path)
    holds_everything(site)
    site.edit("items.csv", "tea", "teas")
    assert site.build().changes == {"entity changed": 1}
    holds_everything(site)
    paid = {"id": "paid", "entity": "Order:5", "at": "2024-03-02", "set": {"status": "paid"}}
    assert site.send(paid) == ["duplicate"]
