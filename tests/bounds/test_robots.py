"""What obeying a robots.txt can cost."""

import pytest

from app.feeds import robots
from app.fetch.fetcher import PRODUCT

HOME = "https://blog.test"


def rules_of(site, web, text):
    web.serve(f"{HOME}/robots.txt", f"User-agent: *\n{text}")
    return robots.Robots(site.hub)


@pytest.mark.parametrize("rule", ["Disallow: /*a*{}$", "Disallow: /%66{}", "Disallow: /page{}"])
def test_only_a_little_of_a_full_file_is_parsed_for_an_address(site, web, monkeypatch, rule):
    parse, sizes = robots.parse_rules, []
    monkeypatch.setattr(robots, "parse_rules", lambda text: sizes.append(len(text)) or parse(text))
    rules = rules_of(site, web, "".join(f"{rule.format(n)}\n" for n in range(20_000)) + "Disallow: /no")
    assert [rules.allows(f"{HOME}/{path}") for path in ("feed", "rss", "feed")] == [True] * 3
    assert (len(sizes), max(sizes) < 40_000) == (2, True)
    assert not rules.allows(f"{HOME}/no")


def test_the_rules_that_are_left_out_change_no_verdict(site, web):
    patterns = "/a/ /a/b/index.html /a/b/c$ /%7Eme /~you /café /caf%C3%A9/x /q?x=1 /*.xml$ *.rss /s%2Fl /$"
    paths = "/ /a /a/ /a/b/ /a/b/c /a/b/cd /~me /%7eyou /caf%C3%A9"
    paths += " /caf%C3%A9/x /q?x=1 /a/f.xml /f.rss /s%2Fl /s/l"
    text = "".join(f"{'Allow' if n % 2 else 'Disallow'}: {each}\n" for n, each in enumerate(patterns.split()))
    rules, whole = rules_of(site, web, text), robots.parse_rules(f"User-agent: *\n{text}")
    for url in (HOME + path for path in paths.split()):
        assert rules.allows(url) == whole.can_fetch(url, PRODUCT), url
