import random

import pytest

from app.demo.reader_server import Shared
from app.reading.filing import change_many
from app.reading.marks import catch_up, mark_seen
from app.reading.news import count_news
from app.reading.timeline import read_timeline
from tests.reading.follower import FEED, post, read_after, rss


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
            self.chance.choice(self.feeds).setdefault(name, self.site.ago(hours=self.chance.randrange(40)))
        self._publish()

    def edit(self):
        for name in self.chance.sample(sorted(self.revisions), min(3, len(self.revisions))):
            self.revisions[name] += 1
        self._publish()

    def see_a_page(self):
        entries, _ = read_timeline(self.site.hub, self.ada.id, 3, only_new=self.chance.random() < 0.5)
        mark_seen(self.site.hub, self.ada.id, [entry.identity for entry in entries])
        self.new -= set(map(name_of, entries))

    def catch_up_late(self):
        latest, on_the_page = read_timeline(self.site.hub, self.ada.id).latest, set(self.new)
        self.arrive()
        catch_up(self.site.hub, self.ada.id, latest)
        self.new -= on_the_page

    def page_while_items_arrive(self):
        expected, (entries, cursor) = sorted(self.revisions), read_timeline(self.site.hub, self.ada.id, 9)
        self.arrive()
        while cursor:
            more, cursor = read_timeline(self.site.hub, self.ada.id, 9, cursor)
            entries += more
        assert sorted(map(name_of, entries)) == expected

    def check(self):
        entries = self.ada.entries(limit=7)
        assert sorted(map(name_of, entries)) == sorted(self.revisions)
        assert {name_of(entry) for entry in entries if entry.is_new} == self.new
        assert sorted(map(name_of, self.ada.entries(limit=4, only_new=True))) == sorted(self.new)
        assert count_news(self.site.hub, self.ada.id).everything == len(self.new)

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


def name_of(entry):
    return entry.card["url"].rpartition("/")[2]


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
    ids = [ada.follow(web.serve(FEED + name, rss(post(f"old-{name}")))).id for name in "ab"]
    for name in "ab":
        web.serve(FEED + name, rss(post(f"new-{name}"), post(f"old-{name}")))
    read_after(site, hours=1)
    return ids


def test_a_new_follow_clears_nothing_and_its_backlog_is_not_news(web, ada, two_feeds):
    ada.follow(web.serve(FEED, rss(post("backlog"), post("new-a"))))
    assert sorted(ada.headlines(only_new=True)) == ["new-a", "new-b"]


def test_catching_up_with_a_folder_leaves_the_rest(site, ada, two_feeds):
    change_many(site.hub, ada.id, two_feeds[:1], folder=["News", "Local"])
    news = count_news(site.hub, ada.id)
    assert (news.everything, news.by_folder) == (2, {("News",): 1, ("News", "Local"): 1})
    catch_up(site.hub, ada.id, folder=["News"])
    assert (ada.headlines(only_new=True), count_news(site.hub, ada.id).by_folder) == (["new-b"], {})


def test_a_muted_feed_is_left_out_only_of_everything(site, ada, two_feeds):
    change_many(site.hub, ada.id, two_feeds[:1], muted=True)
    assert (ada.headlines(), count_news(site.hub, ada.id).everything) == (["new-b", "old-b"], 1)
    catch_up(site.hub, ada.id)
    assert ada.headlines(follow_id=two_feeds[0], only_new=True) == ["new-a"]
    assert sorted(ada.headlines(query="OLD")) == ["old-a", "old-b"]
