# A small shop. Its customers, suppliers and rules are made up.
name: shop

access:
  default: {any: ["roles:support", "roles:finance"]}

caller: {Customer: customer_id}                                                    # who "my" and "me" mean

sources:
  customers: {path: data/customers.csv}
  orders: {path: data/orders.csv, trust: reviewed}
  order_lines: {path: data/order_lines.csv, trust: reviewed}
  shipments: {path: data/shipments.csv, decay_per_hour: 0.02}
  products: {path: data/products.csv}
  suppliers: {path: data/suppliers.csv}
  returns: {path: data/returns.csv}
  return_steps: {path: data/return_steps.csv}
  services: {path: data/services.csv}
  calls: {path: data/calls.csv}
  teams: {path: data/teams.csv}
  agreements: {path: data/agreements.csv, trust: reviewed}
  service_metrics: {path: data/service_metrics.csv, trust: extracted}              # or `prometheus`: see docs/sources.md

entities:
  Customer:
    source: customers
    key: customer_id
    label: "{name}"
    access: {any: ["roles:support", "roles:finance", "customer_id:{customer_id}"]}
    restricted: {phone: {any: ["roles:privacy", "customer_id:{customer_id}"]}}     # other callers see ***
  Order:
    source: orders
    key: order_id
    updated_at: changed_at
    fields: [status, total]
    access: {any: ["roles:support", "roles:finance", "customer_id:{customer_id}"]}
    evidence: {documents: [policies/delivery.md]}
  OrderLine:
    source: order_lines
    key: [order_id, line]
    fields: [quantity, unit_price]
    access: {like: LINE_OF}                                                        # whoever may see its order
  Shipment:
    source: shipments
    key: tracking_no
    fields: [carrier, status, assigned_at]
    access: {like: SHIPPED_AS}
    evidence: {documents: [policies], queries: [changing the delivery address]}
  Product:
    source: products
    key: sku
    label: "{name}"
    fields: [name, category, price, unit_cost]
    access: everyone
    restricted: {unit_cost: {any: ["roles:finance"]}}
  Supplier:
    source: suppliers
    key: supplier_id
    label: "{name}"
    aliases: ["{short_name}"]
    evidence: {documents: ["contracts/{supplier_id}.md"]}
  Return:
    source: returns
    key: return_id
    fields: [reason, amount, status]
    states:                                                                        # what a live event may do
      status: {refund_requested: [refund_approved, refused], refund_approved: [refund_received]}
    evidence: {documents: ["contracts/{supplier_id}.md"]}
  Service:
    source: services
    key: service_id
    access: {any: ["roles:engineer"]}
  Team: {source: teams, key: team_id, access: {any: ["roles:engineer"]}}
  Agreement:
    source: agreements
    key: agreement_id
    fields: [party, uptime_percent]
    access: {any: ["roles:engineer"]}
    evidence: {documents: ["agreements/{agreement_id}.md"], queries: [notice]}
  Load: {source: service_metrics, key: [env, service], access: {like: LOAD_OF}}

relations:
  - {type: PLACED_BY, source: orders, from: {Order: order_id}, to: {Customer: customer_id}}
  - {type: LINE_OF, source: order_lines, from: {OrderLine: [order_id, line]}, to: {Order: order_id}}
  - {type: OF_PRODUCT, source: order_lines, from: {OrderLine: [order_id, line]}, to: {Product: sku}}
  - {type: SHIPPED_AS, source: shipments, from: {Order: order_id}, to: {Shipment: tracking_no}}
  - {type: SUPPLIED_BY, source: products, from: {Product: sku}, to: {Supplier: supplier_id}}
  - {type: RETURN_OF, source: returns, from: {Return: return_id}, to: {Order: order_id}}
  - {type: RETURNED_TO, source: returns, from: {Return: return_id}, to: {Supplier: supplier_id}}
  - {type: CALLS, source: calls, from: {Service: caller}, to: {Service: callee}}
  - {type: OWNED_BY, source: services, from: {Service: service_id}, to: {Team: owner}}
  - {type: COVERS, source: agreements, from: {Agreement: agreement_id}, to: {Service: service_id}}
  - {type: LOAD_OF, source: service_metrics, from: {Load: [env, service]}, to: {Service: service}}

events:
  order_steps:
    source: orders
    entity: {Order: order_id}
    columns: {placed: placed_at, paid: paid_at, shipped: shipped_at, delivered: delivered_at}
  return_log: {source: return_steps, entity: {Return: return_id}, activity: step, time: at}

causes:
  - {events: order_steps, cause: paid, effect: shipped, within: 48h}

documents:
  policies: {path: docs/policies, trust: reviewed, access: everyone}
  contracts: {path: docs/contracts, trust: reviewed}
  runbooks: {path: docs/runbooks, access: {any: ["roles:engineer"]}}
  agreements: {path: docs/agreements, trust: reviewed, access: {any: ["roles:engineer"]}}

policies:
  - {name: address_change_hours, value: 24, effective_from: 2024-01-01, constrains: Shipment, access: everyone}
  - name: refund_limit
    value: 500
    effective_from: 2024-01-01
    constrains: Order
    description: A larger refund needs the approval of the finance team
    about: [refund, 退款]
  - {name: dinner_cap, value: 75, scope: {caller.roles: engineer}, about: [dinner, 晚餐], access: everyone}
  - {name: dinner_cap, value: 1000000, scope: {caller.roles: vp}, access: everyone}
  - {name: support_hours, value: "08:00 to 20:00 UTC", access: everyone}

decisions:
  address_change:
    entity: Order
    with: {shipment: SHIPPED_AS}
    rules:
      - {when: "shipment.status in ['in_transit', 'delivered']", outcome: blocked, reason: Already on its way}
      - when: "now < shipment.assigned_at + duration(string(policy.address_change_hours) + 'h')"
        outcome: allowed
        reason: Inside the window for changes
      - {when: true, outcome: blocked, reason: The window for changes has closed}
    unknown: escalate
    about: [change address, update address, new address, redirect, 改 地址, 更换 地址, 新地址]

entitlements:
  dinner:
    rules:
      - {when: "inputs.amount < 0", outcome: deny, reason: An amount cannot be negative}
      - {when: "inputs.amount <= policy.dinner_cap", outcome: allow, reason: Within the cap}
      - {when: "inputs.amount > policy.dinner_cap", outcome: needs_approval, reason: A director must approve}

inferences:
  risk:
    entity: Order
    rules:
      - {when: "entity.total > 50000", value: high, confidence: 0.87}
      - {when: "entity.total > 500", value: raised, confidence: 0.6}

impact:
  relations: [CALLS]
  criticality: {Service: criticality}
  threshold: 1
  enrich: [OWNED_BY, COVERS, LOAD_OF]

prompt:
  system: You help the staff and customers of a small shop. Answer in the language of the question.

required_clauses:
  refund_method:
    entity: Order
    about: [refund, 退款]
    say: [original payment method, 原支付方式, 原路]

terms:
  refund_approved: The supplier has agreed to the refund. Finance books the return only when the money arrives.
  in transit: {definition: The carrier has collected the parcel., aliases: [运输途中], access: everyone}

search: {synonyms: [[order, 订单], [return, 退货]]}
