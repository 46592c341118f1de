import json
import re
import unicodedata
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins

from app.protocol.documents import read_profile, read_record, read_roster
from app.protocol.fields import DocumentError
from tests.protocol.examples import SERVER, SHARES_URL, changed, example

READERS = {
    "rssnetwork.json": lambda body: read_record(body, SERVER),
    "server.json": lambda body: read_profile(body, SERVER, SHARES_URL),
    "shares.json": lambda body: read_roster(body, SERVER, SHARES_URL),
}
FOLDER = f"{SHARES_URL}/shares/alice/"

texts = st.text(st.characters() | st.sampled_from("\0\t\n\r\x7f\x85\ud800 <&"), max_size=100)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=4,
)


def pointers(value, prefix=""):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield f"{prefix}/{key}"
        yield from pointers(value[key], f"{prefix}/{key}")


def read(name, changes):
    return READERS[name](changed({"document": name, "set": changes}).encode())


def outcome_as_text(name, body):
    try:
        return json.dumps(to_builtins(READERS[name](body)), ensure_ascii=False)
    except DocumentError as error:
        assert all(problem.startswith(f"{name}: ") for problem in error.problems)
        return str(error)


@pytest.mark.parametrize("name", READERS)
@given(data=st.data())
def test_any_value_anywhere_gives_a_result_or_a_reason_that_can_be_stored(name, data):
    pointer = data.draw(st.sampled_from(list(pointers(example(name)))))
    body = changed({"document": name, "set": {pointer: data.draw(values)}}).encode()
    assert b"\0" not in outcome_as_text(name, body).encode()


@given(st.binary(max_size=40) | st.sampled_from([b"[" * 100_000, b"1" * 5000, b"\xff\xfe{", b'"\xe9"']))
def test_any_bytes_give_a_reason(body):
    assert outcome_as_text("server.json", body).startswith("server.json: ")


@given(values)
def test_a_bad_person_costs_nobody_else(value):
    assert read("shares.json", {"/users/alice": value}).people[-1] == read("shares.json", {}).people[1]


@given(texts)
def test_text_is_kept_as_typed_less_controls_and_clipped(typed):
    typed = json.loads(json.dumps(typed))  # which joins two surrogates that make a pair
    kept = "".join(c for c in typed if c in "\r\n" or unicodedata.category(c) not in ("Cc", "Cs"))[:80]
    alice = read("shares.json", {"/users/alice/displayName": typed}).people[0]
    assert alice.display_name == (kept if kept.strip() else "alice")


@given(st.text("az09-_A.\né٣", max_size=4) | st.sampled_from(["shares", "a" * 64, "a" * 65, "bob\n"]))
def test_which_handles_are_kept(handle):
    allowed = 0 < len(handle) <= 64 and handle != "shares" and not set(handle) & set("_A.\né٣")
    kept = read("shares.json", {"/users": {handle: {}}}).people
    assert [person.handle for person in kept] == ([handle] if allowed else [])


@given(st.lists(st.sampled_from(["..", ".", "%2e", "%2E", "/", "\\", "%2f", "%5C", "\t", "bob", "alice"])))
def test_no_spelling_leads_out_of_a_persons_folder(parts):
    feeds = [{"basename": "saved", "xml": f"{FOLDER}{''.join(parts)}/saved.xml"}]
    for feed in read("shares.json", {"/users/alice/feeds": feeds}).people[0].feeds:
        assert feed.xml_url.startswith(FOLDER)
        assert ".." not in re.split(r"[/\\]", unquote(feed.xml_url))


def test_only_valid_links_count_towards_the_eight():
    links = [{"label": "L", "url": f"{scheme}://a.test/{n}"} for n in range(9) for scheme in ("ftp", "http")]
    assert read("server.json", {"/links": links}).links == links[1:16:2]


def test_people_and_feeds_past_the_limits_are_reported_among_any_number_of_warnings():
    feeds = [{"basename": f"tag-{n}", "xml": f"{FOLDER}{n}.xml"} for n in range(201)]
    users = {f"Bad{n}": {} for n in range(300)} | {"alice": {"feeds": feeds}}
    roster = read("shares.json", {"/users": users | {f"p{n}": {} for n in range(10_000)}})
    assert (len(roster.people), len(roster.people[0].feeds)) == (10_000, 200)
    assert "200 feeds" in roster.warnings[-3]
    assert "10,000 people" in roster.warnings[-2]
    assert "100 more" in roster.warnings[-1]


def test_every_error_of_a_document_is_given_at_once():
    with pytest.raises(DocumentError) as caught:
        read("rssnetwork.json", {"/version": 1.5, "/server": None, "/listed": 1, "/sharesUrl": "https://a"})
    named = [problem.split('"')[1] for problem in caught.value.problems]
    assert named == ["version", "server", "listed", "sharesUrl"]


def test_a_warning_is_filed_under_the_person_that_it_names():
    users = {"ada": {"bio": 1}, "Not a handle": {}, "bo": 7}
    body = json.dumps(example("shares.json") | {"users": users}).encode()
    roster = read_roster(body, SERVER, SHARES_URL)
    assert [roster.handle_by_warning.get(text) for text in roster.warnings] == ["ada", None, "bo"]
