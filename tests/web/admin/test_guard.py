"""Every route in the URL map is tried, so a new one cannot be left open."""

import re

from tests.harness import Visitor

# These take no session: programs' routes, and the forms that anyone may send.
WITHOUT_A_SESSION = ("/api/", "/v1/", "/open/mcp", "/me/mcp", "/register", "/report/")
WITHOUT_A_SESSION += ("/oauth/register", "/oauth/token", "/oauth/revoke")  # an app calls these by itself


def routes(site, prefix):
    for rule in site.app.url_map.iter_rules():
        path = re.sub(r"<any\((\w+).*?>", r"\1", rule.rule)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            if path.startswith(prefix):
                yield method, re.sub("<.*?>", "1", path)


def send(visitor, method, path):
    return visitor.get(path) if method == "GET" else visitor.post(path)


def test_the_console_refuses_the_anonymous_and_ordinary_accounts(site):
    anonymous, ordinary = Visitor(site.app.test_client()), site.signed_in()
    console = list(routes(site, "/admin"))
    assert len(console) > 15
    for method, path in console:
        assert send(anonymous, method, path).location.startswith("/login"), path
        assert send(ordinary, method, path).status_code == 403, path


def test_reading_and_account_pages_refuse_the_anonymous(site):
    anonymous = Visitor(site.app.test_client())
    for method, path in routes(site, ("/reading", "/account")):
        assert send(anonymous, method, path).location.startswith("/login"), path


def test_every_change_refuses_a_missing_csrf_token(site):
    moderator = site.signed_in(moderator=True)
    changes = [
        path
        for method, path in routes(site, "/")
        if method != "GET" and not path.startswith(WITHOUT_A_SESSION) and path != "/discover"  # a search
    ]
    assert len(changes) > 20
    for path in changes:
        response = moderator.client.post(path)
        assert (response.status_code, "form has expired" in response.text) == (400, True), path


def test_htmx_is_sent_to_the_login_page_and_not_given_it(site):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://localhost/admin?view=listed"}
    response = site.client.post("/admin/decide", headers=headers)
    assert (response.headers["HX-Redirect"], response.text) == ("/login?next=/admin?view%3Dlisted", "")
