from app.parsing.dedupe import MAX_ID
from app.parsing.model import MAX_ITEMS
from tests.parsing.documents import card, item, read, rss


def ids(*items):
    return [each.id for each in read(rss("".join(items))).cards]


def post(day, guid=""):
    extra = f"<guid>{guid}</guid><pubDate>{day} Mar 2026</pubDate><description>Text {day}</description>"
    return item(extra, title=f"Day {day}")


def test_the_id_is_the_publishers_else_the_link():
    assert ids(item("<guid> 007 </guid>"), item("<guid/>", link="/b")) == ["007", "https://journal.example/b"]


def test_a_repeated_item_shows_once_even_if_edited():
    feed = read(rss(item("<guid>1</guid>") + item("<guid>1</guid>", title="Edited") + item(link="/b") * 2))
    assert [each.title for each in feed.cards] == ["Tides", "Tides"]


def test_one_id_with_two_links_is_two_items():
    assert ids(item("<guid>1</guid>", link="/a"), item("<guid>1</guid>", link="/b")) == ["1", "1"]


def test_posts_that_all_link_to_one_page_keep_their_ids_as_more_arrive():
    before, after = ids(post(2), post(1)), ids(post(3), post(2), post(1), post(1))
    assert len(set(after)) == len(after) == 3
    assert after[1:] == before


def test_wholly_different_posts_with_one_id_and_link_are_both_kept():
    assert len(set(ids(post(1, "same"), post(2, "same")))) == 2


def test_different_shares_with_one_link_are_both_kept():
    shares = (item(f"<reader:original>https://news.example/{n}</reader:original>") for n in (1, 2))
    assert len(set(ids(*shares))) == 2


def test_an_item_with_neither_id_nor_link_is_known_by_its_words():
    one, two = (f"<item><title>{title}</title></item>" for title in ("One", "Two"))
    assert ids(one, two, one, "<item/>") == ids(one) + ids(two)


def test_long_ids_are_bounded_and_stay_distinct():
    first, second = (card(rss(item(f"<guid>{'x' * 5000}{end}</guid>"))).id for end in "ab")
    assert first != second
    assert len(first) == MAX_ID


def test_items_past_the_limit_are_counted():
    feed = read(rss("".join(item(link=f"/{n}") for n in range(MAX_ITEMS + 3))))
    assert (len(feed.cards), feed.surplus) == (MAX_ITEMS, 3)
