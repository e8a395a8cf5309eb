"""Two workspaces that differ only in what `ANN` may not see: rows, fields, edges, steps, documents, rules and state."""

from tests.serving.callers import agent, mark_erased
from tests.support import Site, event

ANN = {"sub": "ann", "org": "a", "customer": "ann", "roles": "buyer", "scope": "events:write decisions:simulate"}
STAFF = {"sub": "staff", "org": "a", "roles": ["staff", "buyer"], "scope": "events:write"}
CONFIG = """
embedding: MODEL
access: {default: {any: ["roles:staff"]}, always: ["org:{org}"]}
sources:
  customers: {path: customers.csv}
  orders: {path: orders.csv}
  items: {path: items.csv}
  words: {path: words.csv}
entities:
  Customer:
    source: customers
    key: id
    label: "{name}"
    access: {any: ["roles:staff", "customer:{id}"]}
    restricted: {tier: {any: ["roles:staff"]}, referrer: {any: ["roles:staff"]}}
  Order:
    source: orders
    key: id
    fields: [status, total]
    access: {any: ["roles:staff", "customer:{customer}"]}
    restricted: {risk: {any: ["roles:staff"]}, flagged_at: {any: ["roles:staff"]}}
    evidence: {documents: [handbook, internal], queries: [refund]}
  Item: {source: items, key: id, access: {any: ["roles:staff", "customer:{owner}"]}}
relations:
  - {type: PLACED_BY, source: orders, from: {Order: id}, to: {Customer: customer}}
  - {type: REFERRED_BY, source: customers, from: {Customer: id}, to: {Customer: referrer}}
  - {type: ITEM_OF, source: items, from: {Item: id}, to: {Order: order}}
events:
  steps: {source: orders, entity: {Order: id}, columns: {paid: paid_at, flagged: flagged_at}}
documents:
  handbook: {path: handbook, access: everyone}
  internal: {path: internal}
glossaries:
  words: {source: words, term: term, definition: meaning, aliases: alias, access: {any: ["roles:{role}"]}}
packs: {fan_out: 2}
impact: {relations: [PLACED_BY, ITEM_OF, REFERRED_BY], criticality: {Order: risk}, threshold: 0.6, enrich: [ITEM_OF]}
policies:
  - {name: refund_limit, value: 15, constrains: Order, access: everyone}
  - {name: return_days, value: 14, constrains: Customer, access: everyone}
  - {name: return_days, value: 30, scope: {tier: gold}, access: everyone}
  - {name: dinner_cap, value: 75, scope: {caller.roles: buyer}, access: everyone}
  - {name: dinner_cap, value: NUMBER, scope: {caller.roles: staff}, access: everyone}
  - {name: dinner_cap, value: NUMBER, scope: {caller.roles: NAME}, access: {any: ["roles:NAME"]}}
  - {name: margin_cap, value: NUMBER, constrains: Order}
  - {name: NAME_cap, value: 1}
decisions:
  refund: {entity: Order, access: everyone, rules: [{when: "entity.total < policy.refund_limit", outcome: allowed}]}
  screening: {entity: Order, access: everyone, rules: [{when: "entity.risk > 3", outcome: blocked}], otherwise: allowed}
  margin: {entity: Order, access: everyone, rules: [{when: "entity.total < policy.margin_cap", outcome: allowed}]}
  late_return:
    entity: Order
    access: everyone
    with: {customer: PLACED_BY}
    rules: [{when: "inputs.amount <= policy.return_days", outcome: allowed}]
  packing: {entity: Order, with: {item: ITEM_OF}, rules: [{when: "item.sku == 'mug'", outcome: allowed}]}
  NAME: {entity: Order, access: {any: ["roles:staff"]}, rules: [{when: true, outcome: blocked}]}
entitlements:
  dinner: {rules: [{when: "inputs.amount <= policy.dinner_cap", outcome: allow}]}
inferences:
  fraud: {entity: Order, rules: [{when: "entity.risk > 3", value: likely, confidence: 0.5}]}
required_clauses:
  NAME: {about: [refund], say: [NAME], access: {any: ["roles:staff"]}}
boards:
  case:
    buyer: {access: {any: ["roles:buyer"]}, reads: findings, writes: findings}
    staff: {access: {any: ["roles:staff"]}, reads: NAME, writes: NAME}
"""
DOCUMENT = "---\norg: {}\n---\n{}\n".format
SHARED = {
    "handbook/refunds.md": DOCUMENT("a", "# Refunds\n## Cards\nA refund takes five days.\n## Late\nSee order 3."),
    "handbook/配送.md": DOCUMENT("a", "# 配送\n\n第一条 客户可以修改收货地址。"),
}
# A row's first word says whose it is. `both` rows differ at most in restricted columns, written as one/other.
TABLES = {
    "customers.csv": """id,org,name,tier,referrer
        both ann,a,Ann Archer,gold/,ann/bo
        one bo,a,李波,gold,ann
        other bo,a,Ann Archer,,
        other di,a,Refund Di,,ann
        one cy,b,Cy Cooper,,""",
    "orders.csv": """id,org,customer,status,total,risk,paid_at,flagged_at
        both 1,a,ann,shipped,10.5,5/0,2024-01-01 09:00,2024-01-02 10:00/
        both 2,a,ann,paid,20,/9,2024-01-03 09:00,/2024-01-04 10:00
        both 6,a,ann,new,5,1/2,,
        one 3,a,bo,paid,30,1,2024-01-04 09:00,
        other 3,a,di,lost,31,7,2024-01-05 09:00,
        one 4,a,bo,new,40,1,,
        one 5,b,ann,new,50,1,,
        other 44,b,ann,new,50,1,,""",
    "items.csv": """id,org,owner,order,sku
        both i1,a,ann,1,mug
        one i2,a,bo,1,pot
        one i3,a,bo,1,zebra
        both i4,a,ann,3,tea
        both i5,a,ann,4,tea
        other i6,b,ann,2,mug""",
    "words.csv": """term,org,role,alias,meaning
        both paid,a,buyer,settled,The money has arrived.
        one refund,a,staff,zebra,Money that goes back.
        other delivered,a,staff,refund,At the door.
        other new,b,buyer,status,Not yet paid.""",
}
OWN = {
    "one": {"internal/notes.md": DOCUMENT("a", "Ann Archer disputes order 1, and wants a zebra.")},
    "other": {
        "internal/notes.md": DOCUMENT("a", "A refund takes five days. Refund, refund. 修改收货地址"),
        "internal/more.md": DOCUMENT("a", "# Refunds\n\nOrder 2 and Ann Archer get no refund."),
        "handbook/theirs.md": DOCUMENT("b", "# Refunds\n\nA refund of order 1 takes a zebra."),
    },
}


