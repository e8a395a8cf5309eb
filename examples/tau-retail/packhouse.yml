# The retail shop of τ-bench (Yao, Shinn, Razavi and Narasimhan, 2024; MIT licence). README.md says where it is published.
# PACKHOUSE_DATA names the folder that holds tau-retail/.
name: tau-retail

# A user sees their own rows, and support sees all. The rule follows an order into its items and payments.
access:
  default: {any: ["roles:support", "user_id:{user_id}"]}

caller: {User: user_id}

sources:
  users: {path: "${PACKHOUSE_DATA}/tau-retail/users.json", flatten: [name]}
  orders: {path: "${PACKHOUSE_DATA}/tau-retail/orders.json"}
  products: {path: "${PACKHOUSE_DATA}/tau-retail/products.json"}
  methods: {nested: users.payment_methods}
  items: {nested: orders.items}
  payments: {nested: orders.payment_history}
  variants: {nested: products.variants}

entities:
  User:
    source: users
    key: id
    label: "{name_first_name} {name_last_name}"
    fields: [email, address]
    access: {any: ["roles:support", "user_id:{id}"]}
  PaymentMethod: {source: methods, key: id, fields: [brand, last_four, balance], access: {like: HELD_BY}}
  Order: {source: orders, key: order_id, fields: [status, address]}
  Item: {source: items, key: [order_id, position], label: "{name}", fields: [item_id, options, price]}
  Product: {source: products, key: product_id, label: "{name}", fields: [name], access: everyone}
  Variant: {source: variants, key: item_id, fields: [options, price, available], access: everyone}

relations:
  - {type: HELD_BY, source: methods, from: {PaymentMethod: id}, to: {User: users_id}}
  - {type: PLACED_BY, source: orders, from: {Order: order_id}, to: {User: user_id}}
  - {type: PAID_WITH, source: payments, from: {Order: order_id}, to: {PaymentMethod: payment_method_id}}
  - {type: ITEM_OF, source: items, from: {Item: [order_id, position]}, to: {Order: order_id}}
  - {type: FOR_PRODUCT, source: items, from: {Item: [order_id, position]}, to: {Product: product_id}}
  - {type: VARIANT_OF, source: variants, from: {Variant: item_id}, to: {Product: product_id}}

documents:
  policy: {path: "${PACKHOUSE_DATA}/tau-retail/wiki.md", trust: reviewed, access: everyone}
