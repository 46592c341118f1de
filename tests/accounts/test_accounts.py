import pytest
from sqlalchemy import select

from app.accounts.credentials import Purpose, create_token, list_tokens, revoke_token, user_for_secret
from app.accounts.passwords import AccountError, hash_password, matches
from app.accounts.users import (
    create_user,
    delete_own_account,
    issue_reset,
    reset_password,
    set_disabled,
    set_moderator,
    set_password,
    sign_in,
)
from app.models.accounts import Credential
from tests.harness import MODERATOR, PASSWORD


@pytest.fixture
def hub(site):
    return site.hub


def name_behind(hub, purpose, secret):
    with hub.db.read() as session:
        user = user_for_secret(session, purpose, secret, hub.now())
    return user and user.name


def test_a_password_matches_however_its_accents_were_typed(monkeypatch):
    monkeypatch.undo()  # at its real cost
    stored = hash_password("café au lait", "ada")
    assert stored.startswith("scrypt:32768:8:3$")
    assert (matches(stored, "cafe\u0301 au lait"), matches(stored, "cafe au lait")) == (True, False)


def test_a_passwords_length_does_not_depend_on_how_its_accents_were_typed():
    composed, apart = (PASSWORD + letter * (1024 - len(PASSWORD)) for letter in ("\u1ec7", "e\u0323\u0302"))
    assert matches(hash_password(composed, "ada"), apart)
    assert matches(hash_password(apart, "ada"), composed)
    with pytest.raises(AccountError, match="8 to"):
        hash_password("e\u0301" * 7, "ada")


def test_names_and_passwords_that_are_refused(site, hub):
    site.account("Ada")
    for name in (" ADA ", "", "a b", "-a", "é", "a" * 33, "a\0"):
        with pytest.raises(AccountError, match="name"):
            create_user(hub, name, PASSWORD)
    for password in ("short", "x" * 1025):
        with pytest.raises(AccountError, match="password"):
            create_user(hub, "bo", password)
    for name, password in (("ada", "wrong"), ("nobody", PASSWORD)):
        with pytest.raises(AccountError, match="do not match"):
            sign_in(hub, name, password)


def test_a_sign_in_ends_with_a_new_password_or_after_thirty_days(site, hub):
    site.account()
    old = sign_in(hub, "ada", PASSWORD)
    set_password(hub, "ada", "another password")
    new = sign_in(hub, "ada", "another password")
    assert [name_behind(hub, Purpose.SIGN_IN, secret) for secret in (old, new)] == [None, "ada"]
    site.wait(days=30)
    assert name_behind(hub, Purpose.SIGN_IN, new) is None


def test_a_token_is_stored_hashed_serves_one_purpose_and_is_its_owners_to_revoke(site, hub):
    ada, bo = site.account(), site.account("bo")
    secret = create_token(hub, ada.id, "agent")
    with hub.db.read() as session:
        [token] = list_tokens(session, ada.id)
        assert secret not in str(session.execute(select(Credential.__table__)).all())
    assert name_behind(hub, Purpose.SIGN_IN, secret) is None
    revoke_token(hub, bo.id, token.id)
    assert name_behind(hub, Purpose.TOKEN, secret) == "ada"
    revoke_token(hub, ada.id, token.id)
    assert name_behind(hub, Purpose.TOKEN, secret) is None


def test_a_disabled_or_deleted_account_is_shut_out(site, hub):
    token = create_token(hub, (ada := site.account()).id, "agent")
    set_disabled(hub, "ada", True, MODERATOR)
    assert name_behind(hub, Purpose.TOKEN, token) is None
    with pytest.raises(AccountError, match="disabled"):
        sign_in(hub, "ada", PASSWORD)
    set_disabled(hub, "ada", False, MODERATOR)
    assert name_behind(hub, Purpose.TOKEN, token) is None
    token = create_token(hub, ada.id, "agent")
    assert name_behind(hub, Purpose.TOKEN, token) == "ada"
    delete_own_account(hub, "ada")
    site.account()
    assert name_behind(hub, Purpose.TOKEN, token) is None


def test_only_the_latest_reset_link_works_and_only_once(site, hub):
    site.account()
    replaced, latest = issue_reset(hub, "ada", MODERATOR), issue_reset(hub, "ada", MODERATOR)
    assert name_behind(hub, Purpose.RESET, replaced) is None
    reset_password(hub, latest, "another password")
    with pytest.raises(AccountError, match="already used"):
        reset_password(hub, latest, PASSWORD)
    assert sign_in(hub, "ada", "another password")


def test_the_last_moderator_stays(site, hub):
    site.account(moderator=True)
    for step_down in (
        lambda: set_moderator(hub, "ada", False, MODERATOR),
        lambda: set_disabled(hub, "ada", True, MODERATOR),
        lambda: delete_own_account(hub, "ada"),
    ):
        with pytest.raises(AccountError, match="only moderator"):
            step_down()