def _table(text, side):
    header, *rows = (line.strip() for line in text.splitlines())
    kept = [row.split(" ", 1)[1].split(",") for row in rows if row.startswith(("both", side))]
    return "\n".join([header, *(",".join(cell.split("/")[-(side == "other")] for cell in row) for row in kept)]) + "\n"


def twin(root, side, model):
    """With two builds, so that the hidden has a history, and with live changes, an erasure and others' state on top."""
    name, number = {"one": ("audit", "9"), "other": ("recall", "900")}[side]
    files = SHARED | OWN[side] | {file: _table(text, side) for file, text in TABLES.items()}
    site = Site(root, CONFIG.replace("NAME", name).replace("NUMBER", number).replace("MODEL", model), files)
    site.build("2024-02-01")
    site.edit("orders.csv", "1,a,ann,shipped", "1,a,ann,delivered")
    if side == "one":
        site.edit("orders.csv", "3,a,bo,paid", "3,a,bo,lost")
        site.edit("items.csv", "i3,a,bo,1", "i3,a,bo,2")
        site.edit("orders.csv", "6,a,ann,new,5,1,", "6,a,ann,new,5,4,")
    site.build("2024-02-05")
    staff = agent(site, **STAFF)
    if side == "one":
        changes = [
            event("h1", "Order:7", "2024-02-10", set={"org": "a", "customer": "bo", "status": "new"}),
            event("h2", "Item:i2", "2024-02-10", link={"type": "ITEM_OF", "to": "Order:6"}),
            event("h3", "Customer:bo", "2024-02-10", set={"name": "Zebra Refund"}),
            event("h4", "Order:4", "2024-02-10", delete=True),
            event("h5", "Order:2", "2024-02-10", set={"risk": 8, "flagged_at": "2024-02-09T00:00:00Z"}),
            event("h6", "Customer:ann", "2024-02-10", set={"tier": "silver", "referrer": "bo"}),
        ]
        assert {one.status for one in staff.send(*changes)} == {"applied"}
        assert site.send(event("b1", "Order:5", "2024-02-10", set={"status": "paid"}), org="b") == ["applied"]
        for other in (staff, agent(site, **ANN | {"org": "b"})):
            other.update_session("s", goal="Refund the zebra")
            other.add_turn("s", "user", "I confirm the refund of order 3.")
            other.add_tool_call("s", "track", {}, "zebra")
            other.remember("Ann Archer wants a refund", 9)
            other.feedback(other.ask("refund", session="s").trace, rating=1)
        for number in range(6):
            staff.remember(f"Refund risk {number}", 10, about="Order:1", access={"any": ["roles:staff"]})
        staff.remember("Ann Archer's refund is a zebra", 9, about="Order:3")
        for topic, entity in (("findings", "Order:3"), ("findings", "Order:1"), (name, "Item:i1")):
            staff.post_milestone("case", "t", topic, "Seen [1].", staff.pack(entity).trace)
        mark_erased(site, "Item:i3")
    return site
