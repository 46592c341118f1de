"""Every form in the URL map is sent twice from its own page, so a new route fails here until it is added."""

import io
import re

import pytest
from lxml import html

from app.accounts.users import issue_reset
from app.sharing.profiles import set_profile
from app.web.headers import is_for_programs
from app.web.sessions import COOKIE
from tests.follower import opml
from tests.harness import MODERATOR, PASSWORD, Visitor
from tests.maintenance.populated import BLOG, rows, serve_blog
from tests.web.oauth.app import App, sign_in_again
from tests.web.sample_site import filled_in, page, small_network, texts

BROWSER = {"Accept": "text/html"}
NEW_PASSWORD = "seven herons wading"


@pytest.fixture
def form_rules(site):
    def is_a_form(rule):
        with site.app.test_request_context(rule.rule):
            return "POST" in rule.methods and not is_for_programs()

    return [rule.rule for rule in site.app.url_map.iter_rules() if is_a_form(rule)]


def steps(site, web):
    """(page, button, what is typed), in an order in which each finds its form."""
    network = small_network(site)
    one, applicant = network.one.name, site.reader("new.test").share("eve")
    serve_blog(web, "first")
    site.account("mo", moderator=True)

    yield "/register/check?server=new.test", "Register new.test", {}
    yield f"/report/person/bob@{one}", "Send the report", {"category": "spam"}
    yield "/signup", "Create the account", {"name": "ada", "password": PASSWORD}
    yield "/people", "Follow Alice", {}
    yield "/discover", "Follow those ticked", {"follow": f"bob@{one}"}
    yield "/reading/feeds", "Follow", {"url": BLOG}
    yield "/reading/feeds", "Import", {"opml": opml("https://other.test/feed")}
    yield "/reading/feeds?q=blog", "Save", {"title": "Mine", "folder": "Old"}
    yield "/reading/feeds", "Rename", {"name": "New"}
    yield "/reading/feeds", "Mute", {"feeds": "1"}
    for titles, button in ((["second"], "Mark"), (["third"], "I’m caught up")):
        site.wait(hours=1)
        serve_blog(web, *titles)
        site.crawl()
        yield "/reading?only=new", button, {}
    yield "/reading/feeds", "Unfollow Mine", {}
    yield "/reading/addresses", "Make the address", {}
    yield "/reading/addresses", "Revoke", {}
    yield "/reading/popular", "Get its address", {}
    yield "/share?url=https://news.test/tides", "Make my profile and share", {"handle": "lovelace"}
    yield "/account/sharing", "Save the profile", {"bio": "Seas"}
    yield "/share?url=https://news.test/tides", "Remove the share", {}
    yield "/account/sharing", "Erase", {"confirm": "yes"}
    app = App(site, redirect_uri="http://localhost/about")  # an address that this test can open
    yield app.consent_path(), "Connect", {}
    app.connect(sign_in_again(site, "ada"))
    yield "/account", "Disconnect", {}
    yield "/account", "Make a token", {"name": "First"}
    yield "/account", "Revoke First", {}
    yield "/account", "Make a token", {"name": "Second"}
    yield "/account", "Change the password", {"current": PASSWORD, "password": NEW_PASSWORD, "revoke": ""}
    yield None, "Revoke now", {}
    yield "/account", "Sign out", {}
    yield f"/reset/{issue_reset(site.hub, 'ada', MODERATOR)}", "Set the password", {"password": PASSWORD}
    yield "/account", "Delete my account", {"current": PASSWORD}

    yield "/login", "Sign in", {"name": "mo", "password": PASSWORD}
    yield "/admin", f"Approve {applicant.name}", {}
    set_profile(site.hub, site.account("bo").id, "bo")
    yield "/admin", "Approve bo", {}
    yield f"/admin/servers/{one}", "Crawl now", {}
    yield f"/admin/servers/{one}", "Save the note", {"note": "Keep an eye on it"}
    site.nudge(site.reader(network.two.name, shares_url="https://elsewhere.test"))
    yield f"/admin/servers/{network.two.name}", "It is fine", {}
    yield "/admin/reports", "Dismiss", {}
    yield None, "Undo", {}
    yield "/admin/hidden", "Apply", {"kind": "block", "target": "spam.test"}
    yield "/admin/hidden", "Undo", {}
    yield "/admin/rules", "Save the rules", {"rules": "Be kind."}
    yield "/admin/rules", "Add the preset", {"text": "Too new."}
    yield "/admin/accounts", "Add", {"name": "jo"}
    yield "/admin/accounts", "Reset link: jo", {}


def test_sending_any_form_twice_has_the_effect_of_once(site, web, form_rules):
    visitor, bare = Visitor(site.app.test_client()), site.app.test_client(use_cookies=False)
    routes, walked, shown = site.app.url_map.bind(""), set(), None
    signer = site.app.session_interface.get_signing_serializer(site.app)

    def cookie():
        return getattr(visitor.client.get_cookie(COOKIE), "value", "")

    def send(client, action, data, **headers):
        data = data.copy()
        if "opml" in data:
            data["opml"] = io.BytesIO(data["opml"].encode()), "feeds.opml"
        answer = client.post(action, data=data, headers=BROWSER | headers)
        cookies = dict(re.split("[=;]", each)[:2] for each in answer.headers.getlist("Set-Cookie"))
        session = cookies.pop(COOKIE, None)
        return answer.status_code, answer.location, session and signer.loads(session), cookies

    def world():
        return rows(site.hub.db), len(web.requests)

    for path, button, typed in steps(site, web):
        action, data = filled_in(page(visitor, path) if path else shown, button, **typed)
        before, old_cookie = world(), cookie()
        first = send(visitor.client, action, data)
        once = world()
        assert (first[0], once != before) == (303, True), button

        # The browser may or may not have stored the first answer's cookie when it sends the second.
        for held in (old_cookie, cookie()):
            assert send(bare, action, data, Cookie=f"{COOKIE}={held}" if held else "") == first, button
            assert world() == once, button

        shown = page(visitor, first[1])
        assert texts(shown, "problem") == [], button
        assert visitor.get(first[1]).status_code == 200, f"{button}: reloading"
        assert visitor.get(action).status_code != 405, button
        walked.add(routes.match(action, "POST", return_rule=True)[0].rule)
    assert walked == set(form_rules) - {"/discover"}  # which changes nothing


def test_no_refusal_leaves_a_browser_on_the_answer_to_a_post(site, form_rules):
    """Each form is sent empty, about things that do not exist."""
    moderator, refused = site.signed_in(moderator=True), 0
    for rule in set(form_rules) - {"/logout", "/reading/seen"}:  # the last is script's, when it is empty
        action = re.sub("<.*?>", "99", re.sub(r"<any\((\w+).*?>", r"\1", rule))
        answer = moderator.post(action, headers=BROWSER)
        assert answer.status_code == 303, rule
        if "refused=" in answer.location:
            refusal = moderator.get(answer.location)
            assert 400 <= refusal.status_code < 500, rule
            assert html.fromstring(refusal.text).xpath("//main//h1"), rule
            assert moderator.get(answer.location).location == answer.location.partition("?refused")[0], rule
            refused += 1
    assert refused > 10
