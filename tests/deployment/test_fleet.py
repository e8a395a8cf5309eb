"""Every service at once. The tests go on from one another, in any order."""

import pytest

from packhouse.errors import ConfigError, PackhouseError
from tests.deployment.fleet import fleet_of, status_event, stored_holds
from tests.deployment.servers import PASSWORD
from tests.support import holds, until

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def fleet(built_store, postgresql, s3, cluster, bolt, tmp_path_factory):
    builder = built_store.copy(tmp_path_factory.mktemp("fleet") / "builder")
    with fleet_of(builder, postgresql, s3, cluster, bolt) as fleet:
        yield fleet


def served(reader, path):
    return until(lambda: (answer := reader.get(path)).is_success and answer)


def test_two_readers_agree_after_an_event_a_publish_a_rollback_and_a_retraction(fleet):
    builder, in_neo4j = fleet.builder, "MATCH (n:Packhouse {id: 'Order:4'}) RETURN n.status"
    assert fleet.send(0, status_event("e1", "shipped")) == ["applied"]
    assert fleet.send(1, status_event("e1", "shipped")) == ["duplicate"]
    fleet.agree("Order/5", status="shipped")
    builder.edit("orders.csv", "4,bo,new", "4,bo,paid")
    builder.build()
    fleet.agree("Order/4", status="paid")
    assert fleet.cypher(in_neo4j) == [["paid"]]
    assert builder.cli("rollback").exit_code == 0
    fleet.agree("Order/4", status="new")
    assert fleet.cypher(in_neo4j) == [["new"]]
    assert builder.cli("retract", "e1").exit_code == 0
    fleet.agree("Order/5", status="new")
    for site, reader in zip(fleet.hosts, fleet.readers, strict=True):
        assert served(reader, "/v1/packs/Order/1?format=text").text == builder.text("Order:1", roles="support")
        found = served(reader, "/v1/search?q=vouchers").json()
        assert (found["status"], found["results"][0]["document"]) == ("ok", "refunds.md")
        with pytest.raises(ConfigError, match="mirrors"):
            site.build()


def test_what_is_erased_leaves_the_store_and_every_copy(fleet, s3):
    def copies():
        in_neo4j = fleet.cypher("MATCH (n:Packhouse {name: 'Cy Cooper'}) RETURN n.id")
        on_hosts = [holds(site.root, "Cy Cooper") for site in fleet.hosts]
        return [stored_holds(s3, fleet.name, "Cy Cooper"), bool(in_neo4j), *on_hosts]

    assert all(copies())
    assert fleet.builder.cli("erase", "Customer:cy", "--yes").exit_code == 0
    assert copies()[:2] == [False, False]
    fleet.agree("Customer/cy")
    fleet.ready()
    until(lambda: not any(copies()))
    assert not stored_holds(s3, fleet.name, PASSWORD) and not holds(fleet.builder.state.folder, PASSWORD)


def fades(fleet, part):
    patient, strict = fleet.readers
    until(lambda: patient.get("/readyz").json().get("lost") == [part])
    assert patient.get("/v1/packs/Order/1").status_code == 200
    until(lambda: f"without its {part} for" in strict.get("/v1/packs/Order/1").json().get("detail", ""))
    assert strict.get("/readyz").status_code == 503
    assert "\npackhouse_ready 0.0\n" in strict.get("/metrics").text


def test_stopping_postgresql_loses_nothing(fleet, postgresql):
    assert fleet.send(0, status_event("before", "packed", "Order:2")) == ["applied"]
    during = status_event("during", "packed", "Order:3")
    with postgresql.stopped():
        assert fleet.readers[0].post("/v1/events", json={"events": [during]}).status_code == 503
        with pytest.raises(PackhouseError, match="cannot be used"):
            fleet.builder.build()
        fleet.hosts[1].state.pointer.touch()  # as if a release arrived while the journal is away
        fades(fleet, "journal")
    fleet.ready()
    assert fleet.send(1, during) == ["applied"]
    fleet.agree("Order/2", status="packed")
    fleet.agree("Order/3", status="packed")


def test_stopping_the_store_loses_nothing(fleet, s3):
    fleet.builder.edit("customers.csv", "Ann Archer", "Ann Baker")
    with s3.stopped():
        fades(fleet, "store")
        with pytest.raises(PackhouseError, match="is live on this host"):
            fleet.builder.build()
    assert not fleet.builder.build().published
    fleet.ready()
    fleet.agree("Customer/ann", name="Ann Baker")
