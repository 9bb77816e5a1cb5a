"""The branch adds an index to a table that it rebuilds and queries in a shared SQLite file."""

import os
import sqlite3
from pathlib import Path

CHANGED = False

path = Path(os.environ["FIDELITY_SHARED"], "shared_database_gains_an_index.sqlite")
database = sqlite3.connect(path, timeout=30, isolation_level=None)
database.execute("BEGIN IMMEDIATE")
database.execute("CREATE TABLE orders (customer INTEGER, amount INTEGER)")
database.executemany("INSERT INTO orders VALUES (?, ?)", ((n % 997, n) for n in range(80_000)))
if CHANGED:
    database.execute("CREATE INDEX by_customer ON orders (customer)")
query = "SELECT sum(amount) FROM orders WHERE customer = ?"
print(sum(database.execute(query, (customer,)).fetchall()[0][0] for customer in range(50)))
database.execute("DROP TABLE orders")
database.execute("COMMIT")
database.close()
