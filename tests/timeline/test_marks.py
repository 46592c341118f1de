import random

import pytest

from app.demo.reader_server import Shared
from tests.follower import FEED, Account, post, read_after, rss


@pytest.fixture
def ada(site):
    return Account(site, "ada")


class World:
    """Three web feeds and a person, and a plain model of what Ada has and has yet to see."""

    def __init__(self, site, ada, seed):
        self.site, self.ada, self.chance = site, ada, random.Random(seed)
        self.feeds, self.revisions, self.new = [{} for _ in range(4)], {}, set()
        self.server = site.reader().share("alice")
        site.admit(self.server)
        ada.follow(f"alice@{self.server.name}")
        for number in range(3):
            ada.follow(site.web.serve(f"{FEED}{number}", rss()))

    def arrive(self):
        """Stories of any date, some of them copies of what another feed has."""
        for _ in range(self.chance.randint(1, 6)):
            name = f"s{self.chance.randrange(len(self.revisions) + 25)}"
            if name not in self.revisions:
                self.revisions[name] = 0
                self.new.add(name)
            feed = self.chance.choice(self.feeds)
            # Never on the hour, where a new guid and headline would be another bulletin.
            feed.setdefault(
                name, self.site.ago(hours=self.chance.randrange(40), seconds=self.site.now.second + 1)
            )
        self._publish()

    def edit(self):
        for name in self.chance.sample(sorted(self.revisions), min(3, len(self.revisions))):
            self.revisions[name] += 1
        self._publish()

    def see_a_page(self):
        cards = self.ada.cards(only="new" if self.chance.random() < 0.5 else "")[:3]
        self.ada.submit("seen", stories=" ".join(card.unseen_identity or "" for card in cards))
        self.new -= {name_of(card.url) for card in cards}

    def catch_up_late(self):
        latest, on_the_page = self.ada.page()["latest"], set(self.new)
        self.arrive()
        self.ada.catch_up(latest)
        self.new -= on_the_page

    def page_while_items_arrive(self):
        expected, page = sorted(self.revisions), self.ada.page(limit=9)
        self.arrive()
        items = page["items"] + (self.ada.items(9, cursor=page["cursor"]) if "cursor" in page else [])
        assert sorted(name_of(item["url"]) for item in items) == expected

    def check(self):
        assert sorted(name_of(item["url"]) for item in self.ada.items(7)) == sorted(self.revisions)
        assert {name_of(card.url) for card in self.ada.cards() if card.unseen_identity} == self.new
        assert sorted(name_of(card.url) for card in self.ada.cards(only="new")) == sorted(self.new)
        assert int(self.ada.counts().get("New", 0)) == len(self.new)

    def _publish(self):
        *web_feeds, shared = self.feeds
        for number, items in enumerate(web_feeds):
            self.site.web.serve(f"{FEED}{number}", rss(*(self._item(*each) for each in items.items())))
        shares = [Shared(f"https://news.test/{name}", at, self._title(name)) for name, at in shared.items()]
        self.server.share("alice", *shares)
        self.site.wait(hours=1)
        self.site.crawl(force=True)

    def _title(self, name):
        return f"Story {name}, take {self.revisions[name]}"

    def _item(self, name, at):
        guid = f"<guid isPermaLink='false'>{name}#{self.revisions[name]}</guid>"
        more = f"{guid}<description>On {name}.</description>"
        return post(name, at, more).replace(f"<title>{name}", f"<title>{self._title(name)}")


def name_of(url):
    return url.rpartition("/")[2]


@pytest.mark.parametrize("seed", range(3))
def test_each_story_is_new_exactly_until_seen_and_never_twice_or_missing(site, ada, seed):
    world = World(site, ada, seed)
    steps = [world.arrive, world.edit, world.see_a_page, world.catch_up_late, world.page_while_items_arrive]
    for step in world.chance.choices(steps, (4, 2, 3, 1, 2), k=22):
        step()
        world.check()


@pytest.fixture
def two_feeds(site, web, ada):
    """Their ids. Each has one item from before it was followed, and one from after."""
    ids = [ada.follow(web.serve(FEED + name, rss(post(f"old-{name}"))))["id"] for name in "ab"]
    for name in "ab":
        web.serve(FEED + name, rss(post(f"new-{name}"), post(f"old-{name}")))
    read_after(site, hours=1)
    return ids


def test_a_new_follow_clears_nothing_and_its_backlog_is_not_news(web, ada, two_feeds):
    ada.follow(web.serve(FEED, rss(post("backlog"), post("new-a"))))
    assert sorted(ada.new()) == ["new-a", "new-b"]


def test_catching_up_with_a_folder_leaves_the_rest(ada, two_feeds):
    ada.submit("feeds/file", feeds=two_feeds[0], folder="News / Local")
    assert ada.counts(folder="News") == {"Everything": "2", "News": "1", "News / Local": "1", "New": "1"}
    ada.catch_up(folder="News")
    assert (ada.new(), ada.counts(folder="News")) == (["new-b"], {"Everything": "1"})


def test_a_muted_feed_is_left_out_only_of_everything(ada, two_feeds):
    ada.submit("feeds/mute", feeds=two_feeds[0])
    assert (ada.headlines(), ada.counts()) == (["new-b", "old-b"], {"New": "1"})
    ada.catch_up()
    assert ada.new(feed=two_feeds[0]) == ["new-a"]
    assert sorted(card.title for card in ada.cards(q="OLD")) == ["old-a", "old-b"]


def test_new_stories_page_past_their_copies(site, web, ada):
    for name in "ab":
        ada.follow(web.serve(FEED + name, rss()))
    for late, name in enumerate("ab"):
        web.serve(FEED + name, rss(*(post(f"s{n}", site.ago(hours=n + 40 * late)) for n in range(70))))
    read_after(site, hours=1)
    assert (ada.new(), ada.counts()) == ([f"s{n}" for n in range(70)], {"New": "70"})
