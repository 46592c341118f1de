"""What `restore` keeps out."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from app.accounts.credentials import Purpose, create_token, list_tokens, revoke_token, user_for_secret
from app.accounts.users import (
    delete_own_account,
    issue_reset,
    remove_user,
    set_disabled,
    set_moderator,
    set_password,
)
from app.db.base import Base
from app.demo.reader_server import Shared
from app.directory.crawl.tasks import count_due
from app.maintenance.backups import back_up
from app.maintenance.restore.history import IDENTITY
from app.models.accounts import User
from app.models.directory import Person
from app.models.moderation import AuditEntry
from app.moderation.restrictions import lift
from app.timeline.private_feeds import list_private_feeds, make_private_feed, revoke_private_feed
from tests.db.released import write_release
from tests.follower import FEED, Account
from tests.harness import MODERATOR, PASSWORD, Visitor
from tests.maintenance.damage import edit, overwrite_a_table
from tests.maintenance.populated import live_in
from tests.web.oauth.app import App

pytestmark = pytest.mark.sqlite_only

NEW_PASSWORD = "quite another phrase"
THIRD_PASSWORD = "and yet a third phrase"


@pytest.fixture
def site(site):
    site.wait(hours=-0.5)  # commands run on the real clock, and come after whatever a test does
    return site


@pytest.fixture
def save(site, tmp_path):
    def save():
        back_up(site.hub.db, file := tmp_path / f"{site.now:%H%M%S}.sqlite")
        site.wait(seconds=1)
        return file

    return save


def restore(site, *arguments):
    result = site.run("restore", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    with site.hub.db.write():  # so that the page cache looks at once
        return result.stdout


def works(site, headers):
    return site.client.get("/v1/me/web-feeds", headers=headers).status_code == 200


def gets_in(site, name, password=PASSWORD):
    visitor = Visitor(site.app.test_client())
    visitor.post("/login", name=name, password=password)
    return visitor.get("/account").status_code == 200


def accounts(site):
    with site.hub.db.read() as session:
        return {user.name: user for user in session.scalars(select(User))}


def lose_the_database(site):
    site.hub.close()
    site.hub.db.file.unlink()


def test_credentials_that_were_ended_stay_so_and_the_rest_work(site, save):
    staying, ada = site.signed_in("ada"), accounts(site)["ada"].id
    leaving = Visitor(site.app.test_client())
    leaving.post("/login", name="ada", password=PASSWORD)
    revoked, kept = ({"Authorization": f"Bearer {create_token(site.hub, ada, name)}"} for name in "ab")
    for folder in ("a", "b"):
        make_private_feed(site.hub, ada, [folder])
    link, app = issue_reset(site.hub, "ada", MODERATOR), App(site)
    ended, rotated = app.connect(staying), app.connect(staying)
    with site.hub.db.read() as session:
        token, feeds = list_tokens(session, ada)[0], list_private_feeds(session, ada)
    backup = save()
    revoke_token(site.hub, ada, token.id)
    revoke_private_feed(site.hub, ada, feeds[0].id)
    issue_reset(site.hub, "ada", MODERATOR)
    with site.hub.db.write() as session:
        session.connection().exec_driver_sql(  # the one that was made first, with its tokens
            "DELETE FROM oauth_grants WHERE id = (SELECT min(id) FROM oauth_grants)"
        )
    cookie = leaving.client.get_cookie("rssnetwork").value
    leaving.post("/logout")
    leaving.client.set_cookie("rssnetwork", cookie)
    current = app.refresh(rotated)

    said = restore(site, backup)

    assert (works(site, revoked), works(site, kept)) == (False, True)
    assert [each.get("/account").status_code == 200 for each in (leaving, staying)] == [False, True]
    assert [site.client.get(f"/feeds/{feed.secret}.json").status_code for feed in feeds] == [404, 200]
    with site.hub.db.read() as session:
        assert user_for_secret(session, Purpose.RESET, link, site.now) is None
    app.rpc(ended, 401)
    app.refresh(ended, 400)
    app.rpc(current)
    app.refresh(current)
    for kind in ("Revoked tokens", "Ended sessions", "Reset links", "Disconnected apps", "feed addresses"):
        assert f"{kind}: 1\n" in said


def test_every_table_that_hangs_on_an_account_is_compared_or_holds_no_secret():
    owned = {
        table.name
        for table in Base.metadata.sorted_tables
        if {key.column.table.name for key in table.foreign_keys} & {"users", "oauth_grants"}
    }
    compared = {model.__tablename__ for model in IDENTITY} | {"oauth_access_tokens", "reserved_handles"}
    assert owned - compared == {"subscriptions", "person_follows", "seen_stories"}


def test_passwords_accounts_and_rights_stay_withdrawn_and_nothing_is_granted(site, save):
    tokens = {name: site.bearer(name) for name in ("ada", "bo", "cy", "di", "ed")}
    site.account("mo", moderator=True)
    set_disabled(site.hub, "ed", True, MODERATOR)
    backup = save()
    set_password(site.hub, "ada", NEW_PASSWORD)
    delete_own_account(site.hub, "bo")
    site.account("bo")  # somebody else
    set_disabled(site.hub, "cy", True, MODERATOR)
    set_disabled(site.hub, "ed", False, MODERATOR)
    set_moderator(site.hub, "di", True, MODERATOR)
    set_moderator(site.hub, "mo", False, MODERATOR)

    said = restore(site, backup)

    assert (gets_in(site, "ada"), gets_in(site, "ada", NEW_PASSWORD)) == (False, True)
    assert [works(site, tokens[name]) for name in ("bo", "cy", "di", "ed")] == [False, False, True, False]
    assert {name: user.moderator for name, user in accounts(site).items()} == dict.fromkeys(
        ("ada", "cy", "di", "ed", "mo"), False
    )
    for line in ("passwords of: ada", "Deleted accounts: bo", "Disabled accounts: cy", "rights of: mo"):
        assert f"{line}\n" in said
    assert "no moderator" in said

    assert "Kept out" not in restore(site, "--exact", backup)
    assert gets_in(site, "ada") and works(site, tokens["bo"]) and accounts(site)["mo"].moderator


def test_servers_stay_suspended_rejected_or_gone(site, save):
    story = Shared("https://news.test/tides", site.ago(hours=1), "Tides")
    names = ("good", "spam", "left", "back", "refused", "withdrawn", "approved", "late")
    servers = {name: site.reader(f"{name}.test").share(name, story) for name in names}
    site.admit(*(servers[name] for name in names[:4]))
    for name in names[4:7]:
        site.nudge(servers[name])
    backup = save()
    site.admit(servers["late"])
    site.rule("approve", servers["approved"])
    site.rule("reject", servers["refused"], "No.")
    for name in ("spam", "late"):
        site.rule("suspend", servers[name], "Spam.")
    for name, listed in (("left", False), ("withdrawn", False), ("back", False), ("back", True)):
        site.wait(minutes=1)
        servers[name].record["listed"] = listed
        site.nudge(servers[name].publish())

    for _ in range(2):
        said = restore(site, backup)
        assert [site.status(server) for server in servers.values()] == [
            *("listed", "suspended", "delisted", "pending", "rejected", None, "pending", "suspended")
        ]
        assert (site.handles(), site.trending()) == (["good"], [])
        assert "Suspended servers: late.test, spam.test\n" in said
    assert site.json("/status/spam.test.json")["reason"] == "Spam."
    assert count_due(site.hub) == 1
    with site.hub.db.read() as session:
        suspensions = select(AuditEntry.target).where(AuditEntry.action == "suspended")
        assert sorted(session.scalars(suspensions)) == ["late.test", "spam.test"]
    for verb, name in (("restore", "spam"), ("restore", "late"), ("approve", "back")):
        site.rule(verb, servers[name])
    site.crawl()
    assert site.trending()[0]["peopleCount"] == 4


@pytest.mark.parametrize(
    ("kind", "target", "path"),
    [
        ("person", "ada@reader.one.test", "/people/reader.one.test/ada"),
        ("article", "https://news.test/tides", "/articles/{key}.json"),
        ("publisher", "news.test", "/articles/{key}.json"),
        ("topic", "sea", "/topics/sea.json"),
    ],
)
def test_what_was_hidden_stays_hidden(site, save, kind, target, path):
    story = Shared("https://news.test/tides", site.ago(hours=1), "Tides", categories=("Sea",))
    site.admit(site.reader().share("ada", story), site.reader("reader.two.test").share("bo", story))
    path = path.format(key=site.trending()[0]["articleKey"])
    backup = save()
    site.restrict(kind, target)
    site.restrict("block", "spam.test")

    assert "Blocked domains: spam.test" in restore(site, backup)

    assert site.client.get(path).status_code == 404
    assert kind == "topic" or not site.trending()
    assert site.nudge(site.reader("spam.test")).json["error"] == "blocked"
    restore(site, "--exact", backup)
    assert site.client.get(path).status_code == 200


def test_what_a_server_took_back_stays_out_until_it_publishes_it_again(site, save):
    kept, regretted, filed = (
        Shared(f"https://news.test/{n}", site.ago(hours=1), n) for n in ("Kept", "Oops", "Filed")
    )
    server = (
        site.reader().share("ada", kept, regretted).share("ada", filed, basename="tag-1").share("bo", kept)
    )
    server.person("ada")["bio"] = "Lives at the old mill"
    site.admit(server.publish())
    backup, published = save(), {url: site.web.resources[url] for url in site.web.resources}
    del server.roster["users"]["bo"], server.roster["users"]["ada"]
    server.share("ada", kept)
    site.crawl(force=True)

    def shown():
        pages = "".join(site.client.get(path).text for path in ("/latest", "/people.json", "/search?q=oops"))
        return [word in pages for word in ("Kept", "news.test/Oops", "Filed", "old mill", '"bo"')]

    for _ in range(2):
        said = restore(site, backup)
        assert shown() == [True, False, False, False, False]
        assert "their server took back: 1\n" in said and "Shares that their server took back: 2\n" in said
    site.web.resources.update(published)
    site.crawl()
    assert shown() == [True] * 5


@pytest.mark.parametrize("lost", [False, True], ids=["over the database", "after its loss"])
def test_a_later_backup_after_an_earlier_one_loses_nothing(site, save, lost):
    site.account("ada")
    monday = save()
    set_password(site.hub, "ada", NEW_PASSWORD)
    bo = site.bearer("bo")
    site.nudge(server := site.reader().share("zoe"))
    tuesday = save()
    site.rule("approve", server)
    if lost:
        lose_the_database(site)
    restore(site, monday)
    assert not works(site, bo)
    site.wait(hours=1)
    site.bearer("newcomer")  # after a loss, with the ids that were bo's

    assert "Nothing has been withdrawn" in restore(site, tuesday)

    assert works(site, bo) and gets_in(site, "ada", NEW_PASSWORD)
    assert site.status(server) == "pending"
    remove_user(site.hub, "bo", MODERATOR)
    assert "Deleted accounts: bo" in restore(site, tuesday)


def test_an_earlier_restore_does_not_make_the_hub_forget_a_withdrawal(site, save):
    monday = save()
    tokens = [site.bearer(name) for name in ("ada", "bo")]
    tuesday = save()
    delete_own_account(site.hub, "ada")
    set_password(site.hub, "bo", NEW_PASSWORD)
    restore(site, monday)
    assert "need a reset link: bo" in restore(site, tuesday)
    assert not (gets_in(site, "bo") or any(works(site, token) for token in tokens))
    assert list(accounts(site)) == ["bo"]


def test_a_database_that_is_an_earlier_copy_withdraws_nothing(site, save):
    earlier, ada = save(), site.bearer()
    backup = save()
    site.hub.close()
    shutil.copy(earlier, site.hub.db.file)
    restore(site, backup)
    assert works(site, ada)


def test_a_new_hub_withdraws_nothing_though_its_names_and_ids_are_the_same(site, save):
    ada = site.bearer("ada")
    live_in(site)
    backup = save()
    lose_the_database(site)
    for name in ("ada", "reader", "cy"):
        assert site.run("users", "add", name, "--password-stdin", stdin=NEW_PASSWORD).returncode == 0

    assert "a new one or another hub's" in restore(site, backup)

    assert works(site, ada) and gets_in(site, "reader")
    assert sorted(site.handles()) == ["ada", "bo"]


@pytest.mark.parametrize(
    ("spoil", "unreadable"),
    [
        (overwrite_a_table, "accounts, profiles and their shares"),
        (lambda path: edit(path, "DROP TABLE private_feeds"), "secret feed addresses"),
        (lambda path: edit(path, "UPDATE alembic_version SET version_num = '9999'"), None),
    ],
    ids=["damaged", "incomplete", "newer"],
)
def test_whatever_can_still_be_read_is_kept_out(site, save, spoil, unreadable):
    one, _ = live_in(site)
    backup = save()
    site.rule("suspend", one, "Spam.")
    site.hub.close()
    spoil(site.hub.db.file)

    said = restore(site, backup)

    assert (site.handles(), list(accounts(site))) == (["bo"], ["reader"])
    assert f"could not tell about {unreadable}." in said if unreadable else "could not tell" not in said


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_backup_and_a_database_of_the_first_release_are_compared(site, tmp_path, upgraded):
    write_release(site)
    site.hub.close()
    backup = shutil.copy(site.hub.db.file, tmp_path)
    with closing(sqlite3.connect(site.hub.db.file)) as connection, connection:
        connection.execute("PRAGMA foreign_keys = ON")
        *others, last = [name for (name,) in connection.execute("SELECT name FROM users ORDER BY id")]
        connection.execute("DELETE FROM users WHERE name = ?", [last])
    if upgraded:
        assert site.run("servers", "list").returncode == 0

    said = restore(site, backup)

    assert said.splitlines()[2:-1] == [f"  Deleted accounts: {last}"]
    assert sorted(accounts(site)) == sorted(others)
    assert site.handles()


def test_the_export_folder_follows_a_restore(site, save, tmp_path, monkeypatch):
    backup = save()
    live_in(site)
    monkeypatch.setitem(site.environ, "RSSNETWORK_EXPORT_DIR", str(tmp_path / "www"))
    site.run("export", tmp_path / "www")
    restore(site, backup)
    assert '"people":[]' in (tmp_path / "www/people.json").read_text()


@pytest.mark.parametrize(
    ("verb", "then"),
    [
        *(("suspend", then) for then in ("leaves", "is retired", "withdraws", "is rejected")),
        *(("reject", then) for then in ("leaves", "withdraws")),
    ],
)
def test_a_decision_in_the_backup_holds_whatever_followed_its_lifting(site, save, verb, then):
    server = site.reader().share("ada")
    site.nudge(server)
    site.rule(verb, server, "Spam.")
    decided, backup = site.status(server), save()
    site.rule("restore" if verb == "suspend" else "reopen", server)
    if then in ("leaves", "is retired"):
        site.rule("approve", server)
        site.crawl()
    if then == "is rejected":
        site.rule("reject", server, "Too new.")
    elif then == "is retired":
        server.go_down()
        site.crawl(force=True)
        site.rule("retire", server)
    else:
        server.record["listed"] = False
        site.nudge(server.publish())

    restore(site, backup)

    with site.hub.db.read() as session:
        assert session.scalars(select(Person)).all() == []
    server.record["listed"] = True
    site.nudge(server.publish())
    status = site.json(f"/status/{server.name}.json")
    assert (status["status"], status.get("reason")) == (decided, "Spam.")
    if verb == "suspend":
        site.rule("restore", server)
        assert site.status(server) == ("rejected" if then == "is rejected" else "delisted")


def test_an_approval_that_was_undone_stays_undone(site, save):
    site.admit(server := site.reader().share("ada"))
    backup = save()
    site.rule("undo", server)
    assert f"Servers that are pending again: {server.name}" in restore(site, backup)
    assert (site.status(server), site.handles()) == ("pending", [])


def passwords_that_work(site, name="ada"):
    return [each for each in (PASSWORD, NEW_PASSWORD, THIRD_PASSWORD) if gets_in(site, name, each)]


@pytest.mark.parametrize(
    ("steps", "working"),
    [
        ("exact:monday tuesday", [NEW_PASSWORD]),
        ("exact:monday monday", [PASSWORD]),
        ("exact:monday monday tuesday monday", [NEW_PASSWORD]),
        ("exact:monday exact:tuesday monday", [NEW_PASSWORD]),
        ("exact:monday reset tuesday", [THIRD_PASSWORD]),
        ("exact:sunday exact:monday tuesday", [NEW_PASSWORD]),
        ("lose monday exact:tuesday monday", [NEW_PASSWORD]),
        ("reset exact:monday tuesday", []),
        ("delete exact:monday tuesday", []),
        ("exact:monday exact:tuesday sunday monday", []),
    ],
)
def test_a_password_that_an_exact_restore_brought_back_is_not_the_newest(site, save, steps, working):
    backups = {"sunday": save()}
    site.account("ada")
    backups["monday"] = save()
    set_password(site.hub, "ada", NEW_PASSWORD)
    site.bearer("bo")
    backups["tuesday"] = save()
    changes = {
        "reset": lambda: set_password(site.hub, "ada", THIRD_PASSWORD),
        "delete": lambda: delete_own_account(site.hub, "ada"),
        "lose": lambda: lose_the_database(site),
    }
    for step in steps.split():
        if step in changes:
            changes[step]()
        else:
            exact, _, day = step.rpartition(":")
            said = restore(site, *["--exact"] * bool(exact), backups[day])
    assert passwords_that_work(site) == working
    assert ("need a reset link: ada" in said) == (not working)


@pytest.mark.parametrize("first", [["--exact"], []], ids=["exact", "plain"])
def test_what_was_granted_or_lifted_between_two_backups_returns_with_the_later(site, save, first):
    site.account("mo", moderator=True)
    visitor, app = site.signed_in("ada"), App(site)
    for name in ("bo", "cy", "di"):
        site.account(name)
    set_disabled(site.hub, "bo", True, MODERATOR)
    site.admit(site.reader().share("zoe"))
    site.restrict("person", "zoe@reader.one.test")
    spent, monday = app.connect(visitor), save()
    site.wait(seconds=1)
    current = app.refresh(spent)
    set_disabled(site.hub, "bo", False, MODERATOR)
    for name in ("ada", "cy", "di"):
        set_moderator(site.hub, name, True, MODERATOR)
    lift(site.hub, 1, MODERATOR)
    tuesday = save()
    set_moderator(site.hub, "cy", False, MODERATOR)
    restore(site, *first, monday)
    for moderator in (True, False):
        set_moderator(site.hub, "di", moderator, MODERATOR)

    said = restore(site, tuesday)

    assert said.splitlines()[2:-1] == ["  Moderator rights of: cy, di"]
    assert sorted(name for name, user in accounts(site).items() if user.moderator) == ["ada", "mo"]
    assert (gets_in(site, "bo"), site.handles()) == (True, ["zoe"])
    app.refresh(current)


@pytest.mark.parametrize("then", ["hidden", "suspended", "leaves", "is dropped"])
@pytest.mark.parametrize("redirected", [False, True], ids=["direct", "302"])
def test_a_person_stays_out_of_a_backup_that_has_their_feed_as_a_web_feed(site, save, redirected, then):
    server, ada = site.reader(), Account(site, "ada")
    server.write_feed("zoe", Shared("https://news.test/1", site.ago(hours=1), "Zebras"), title="Zebra links")
    url = server.publish().feed_url("zoe")
    url = ada.follow(site.web.serve(FEED, status=302, Location=url) if redirected else url)["feedUrl"]
    backup = save()
    site.admit(server)
    if then == "hidden":
        site.restrict("person", f"zoe@{server.name}")
    elif then == "suspended":
        site.rule("suspend", server, "Spam.")
    else:
        server.record["listed"] = then != "leaves"
        del server.roster["users"]["zoe"]
        site.nudge(server.publish())
        site.web.serve(server.feed_url("zoe"), status=404)

    for _ in range(2):
        restore(site, backup)
        assert "Zebra" not in ada.everything_shown(url)
        site.wait(hours=1)
        site.crawl()
        assert "Zebra" not in ada.everything_shown(url)
    restore(site, "--exact", backup)
    assert ada.headlines() == ["Zebras"]


@pytest.mark.parametrize("then", ["nothing", "a nudge", "a crawl that reads no feed"])
@pytest.mark.parametrize(("verb", "back"), [("suspend", "undo"), ("suspend", "restore"), ("retire", "undo")])
def test_what_only_a_decision_erased_is_not_withdrawn_once_that_is_undone(site, save, verb, back, then):
    server = site.reader().share("ada", Shared("https://news.test/tides", site.ago(hours=1), "Tides"))
    site.admit(server)
    backup, listed, published = save(), site.json("/servers.json")["servers"], dict(site.web.resources)
    if verb == "retire":
        server.go_down()
        site.crawl(force=True)
        site.web.resources.update(published)
    site.rule(verb, server, "Spam.")
    site.rule(back, server)
    site.wait(seconds=1)
    if then == "a nudge":
        site.nudge(server)
    elif then != "nothing":
        site.web.serve(server.feed_url("ada"), status=500)
        site.crawl()

    assert "Nothing has been withdrawn" in restore(site, backup)

    assert site.json("/servers.json")["servers"] == listed
    assert (site.handles(), "Tides" in site.client.get("/latest").text) == (["ada"], True)


def test_a_server_that_is_back_with_a_sample_of_its_people_has_withdrawn_nobody(site, save, monkeypatch):
    site.admit(server := site.reader().share("ada").share("bo"))
    backup, published = save(), dict(site.web.resources)
    site.web.serve(f"https://{server.name}/.well-known/rssnetwork.json", status=404)
    assert site.nudge(server).json["status"] == "delisted"
    site.web.resources.update(published)
    site.wait(seconds=1)
    monkeypatch.setattr("app.directory.registration.store._MAX_SAMPLE_PEOPLE", 1)
    assert (site.nudge(server).json["status"], site.handles()) == ("listed", ["ada"])
    restore(site, backup)
    assert site.handles() == ["ada", "bo"]


def test_a_server_that_took_back_everyone_or_a_whole_feed_is_believed(site, save):
    story = Shared("https://news.test/tides", site.ago(hours=1), "Tides")
    one, two = site.reader().share("ada", story), site.reader("reader.two.test").share("bo", story)
    site.admit(one, two)
    backup = save()
    one.roster["users"].clear()
    one.publish()
    site.web.serve(two.feed_url("bo"), status=404)
    site.crawl(force=True)
    for _ in range(2):
        restore(site, backup)
        assert (site.handles(), "Tides" in site.client.get("/latest").text) == (["bo"], False)
