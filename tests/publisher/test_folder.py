from html import escape

import pytest
from lxml import html

from app.fetch.fetcher import MAX_FEED_BYTES
from app.protocol.article_key import article_key
from app.publisher import output, person_files
from tests.publisher.feeds import item, rss, stars

RECORD = ".well-known/rssnetwork.json"


@pytest.fixture
def people(operator, reader):
    reader.answers["/rss"] = stars("a")
    return operator.source("feed", "/rss")


def test_the_folder_holds_the_protocols_files_and_nothing_else(operator, people):
    operator.file.with_name("me.PNG").write_bytes(b"picture")
    operator.publish('[people.ada]\navatar = "me.PNG"\n' + people + 'topic = "C++"', 'avatar = "me.PNG"')
    own = [
        "shares/ada/avatar.png",
        "shares/ada/saved.html",
        "shares/ada/saved.xml",
        "shares/ada/tag-c-cedb1b.xml",
    ]
    assert sorted(operator.files()) == [
        RECORD,
        "server.json",
        *own,
        "shares/avatar.png",
        "shares/shares.json",
    ]
    assert operator.json("server.json")["avatarUrl"].startswith(
        "https://reader.one.test/shares/avatar.png?v="
    )
    assert operator.file.with_name("network.toml.state").stat().st_mode & 0o777 == 0o600


def test_nothing_new_touches_no_file(operator, people, tmp_path):
    def stamps():
        return {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}

    operator.publish(people)
    before = stamps()
    operator.wait(days=1)
    assert (operator.publish().written, stamps()) == ([], before)


def test_a_changed_feed_moves_updated_at_and_only_applying_again_moves_requested_at(operator, reader, people):
    operator.publish(people)
    reader.answers["/rss"] = stars("ba")
    assert operator.publish().written == [
        "shares/ada/saved.xml",
        "shares/ada/saved.html",
        "shares/shares.json",
    ]
    operator.wait(hours=1)
    assert operator.publish(apply_again=True).written == [RECORD]
    assert operator.json(RECORD)["requestedAt"] == "2026-12-01T13:00:00.000Z"


def test_removing_a_person_or_leaving_removes_only_what_was_ours(operator, people):
    operator.publish(people + people.replace("ada", "bo"))
    for path in ("index.html", "avatar.png", "shares/bo/notes.txt"):
        (operator.folder / path).touch()
    assert operator.publish(people).deleted == ["shares/bo/saved.html", "shares/bo/saved.xml"]
    operator.reader.requests.clear()
    operator.publish(people, "listed = false")
    assert sorted(operator.files()) == [RECORD, "avatar.png", "index.html", "shares/bo/notes.txt"]
    assert (operator.json(RECORD)["listed"], operator.reader.requests) == (False, [])


def test_output_that_a_hub_would_misread_replaces_nothing(operator, reader, people, monkeypatch):
    operator.publish(people)
    before, reader.answers["/rss"] = operator.files(), stars("ba")
    monkeypatch.setattr(person_files, "rss_item", lambda share: b"<item><title>No link</title></item>")
    with pytest.raises(output.InvalidOutputError, match="does not read back"):
        operator.publish()
    assert operator.files() == before


@pytest.mark.parametrize(("text", "fewest", "most"), [("", 2000, 2000), ("語" * 280, 1000, 1999)])
def test_a_feed_holds_the_newest_that_fit_the_hubs_limits(operator, reader, people, text, fewest, most):
    dated = (item(n, f"{1_600_000_000 + n}", f"<description>{text}</description>") for n in range(2100))
    reader.answers["/rss"] = rss(*dated)
    operator.publish(people)
    titles = list(operator.times())
    assert fewest <= len(titles) <= most
    assert titles == [str(2099 - n) for n in range(len(titles))]
    assert len(operator.files()["shares/ada/saved.xml"]) <= MAX_FEED_BYTES


def test_strangers_text_stays_text(operator, reader, people):
    trap = "1 < 2 & <script>alert(1)"
    text = escape(f"<p>So {escape(trap)}</p>")
    fields = f"<description>{text}</description><category>{escape(trap)}</category>"
    reader.answers["/rss"] = rss(
        f'<item><title>{escape(trap)}</title><link>https://news.test/?"&lt;</link>{fields}</item>'
    )
    operator.publish(f'[people.ada]\nname = "{trap}"\nbio = "{trap}"\n{people}')
    [card] = operator.cards()
    assert (card.title, card.excerpt, operator.categories()) == (trap, f"So {trap}", [[trap]])
    page = html.fromstring(operator.files()["shares/ada/saved.html"])
    assert (page.xpath("//script"), page.text_content().count(trap)) == ([], 6)


def test_the_key_itself_still_counts_them():
    assert article_key("https://news.test/a?xtor=1") != article_key("https://news.test/a")
