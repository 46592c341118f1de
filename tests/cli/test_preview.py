import json

from tests.follower import FEED, post, rss


def test_a_line_each_with_all_items_in_document_order(site, web, run, tmp_path):
    document = rss("<link>/home</link>", *(post(n, site.ago(days=30 - n)) for n in range(30)))
    (tmp_path / "good").write_text(document)
    (tmp_path / "bad").write_text("<html>A page")
    sources = [
        tmp_path / "bad",
        tmp_path / "good",
        tmp_path / "none",
        web.serve(FEED, document),
        "ftp://a.test",
    ]
    outcome = run("preview", "--base", FEED, *sources)
    bad, from_file, none, from_web, refused = map(json.loads, outcome.out)
    assert [each["error"] for each in (bad, none, refused)] == ["no_feed", "not_found", "bad_request"]
    assert (from_file, from_file["siteUrl"]) == (from_web, "https://blog.test/home")
    assert [item["title"] for item in from_file["items"]] == list(map(str, range(30)))
    assert (outcome.code, run("preview", tmp_path / "good").code) == (1, 0)
