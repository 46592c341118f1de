"""Each row of the published table, from the nudge to the public document."""

from types import SimpleNamespace

import pytest

from tests.protocol.examples import SERVER, SHARES_URL, URLS, cases, changed, example, value_at


@pytest.fixture
def examples(site, web):
    for name, url in URLS.items():
        web.serve(url, example(name), Content_Type="application/octet-stream")
    with site.hub.fetcher.keep_alive(SERVER), site.hub.fetcher.keep_alive("shares.example.org"):
        yield


def listing(site):
    site.rule("approve", SimpleNamespace(name=SERVER))
    return site.json(f"/servers/{SERVER}.json")


def less(document, *names):
    return {name: value for name, value in document.items() if name not in names}


def test_the_examples_are_published_as_they_were_written(site, examples):
    assert site.nudge(SERVER).json == {"version": 1, "server": SERVER, "status": "pending"}
    people = [
        {"server": SERVER, "handle": handle, **less(person, "avatarVersion")}
        for handle, person in example("shares.json")["users"].items()
    ]
    added = {"sharesUrl": SHARES_URL, "health": "ok", "peopleCount": 2, "people": people}
    assert less(listing(site), "updatedAt") == less(example("server.json"), "updatedAt") | added
    assert site.json("/people.json")["people"] == people


def test_failures(site, web, examples, subtests):
    for case in (case for case in cases() if case["outcome"] == "fails"):
        name = case["document"]
        web.serve(URLS[name], changed(case), case.get("served", 200))
        with subtests.test(f"{name}: {case['change']}"):
            response = site.nudge(SERVER)
            assert (response.status_code, response.json["error"]) == (422, "invalid_documents")
            assert response.json["reason"].startswith(name)
            assert case["mentions"] in response.json["reason"]
            assert site.client.get(f"/status/{SERVER}.json").status_code == 404
        web.serve(URLS[name], example(name))


def test_everything_else(site, web, examples, subtests):
    site.nudge(SERVER)
    listing(site)
    others = [case for case in cases() if case["outcome"] != "fails"]
    for case in sorted(others, key=lambda case: "status" in case):  # leaving comes last
        name = case["document"]
        web.serve(URLS[name], changed(case), case.get("served", 200))
        with subtests.test(f"{name}: {case['change']}"):
            answer = site.nudge(SERVER).json
            assert answer["status"] == case.get("status", "listed")
            warnings = answer.get("warnings", [])
            assert len(warnings) == ("mentions" in case)
            assert all(warning.startswith(name) and case["mentions"] in warning for warning in warnings)
            for pointer, value in case.get("expect", {}).items():
                assert value_at(site.json(f"/servers/{SERVER}.json"), pointer) == value
        web.serve(URLS[name], example(name))
