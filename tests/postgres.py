"""Throwaway databases on the server that TEST_POSTGRES_URL names. `.ci/with-postgres` starts one."""

import os
import secrets
from contextlib import contextmanager

from sqlalchemy import make_url

SERVER_URL = os.environ.get("TEST_POSTGRES_URL")


def execute(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def copy_over(name, template):
    execute(SERVER_URL, f"DROP DATABASE {name} WITH (FORCE)")
    execute(SERVER_URL, f"CREATE DATABASE {name} TEMPLATE {template}")


@contextmanager
def fresh_database(options=""):
    name = f"hub_test_{secrets.token_hex(8)}"
    execute(SERVER_URL, f"CREATE DATABASE {name} {options}")
    try:
        yield make_url(SERVER_URL).set(database=name).render_as_string(hide_password=False)
    finally:
        execute(SERVER_URL, f"DROP DATABASE {name} WITH (FORCE)")
