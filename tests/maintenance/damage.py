"""Ways to spoil a SQLite file."""

import sqlite3
from contextlib import closing


def edit(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:50_000])


def overwrite_a_table(path, name="users"):
    with closing(sqlite3.connect(path)) as connection:
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name])
    with path.open("r+b") as content:
        content.seek((page - 1) * 4096)
        content.write(b"\xff" * 4096)
