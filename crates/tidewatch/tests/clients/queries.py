"""Prints what psycopg makes of parameters, pipelines, COPY, cursors and errors."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb

VALUES = [
    7,
    2**40,
    1.5,
    Decimal("12.50"),
    True,
    None,
    "it's",
    b"\x00\xff",
    date(2026, 3, 7),
    datetime(2026, 3, 7, 10, tzinfo=UTC),
    timedelta(days=1, seconds=5),
    UUID(int=1),
    [1, None, 3],
    Jsonb({"a": [1]}),
]

with psycopg.connect(autocommit=True) as connection:
    for binary in (False, True):
        print(connection.execute("SELECT " + ", ".join(["%s"] * len(VALUES)), VALUES, binary=binary).fetchall())
    print(connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,))
    print(TypeInfo.fetch(connection, "numeric"), TypeInfo.fetch(connection, "hstore"))

    cursor = connection.cursor()
    cursor.executemany("INSERT INTO orders (trader, qty) VALUES (%s, %s)", [(2, qty) for qty in range(1, 10)])
    with cursor.copy("COPY orders (trader, symbol, qty) FROM STDIN") as copy:
        copy.write_row((1, "INIT", 5000))
    with cursor.copy("COPY (SELECT * FROM large_orders) TO STDOUT") as copy:
        print(list(copy.rows()))

    with connection.transaction():
        try:
            with connection.transaction():
                connection.execute("INSERT INTO traders (name) VALUES (%s)", ["ann"])
        except psycopg.errors.UniqueViolation as error:
            print(error.sqlstate, error.diag.message_primary, error.diag.message_detail)
        with connection.cursor("named") as named:
            named.execute("SELECT id, qty, price FROM orders ORDER BY id")
            print(named.description, named.fetchmany(3), len(named.fetchall()))
