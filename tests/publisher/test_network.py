"""Reading sources and nudging hubs, when they are slow, endless or unwilling."""

import itertools
import threading
import time

import pytest

from app.publisher import client
from tests.processes import PATIENCE
from tests.publisher.feeds import stars


def test_a_slow_source_holds_up_no_other_and_fails_at_its_deadline(operator, reader):
    other_was_asked = threading.Event()

    def drip():
        for _ in range(200):
            yield " " if other_was_asked.wait(PATIENCE) else stars("a")
            time.sleep(0.1)

    reader.answers.update(
        {"/slow": lambda _: drip(), "/quick": lambda _: other_was_asked.set() or stars("b")}
    )
    report = operator.publish(
        operator.source("feed", "/slow", "timeout = 1") + operator.source("feed", "/quick")
    )
    assert ["within 1 seconds" in failure for failure in report.failures] == [True]
    assert list(operator.times()) == ["b"]


def test_an_endless_answer_is_cut_off_and_an_endless_redirect_is_not_read(operator, reader, monkeypatch):
    monkeypatch.setattr(client, "MAX_BYTES", 1 << 20)
    reader.answers["/moved"] = lambda _: (301, itertools.repeat("x" * 9999), ("Location", "/endless"))
    reader.answers["/endless"] = lambda _: itertools.repeat("x" * 9999)
    [failure] = operator.publish(operator.source("feed", "/moved")).failures
    assert "its answer is larger than 1 MB." in failure


def test_a_token_does_not_follow_a_redirect_to_another_server(operator, reader, other):
    reader.answers["/v1/entries"] = 302, "", ("Location", f"{other.url}/login")
    operator.publish(operator.source("miniflux", "", 'token = "s3cret99"\nshare = "starred"'))
    assert [headers["X-Auth-Token"] for _, _, headers in reader.requests + other.requests] == [
        "s3cret99",
        None,
    ]


def test_a_key_given_as_a_variables_name_is_not_repeated(operator):
    sources = (
        operator.source("miniflux", "", f'token_env = "{name}"\nshare = "starred"')
        for name in ("ADA_KEY", "s3cret99")
    )
    named, unnamed = operator.publish("".join(sources)).failures
    assert ("ADA_KEY is not set" in named, "s3cret99" in unnamed) == (True, False)


@pytest.mark.parametrize(
    ("answer", "words", "tried_again"),
    [
        ((202, {"status": "pending"}), "waiting for a moderator", False),
        ((200, {"status": "listed", "nextCrawlAt": "2020-01-01T00:00:00.000Z"}), "will be read now", False),
        ((200, {"status": "suspended", "reason": "Spam\x1b[2J"}), "suspended. Spam[2J", False),
        ((422, {"error": "rejected", "reason": "No."}), "--apply-again", False),
        ((422, {"error": "invalid_documents", "reason": "It is 404."}), "It is 404.", True),
        ((200, {"status": "delisted"}), "sees the record as missing", True),
        (
            (202, {"status": "pending", "warnings": ["shares.json: It was not found."]}),
            "serves /shares/",
            True,
        ),
        ((200, {"status": "listed", "sharesUpdatedAt": "2020-01-01T00:00:00.000Z"}), "an earlier", True),
        ((429, {"error": "rate_limited", "reason": "Wait."}), "429", True),
        ((200, "<html></html>"), "address of a hub", True),
    ],
)
def test_a_hubs_answer_is_put_in_words_and_a_nudge_that_failed_is_sent_again(
    operator, other, answer, words, tried_again
):
    other.answers["/api/register"] = answer
    [outcome] = operator.publish("", f'hubs = ["{other.url}"]').outcomes
    assert words in outcome.message
    operator.publish()
    assert len(other.requests) == 1 + tried_again


def test_the_upload_comes_before_the_nudge_and_is_tried_until_it_works(operator, other, tmp_path):
    other.answers["/api/register"] = 202, {"status": "pending"}
    operator.publish("", f'hubs = ["{other.url}"]\nupload = "cp public/server.json site/ && echo >> log"')
    assert other.requests == []
    (tmp_path / "site").mkdir()
    operator.publish()
    operator.publish()
    assert (len(other.requests), (tmp_path / "log").read_text()) == (1, "\n")
