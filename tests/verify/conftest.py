"""A freight company, unlike the shop: it has a hierarchy, long lists, invoices, and a policy with several periods."""

from datetime import date, timedelta

import pytest

from tests.support import Site

CONFIG = """
name: freight
embedding: none
access: {default: {any: ["roles:support"]}}
sources:
  clients: {path: clients.csv}
  staff: {path: staff.csv}
  shipments: {path: shipments.csv}
  invoices: {path: invoices.csv}
entities:
  Client: {source: clients, key: client_id, label: "{name}", evidence: {documents: [terms]}}
  Employee: {source: staff, key: employee_id, label: "{name}"}
  Shipment: {source: shipments, key: shipment_id, access: {any: ["desk:{desk}"]}, time: booked_on}
  Invoice: {source: invoices, key: invoice_id, evidence: {documents: [terms]}}
relations:
  - {type: REPORTS_TO, source: staff, from: {Employee: employee_id}, to: {Employee: manager_id}}
  - {type: SERVED_BY, source: clients, from: {Client: client_id}, to: {Employee: employee_id}}
  - {type: BOOKED_BY, source: shipments, from: {Shipment: shipment_id}, to: {Client: client_id}}
  - {type: BILLED_TO, source: invoices, from: {Invoice: invoice_id}, to: {Client: client_id}}
documents:
  terms: {path: terms}
decisions:
  refund_eligibility:
    entity: Invoice
    rules:
      - {when: "entity.amount > 1000", outcome: blocked, reason: Too large to refund without finance}
      - {when: true, outcome: allowed, reason: Small enough}
"""
CLIENTS = """client_id,name,city,country,tier,credit_limit,insured,employee_id
K1,Redwood Mills,Portland,USA,gold,20000,true,E2
K2,Baltic Timber,Hamburg,Germany,standard,5000,false,E3
K3,海风贸易,上海,China,silver,8000,true,E3
"""
STAFF = """employee_id,name,title,office,hired_on,manager_id
E1,Maria Keller,Director,London,2015-02-01,
E2,Tom Okafor,Dispatcher,Chicago,2019-06-17,E1
E3,李娜,Dispatcher,London,2021-09-06,E1
E4,Priya Nair,Trainee,Chicago,2024-01-08,E2
"""
INVOICES = """invoice_id,client_id,amount,status,issued_on,due_on
INV-1,K1,1200.50,paid,2025-01-10,2025-02-09
INV-2,K1,800,paid,2025-02-10,2025-03-12
INV-3,K1,450.25,overdue,2025-03-10,2025-04-09
INV-4,K2,990,void,2025-03-15,2025-04-14
INV-5,K3,310,paid,2025-04-02,2025-05-02
"""
TERMS = """# Terms of carriage

## Claims

A claim for damage must be filed within 30 days of delivery. A claim for loss must be filed within 60 days of booking.

## Charges

Storage is free for 5 days. Late payment carries a fee of 2% and cancellation carries a fee of 10%.
Customs duties are not refundable. Gold clients can change a booking by phone.

## 保险

易碎品的保险费率为3%，普通货物的保险费率为1%。危险品不得空运。
"""


def _shipments():
    """Redwood Mills has S-101 to S-130: 26 delivered, 3 in transit and the last booked. S-131 is another desk's."""
    rows = ["shipment_id,client_id,status,weight_kg,destination,booked_on,desk"]
    for n in range(1, 35):
        status = "delivered" if n <= 26 or n > 31 else "in_transit" if n < 30 else "booked"
        day, desk = date(2025, 1, 1) + timedelta(days=3 * n), "air" if n == 31 else "sea"
        place = ("Rotterdam", "Singapore", "Tokyo")[n % 3]
        rows.append(f"S-{100 + n},{'K1' if n <= 31 else 'K2'},{status},{100 + n * 7 % 31 * 10},{place},{day},{desk}")
    return "\n".join(rows) + "\n"


@pytest.fixture(scope="session")
def freight(tmp_path_factory):
    return build_freight(tmp_path_factory.mktemp("freight"))


def build_freight(root):
    files = {"clients.csv": CLIENTS, "staff.csv": STAFF, "invoices.csv": INVOICES, "shipments.csv": _shipments()}
    return Site.built(root, CONFIG, files | {"terms/carriage.md": TERMS})
