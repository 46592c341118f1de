"""Follows as they were stored before each followed feed had a row."""

from datetime import datetime

import pytest
from sqlalchemy import text

from app.db.schema import migrate
from tests.db.released import RELEASED, write_release
from tests.follower import Account

SERVER, LATER = "reader.one.test", 10**12
SAVED, TAG = 4, 5  # Ada's follows of Alice's two feeds, whose ids are 1 and 2
ALICE = "user_id = 1 AND handle = 'alice' AND basename IS NULL"


def upgraded(site, *changes):
    write_release(site, upgraded_to="0014")
    with site.hub.db.write() as session:
        for change in changes:
            session.execute(text(change))
    return upgrade(site)


def upgrade(site):
    migrate(site.hub.db)
    site.now = datetime.fromisoformat(RELEASED["adaSaw"]["now"])
    return Account(site, "ada", exists=True)


def of_alice(account):
    return {feed["id"]: feed for feed in account.feeds() if feed.get("person") == f"alice@{SERVER}"}


def test_a_later_feed_keeps_its_id_folder_mute_and_secret_address(site):
    ada = upgraded(
        site,
        f"DELETE FROM follows WHERE id = {TAG}",
        f"""UPDATE follows SET folder = '["Friends"]', muted = true WHERE {ALICE}""",
        """INSERT INTO private_feeds (user_id, folder, secret, created_at)
            VALUES (1, '["Friends"]', 'a-secret-of-thirty-two-letters-x', 0)""",
    )
    feeds = of_alice(ada)
    assert feeds.keys() == {SAVED, LATER + 2}
    assert (feeds[LATER + 2]["folder"], feeds[LATER + 2]["muted"]) == (["Friends"], True)
    shown = site.json("/feeds/a-secret-of-thirty-two-letters-x.json")["items"]
    assert [item["title"] for item in shown] == ada.headlines(feed=LATER + 2) != []
    assert ada.unfollow(LATER + 2).json["unfollowed"]["id"] == LATER + 2


def test_a_later_feed_that_was_renamed_keeps_its_id_and_title(site):
    ada = upgraded(site, f"UPDATE follows SET listed_as = {LATER + 2}, muted = true WHERE id = {TAG}")
    feed = of_alice(ada)[LATER + 2]
    assert (feed["title"], feed["folder"], feed["muted"]) == ("Cold things", ["People"], True)


def test_a_feed_that_was_left_out_stays_out(site):
    ada = upgraded(site, f"UPDATE follows SET excluded = true WHERE id = {TAG}")
    ada.unfollow(1)  # which adds whatever later feeds the account lacks
    assert of_alice(ada).keys() == {SAVED}


def test_a_new_follow_does_not_take_the_id_of_a_deleted_one(site):
    write_release(site, upgraded_to="0014")
    add = "INSERT INTO follows (user_id, feed_id, folder, created_at) VALUES (1, 9, '[]', 0) RETURNING id"
    with site.hub.db.write() as session:
        given = session.scalar(text(add))
        session.execute(text(f"DELETE FROM follows WHERE id = {given}"))
    ada = upgrade(site)
    ada.take_up("https://new.test/feed")
    assert [feed["id"] for feed in ada.feeds() if "new.test" in feed["feedUrl"]] == [given + 1]


@pytest.mark.parametrize(("visible", "states"), [("true", []), ("false", ["gone"])])
def test_a_follow_with_no_feeds_is_dropped_or_shown(site, visible, states):
    ada = upgraded(
        site,
        f"UPDATE follows SET excluded = true WHERE id IN ({SAVED}, {TAG})",
        f"UPDATE people SET visible = {visible} WHERE handle = 'alice'",
    )
    assert [feed["state"] for feed in of_alice(ada).values()] == states
    assert ada.unfollow(f"alice@{SERVER}").status_code == (200 if states else 404)
