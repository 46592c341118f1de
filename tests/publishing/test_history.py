"""When an article was shared, and whether it stays once its source no longer lists it."""

import pytest

from app.publishing import folder
from tests.publishing.feeds import FRESHRSS, LONG_AGO, stars


@pytest.fixture
def star(operator, reader):
    """Sets what a FreshRSS that cannot page gives, three at most, and publishes an hour later."""

    def star(names):
        reader.answers["/api/query.php"] = names if isinstance(names, int) else stars(names)
        operator.wait(hours=1)
        return operator.publish(operator.source("freshrss", FRESHRSS + "&nb=3"))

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
    assert operator.publish(operator.source("freshrss", "/wrong/api/query.php?t=new")).failures
    assert operator.times() == before
    operator.publish(operator.source("freshrss", "/api/query.php?t=new"))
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
        folder.replace_file,
        [],
    )

    def dying(file, content):
        if len(written) == survived:
            raise KeyboardInterrupt
        written.append(file.name)
        replace_file(file, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(folder, "replace_file", dying)
        star("ba")
    seen = operator.now
    assert written == ["saved.xml", "saved.html"][:survived]
    star("ba")
    assert operator.times()["b"] == seen
    assert operator.json("shares/shares.json")["updatedAt"] > updated_at
