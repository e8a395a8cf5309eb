import pytest


def state_of(site):
    folder = site.state.folder
    kept = [folder / "current.json", *(folder / "history").iterdir(), *(folder / "releases").glob("*/manifest.json")]
    return {path: path.read_bytes() for path in kept}


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("orders.csv", "id,customer,status,total,paid_at,shipped_at\n", "orders has 0 row(s), and had 5"),
        ("items.csv", "order,line,sku\n1,1,mug\n1,1,pot\n2,1,tea\n", "Item:1|1 (2 rows differ in sku)"),
        ("items.csv", "order,line,sku\n1,1,mug\n1,,pot\n2,1,tea\n", "items has 1 row(s) with nothing in order, line"),
    ],
)
def test_a_bad_extract_is_refused_and_changes_nothing(store, name, content, said):
    before = state_of(store)
    store.write({name: content})
    result = store.cli("build")
    assert result.exit_code == 1
    assert said in result.stderr and "r000001 is still live" in result.stderr
    assert state_of(store) == before
    assert not (store.root / ".packhouse/candidate").exists()
    assert "Item:1|2" in store.fragments("Order:1", roles="support")


def test_the_report_names_the_lost_rows_and_allow_loss_says_that_they_were_deleted(store):
    store.write({"items.csv": "order,line,sku\n1,1,mug\n"})
    assert "--allow-loss items" in store.cli("build").stderr
    page = (store.root / ".packhouse/reports/index.html").read_text()
    assert "<code>Item:1|2</code> <code>Item:2|1</code> <code>Item:3|1</code>" in page and "Item:1|1" not in page
    store.write({"items.csv": "order,line,sku\n"})
    assert "Did you mean 'items'?" in store.cli("build", "--allow-loss", "item").stderr
    assert store.json("build", "--allow-loss", "items")["warnings"] == ["items is empty."]
    assert store.fragments("Item:1|1", roles="support") is None


def test_an_emptied_document_folder_is_a_loss_too(store):
    for path in (store.root / "handbook").iterdir():
        path.unlink()
    assert "handbook has 0 row(s), and had 2" in store.cli("build").stderr


def test_edges_that_live_events_removed_are_no_loss(store):
    owners = [f"Customer:{name}" for name in ("ann", "ann", "bo", "bo", "cy")]
    events = [
        {"id": f"e{n}", "entity": f"Order:{n}", "at": "2024-03-01", "unlink": {"type": "PLACED_BY", "to": customer}}
        for n, customer in enumerate(owners, 1)
    ]
    assert store.send(*events) == ["applied"] * 5
    assert store.build().counts["edges"] == 4
