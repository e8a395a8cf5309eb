"""A generated film rental shop, with the habits of real databases: load stamps, a search vector and link tables."""

import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta

_TABLES = """
    language: name
    category: name
    actor: first_name, last_name
    film: title, description, language_id references language, rental_rate real, fulltext
    city: city
    address: address, city_id references city, phone
    store: address_id references address
    staff: first_name, last_name, email, picture blob, password, store_id references store
    customer: first_name, last_name, email, address_id references address, store_id references store, create_date
    inventory: film_id references film, store_id references store
    rental: rental_date, inventory_id references inventory, customer_id references customer, return_date, \
        staff_id references staff
    payment: customer_id references customer, staff_id references staff, rental_id references rental, amount real, \
        payment_date
    ticket: customer_id references customer, subject, body, opened_at
"""
_LOADED = "2024-02-15 04:34:33"
_WORDS = ["amber", "basin", "cobalt", "dune", "ember", "fjord", "glade", "harbour", "island"]


def write_rental_shop(path):
    rng = random.Random(1)

    def word():
        return rng.choice(_WORDS)

    def day(number, later=0):
        return str(date(2024, 3, 1) + timedelta(days=number + later)) + " 09:00:00"

    def story(n):
        return f"A {word()} tale of a {word()} and a {word()} who must cross the {word()} in part {n}"

    trouble = "I took the disc home on Friday and found that it would not play past the first chapter. " * 2
    rows = {
        "language": [["English"]],
        "category": [["Drama"], ["Comedy"], ["Horror"]],
        "actor": [[word().title(), f"Star{n}"] for n in range(12)],
        "film": [[f"{word()} {n}".title(), story(n), 1, 2.99, f"'tale':2 '{word()}':{n + 3}"] for n in range(25)],
        "city": [["Leeds"], ["York"]],
        "address": [[f"{n} Mill Lane", n % 2 + 1, f"+44 113 496 00{n:02}"] for n in range(30)],
        "store": [[1], [2]],
        "staff": [[f"Clerk{n}", "Roe", f"clerk{n}@example.com", b"\x89PNG", "sesame", n + 1] for n in range(2)],
        "customer": [[f"Ann{n}", "Lee", f"ann{n}@example.com", n + 3, n % 2 + 1, _LOADED] for n in range(25)],
        "inventory": [[n % 25 + 1, n % 2 + 1] for n in range(50)],
        "rental": [[day(n), rng.randint(1, 50), n % 25 + 1, day(n, 3), n % 2 + 1] for n in range(100)],
        "payment": [[n % 25 + 1, n % 2 + 1, n + 1, 2.99, day(n, 3)] for n in range(100)],
        "ticket": [[n + 1, f"Disc {n}", f"{trouble}It smells of {_WORDS[n]} oil.", day(n)] for n in range(6)],
    }
    with closing(sqlite3.connect(path)) as database, database:
        for name, columns in (map(str.strip, line.split(":")) for line in _TABLES.strip().splitlines()):
            database.execute(f"create table {name} ({name}_id integer primary key, {columns}, last_update)")
            values = [[n, *row, _LOADED] for n, row in enumerate(rows[name], 1)]
            database.executemany(f"insert into {name} values ({', '.join('?' * len(values[0]))})", values)
        for other, count in (("actor", 12), ("category", 3)):
            columns = f"{other}_id references {other}, film_id references film, last_update"
            database.execute(f"create table film_{other} ({columns}, primary key ({other}_id, film_id))")
            links = {(rng.randint(1, count), film, _LOADED) for film in range(1, 26) for _ in range(2)}
            database.executemany(f"insert into film_{other} values (?, ?, ?)", sorted(links))
