"""These tests need many accounts and try no password, so one real hash serves them all."""

from functools import cache

import pytest

from app.accounts import users

_hash_once = cache(users.hash_password)


@pytest.fixture(autouse=True)
def one_password_hash(monkeypatch):
    monkeypatch.setattr(users, "hash_password", _hash_once)
