"""When an article was shared, and whether it stays once its source no longer lists it."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from app.protocol.article_key import article_key
from app.publisher import output
from tests.publisher.feeds import LONG_AGO, TTRSS, item, miniflux, miniflux_entry, rss, stars


@pytest.fixture
def star(operator, reader):
    """Sets what a Tiny Tiny RSS that cannot page gives, three at most, and publishes an hour later."""

    def star(names):
        reader.answers["/public.php"] = names if isinstance(names, int) else stars(names)
        operator.wait(hours=1)
        return operator.publish(operator.source("ttrss", TTRSS + "&limit=3"))

    return star


def test_old_stars_keep_their_dates_and_later_ones_take_the_time_they_were_first_seen(operator, star):
    star("a")
    star("ba")
    seen = operator.now
    star("ba")
    assert operator.times() == {"b": seen, "a": LONG_AGO}


def test_a_first_run_that_failed_was_not_the_first(operator, star):
    star(500)
    star("a")
    assert operator.times() == {"a": LONG_AGO}


@pytest.mark.parametrize(
    ("readings", "published"),
    [
        (["cba", "dcb"], "abcd"),  # pushed off the end
        (["cba", "fed"], "abcdef"),
        (["cba", "dcb", "edc"], "abcde"),
        (["cba", "cb"], "bc"),  # taken back
        (["cba", "dca"], "acd"),
        (["cba", "cbz"], "bcz"),
        (["ba", "cb"], "bc"),
        (["cba", "dcb", "dc"], "cd"),  # the source now shows all that it has
        (["cba", ""], ""),
    ],
)
def test_what_scrolled_off_stays_and_what_was_unstarred_goes(operator, star, readings, published):
    star("")
    for names in readings:
        star(names)
    assert "".join(sorted(operator.times())) == published


def test_what_scrolled_off_goes_when_it_is_thirty_days_old(operator, star):
    star("")
    star("cba")
    operator.wait(days=29)
    star("dcb")
    assert "a" in operator.times()
    operator.wait(days=1)
    star("dcb")
    assert sorted(operator.times()) == ["b", "c", "d"]


def test_an_old_star_that_comes_back_into_view_is_not_new(operator, star):
    star("dcb")
    star("dba")
    assert operator.times()["a"] == LONG_AGO


def test_a_failing_source_keeps_its_items_and_the_others_go_on(operator, reader):
    people = operator.source("feed", "/ada") + operator.source("feed", "/bo", handle="bo")
    reader.answers.update({"/ada": stars("a"), "/bo": stars("b")})
    operator.publish(people)
    for broken in (500, "<html><body>Sign in</body></html>", stars("xy")[:-40]):
        reader.answers.update({"/ada": broken, "/bo": stars("c")})
        [failure] = operator.publish().failures
        assert failure.startswith("people.ada.sources[1] (Any feed) was not read: ")
        assert (list(operator.times()), list(operator.times(handle="bo"))) == (["a"], ["c"])


def test_times_outlast_a_new_token_even_if_it_is_mistyped_first(operator, reader, star):
    star("")
    star("a")
    before = operator.times()
    operator.wait(days=1)
    assert operator.publish(operator.source("ttrss", "/wrong/public.php?key=new")).failures
    assert operator.times() == before
    assert not operator.publish(operator.source("ttrss", "/public.php?key=new")).failures
    assert operator.times() == before


def test_times_outlast_a_source_that_is_empty_for_a_while(operator, star):
    star("a")
    star("")
    assert operator.times() == {}
    star("a")
    assert operator.times() == {"a": LONG_AGO}
    star("")
    operator.wait(days=30)
    star("")
    star("a")
    assert operator.times() == {"a": operator.now}


def test_an_unstar_goes_even_while_the_folder_stands_in_for_a_failing_source(operator, reader):
    reader.answers.update({"/one": stars("ab"), "/two": stars("c")})
    operator.publish(operator.source("feed", "/one") + operator.source("feed", "/two"))
    operator.file.with_name("network.toml.state").unlink()
    reader.answers["/two"] = 404
    operator.publish()
    reader.answers["/one"] = stars("a")
    operator.publish()
    assert sorted(operator.times()) == ["a", "c"]


def test_times_and_the_application_outlast_a_lost_state_file(operator, star):
    star("")
    star("a")
    before, requested = operator.times(), operator.json(".well-known/rssnetwork.json")
    for answer in (500, "a"):
        operator.file.with_name("network.toml.state").unlink()
        star(answer)
        assert (operator.times(), operator.json(".well-known/rssnetwork.json")) == (before, requested)


@pytest.mark.parametrize("survived", range(3))
def test_a_run_that_dies_between_files_loses_no_time_and_no_update(operator, star, monkeypatch, survived):
    star("a")
    updated_at, replace_file, written = (
        operator.json("shares/shares.json")["updatedAt"],
        output.replace_file,
        [],
    )

    def dying(file, content):
        if len(written) == survived:
            raise KeyboardInterrupt
        written.append(file.name)
        replace_file(file, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output, "replace_file", dying)
        star("ba")
    seen = operator.now
    assert written == ["saved.xml", "saved.html"][:survived]
    star("ba")
    assert operator.times()["b"] == seen
    assert operator.json("shares/shares.json")["updatedAt"] > updated_at


def published(operator):
    return "".join(sorted(operator.times()))


@pytest.mark.parametrize(
    ("readings", "names"),
    [
        (["", "dcb"], "abcd"),
        (["", "", "edc"], "abcde"),
        (["d", "dcb"], "abcd"),
        (["d", "edc"], "abcde"),
        (["dc", "edc"], "cde"),  # b was unstarred, and a with it, since the source had room to show it
        (["", "gfe"], "efg"),
    ],
)
def test_what_scrolled_off_returns_after_a_bad_answer_but_not_after_a_true_one(
    operator, star, readings, names
):
    for each in ("", "cba", "dcb"):
        star(each)
    before = operator.times()
    for each in readings:
        star(each)
    assert published(operator) == names
    assert all(before.get(name, at) == at for name, at in operator.times().items())


def test_what_scrolled_off_outlasts_a_lost_state_file(operator, star):
    for each in ("", "cba", "dcb"):
        star(each)
    before = operator.files()["shares/ada/saved.xml"]
    operator.file.with_name("network.toml.state").unlink()
    star("dcb")
    assert operator.files()["shares/ada/saved.xml"] == before


@pytest.mark.parametrize("slip", ["", "[people.ada]"], ids=["person", "source"])
def test_whoever_is_left_out_of_the_file_goes_and_comes_back_the_same(operator, star, slip):
    for each in ("", "cba", "dcb"):
        star(each)
    before = operator.times()
    assert operator.publish(slip).removed == 4
    assert "news.test" not in operator.everything()
    star("dcb")
    assert operator.times() == before


def test_someone_who_stays_out_is_forgotten_after_thirty_days(operator, star):
    for each in ("", "cba", "dcb"):
        star(each)
    operator.publish("")
    operator.wait(days=30)
    operator.publish()
    with closing(sqlite3.connect(operator.file.with_name("network.toml.state"))) as state:
        assert [name for (name,) in state.execute("SELECT name FROM state") if "ada" in name] == []


@pytest.mark.parametrize("first", [0, 4])
@pytest.mark.parametrize("count", [12, 600])
def test_old_stars_keep_their_dates_after_a_first_answer_that_was_cut_short(operator, reader, first, count):
    for size in (first, count):
        reader.answers["/v1/entries"] = miniflux([miniflux_entry(n) for n in range(size)])
        operator.publish(operator.source("miniflux", "", 'token = "k"\nshare = "starred"'))
    assert (len(operator.times()), set(operator.times().values())) == (count, {LONG_AGO})


def test_items_with_no_date_are_not_news_on_a_first_run(operator, reader):
    for names in ("a", "ba"):
        reader.answers["/rss"] = rss(*(item(name, "") for name in names))
        operator.publish(operator.source("feed", "/rss"))
    assert operator.times() == {"a": operator.now - timedelta(days=31), "b": operator.now}


@pytest.mark.parametrize(
    ("status", "hours"), [(401, 24), (403, 24), (404, 24), (410, 24), (500, 720), (429, 720)]
)
def test_a_source_that_keeps_failing_is_withdrawn_and_gets_its_times_back(operator, star, status, hours):
    star("")
    star("a")
    before = operator.times()
    star(status)
    operator.wait(hours=hours - 2)
    assert ("None of it" in star(status).failures[0], operator.times()) == (False, before)
    assert ("None of it" in star(status).failures[0], operator.times()) == (True, {})
    operator.wait(days=400)
    star(500)
    assert operator.times() == {}
    star("a")
    assert operator.times() == before


def test_a_good_answer_starts_the_day_again_and_another_fault_does_not(operator, star):
    for answer in ("a", 404, "a", 404, 500):
        operator.wait(hours=10)
        star(answer)
    assert published(operator) == "a"
    operator.wait(hours=12)
    star(404)
    assert published(operator) == ""


def test_the_folder_does_not_stand_in_for_a_withdrawn_source(operator, star):
    star("a")
    operator.file.with_name("network.toml.state").unlink()
    star(404)
    operator.wait(days=1)
    star(404)
    assert published(operator) == ""


def test_a_state_file_of_format_1_opens_whole_but_for_what_was_private(operator, reader):
    def row(url):
        return [article_key(url), url, url.rpartition("/")[2], None, None, ["Job hunt"], 1790000000, 8]

    rows = [row("https://news.test/1"), row("https://pod.test/rss/9f8e7d6c5b4a3210/feed.xml")]
    reader.answers["/v1/entries"] = miniflux([])
    operator.publish(operator.source("miniflux", "", 'token = "k"\nshare = "starred"'))
    with closing(sqlite3.connect(operator.file.with_name("network.toml.state"))) as state, state:
        [id] = json.loads(state.execute("SELECT value FROM state WHERE name = 'person ada'").fetchone()[0])[0]
        state.execute("REPLACE INTO state VALUES ('person ada', ?)", [json.dumps([{id: [2, rows, []]}, {}])])
        state.execute("PRAGMA user_version = 1")
    reader.answers["/v1/entries"] = 500
    assert [share.title for share in operator.publish().gone["ada"]] == ["feed.xml"]
    assert {title: at.timestamp() for title, at in operator.times().items()} == {"1": 1790000000}
    assert "Job hunt" not in operator.everything()
