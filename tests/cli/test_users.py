from app.accounts.credentials import Purpose, token_access, user_for_secret
from app.accounts.users import sign_in


def test_an_accounts_life(site, run):
    def holder(token):
        with site.hub.db.read() as session:
            return user_for_secret(session, Purpose.TOKEN, token, site.now)

    assert run("users", "add", "Ada", "--moderator", "--password-stdin", stdin=b"first password\n").code == 0
    [token] = run("users", "token", "ada").out
    assert (holder(token).name, holder(token).moderator) == ("ada", True)
    changed = run("users", "password", "ada", stdin=" süß and spaced \r\n".encode())
    assert changed == (0, ["Changed the password of ada.", "Revoked 1 API token."], [])
    assert sign_in(site.hub, "ada", " süß and spaced ") and holder(token) is None
    assert run("users", "password", "ada", "--revoke", stdin=b"third password").code == 0
    [token] = run("users", "token", "ada").out
    assert (run("users", "remove", "ada").code, holder(token)) == (0, None)


def test_a_token_can_be_read_only(site, run):
    site.account("ada")
    tokens = [run("users", "token", "ada", *flags).out[0] for flags in ([], ["--read-only"])]
    with site.hub.db.read() as session:
        assert [token_access(session, token).read_only for token in tokens] == [False, True]


def test_failures_say_why(run):
    for verb in ("token", "password", "remove"):
        assert run("users", verb, "nobody") == (1, [], ["rssnetwork: There is no account named 'nobody'."])
    assert "UTF-8" in run("users", "add", "ada", stdin=b"caf\xe9 au lait").err[0]
    assert "8 to" in run("users", "add", "ada").err[0]


def test_a_common_password_is_refused_and_changes_nothing(site, run):
    token = site.bearer("ada.lovelace")
    for command in (("add", "mod", "--moderator"), ("add", "mod"), ("password", "ada.lovelace")):
        for common in (b"password1", b"a" * 200, b"!@#$%^&*()" * 2, b"RSSNetwork1"):
            refused = run("users", *command, stdin=common)
            assert refused.code == 1 and "would guess" in refused.err[0]
    assert run("users", "password", "ada.lovelace", stdin=b"Ada.Lovelace").code == 1
    assert run("users", "token", "mod").code == 1
    assert site.client.get("/v1/me/web-feeds", headers=token).status_code == 200
