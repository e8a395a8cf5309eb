"""An event that waits for review takes access away at once, and gives none until it is accepted."""

import pytest

from tests.reader.live.test_writers import CONFIG, FILES, about
from tests.support import Site, event

BOBS = {"Order:1", "Parcel:p1", "Note:n1"}
DOUBTFUL = {"confidence": 0.1}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Site.built(tmp_path_factory.mktemp("queued"), CONFIG, FILES, "2024-02-01")


def visible(site, caller):
    return {entity for entity in BOBS if site.fragments(entity, sub=caller)}


@pytest.mark.parametrize("verdict", ["accept", "reject"])
@pytest.mark.parametrize(
    ("entity", "parts", "bob_keeps", "cy_gets"),
    [
        ("Order:1", {"set": {"owner": "cy", "colour": "red"}}, set(), BOBS),
        ("Order:1", {"set": {"owner": "cy", "total": "a lot"}}, set(), BOBS),
        ("Order:1", {"set": {"owner": "cy", "status": "shipped"}}, set(), BOBS),
        ("Order:1", {"set": {"owner": "cy"}, **DOUBTFUL}, set(), BOBS),
        ("Order:1", {"set": {"owner": ["cy"]}}, set(), set()),
        ("Order:1", {"delete": True, **DOUBTFUL}, set(), set()),
        ("Order:1", {"set": {"parcel": "p9", "colour": "red"}}, {"Order:1", "Note:n1"}, set()),
        ("Note:n1", {"unlink": about("Order:1"), **DOUBTFUL}, {"Order:1", "Parcel:p1"}, set()),
        ("Order:1", {"set": {"owner": "bob", "parcel": "p1", "status": "shipped"}}, BOBS, set()),
        ("Order:1", {"set": {"owner": "bob", "colour": "red"}}, BOBS, set()),
    ],
)
def test_only_what_revokes_applies_before_the_review(site, entity, parts, bob_keeps, cy_gets, verdict):
    assert site.send(event("e", entity, **parts)) == ["queued"]
    assert (visible(site, "bob"), visible(site, "cy")) == (bob_keeps, set())
    site.json("review", verdict, "e")
    expected = (bob_keeps, cy_gets) if verdict == "accept" else (BOBS, set())
    assert (visible(site, "bob"), visible(site, "cy")) == expected


def test_a_build_keeps_the_revocation_and_the_missing_state_completes_the_event(site):
    site.send(event("jump", "Order:1", "2025-07-03", set={"owner": "cy", "status": "shipped"}))
    site.send(event("doubt", "Order:2", "2025-07-03", set={"owner": "cy"}, **DOUBTFUL))
    site.build("2025-07-04")
    assert visible(site, "bob") == visible(site, "cy") == set() and not site.fragments("Order:2", sub="eve")
    assert site.data("Order:1", roles="staff")["status"] == "new"
    site.send(event("step", "Order:1", "2025-07-02", set={"status": "paid"}))
    site.json("review", "reject", "doubt")
    assert visible(site, "cy") == BOBS and site.fragments("Order:2", sub="eve")


def test_events_around_a_waiting_one_count_by_their_time(site):
    site.send(event("waits", "Order:1", "2025-07-03", set={"owner": "bob"}, **DOUBTFUL))
    site.send(event("earlier", "Order:1", "2025-07-02", set={"owner": "cy"}))
    assert visible(site, "bob") == visible(site, "cy") == set()
    site.send(event("later", "Order:1", "2025-07-04", set={"owner": "cy"}))
    assert visible(site, "cy") == BOBS
