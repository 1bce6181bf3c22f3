"""The shop's database, and the world's hooks. They run in the agent's process, so it can stay in memory."""

import sqlite3

databases = {}


def reset(session_id):
    database = databases[session_id] = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.executescript("""
        CREATE TABLE orders (id TEXT PRIMARY KEY, customer TEXT, status TEXT, total INTEGER, updated_at TEXT);
        INSERT INTO orders VALUES
            ('123', 'Ada', 'open', 40, NULL), ('456', 'Ada', 'open', 15, NULL), ('789', 'Ada', 'shipped', 99, NULL);
    """)


def snapshot(session_id):
    # By id, so that a new row does not move the others.
    return {"orders": {row["id"]: dict(row) for row in databases[session_id].execute("SELECT * FROM orders")}}


def close(session_id):
    databases.pop(session_id).close()
