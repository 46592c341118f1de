import random
from collections import defaultdict
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from app.demo.reader_server import Shared
from app.directory.trends import ranking
from app.directory.trends.score import freshness, score
from app.protocol.article_key import article_key
from tests.directory.inspection import STORY, article, read_after
from tests.web.sample_site import words

WINDOWS = {"day": timedelta(hours=24), "week": timedelta(days=7), "month": timedelta(days=30)}


def servers(site, *names):
    return [site.reader(name, shares_url=f"https://{name}") for name in names]


def paths(site, window="week"):
    return [each["url"].rpartition("/")[2] for each in site.trending(window)]


@given(st.floats(0, 1))
def test_no_number_of_handles_on_one_domain_beats_three_domains(part):
    worth = freshness(WINDOWS["week"] * part, WINDOWS["week"])
    assert score([("farm", worth)] * 10_000) < score((domain, worth) for domain in "abc")


def test_two_people_within_the_window_are_needed(site):
    [one] = servers(site, "one.test")
    ages = {"edge": 24 * 60, "past": 24 * 60 + 1, "old": 30 * 24 * 60, "gone": 30 * 24 * 60 + 1}
    one.share("alice", *(Shared(f"{STORY}/{name}") for name in [*ages, "alone"]))
    one.share("alice", Shared(f"{STORY}/alone"), basename="tag-a")
    one.share("bob", *(Shared(f"{STORY}/{name}", site.ago(minutes=age)) for name, age in ages.items()))
    one.share("carol", Shared(f"{STORY}/edge", site.ago(days=2)))
    site.admit(one)
    assert [paths(site, window) for window in WINDOWS] == [
        ["edge"],
        ["edge", "past"],
        ["edge", "past", "old"],
    ]
    assert [site.trending(window)[0]["peopleCount"] for window in WINDOWS] == [2, 3, 3]
    assert read_after(site, minutes=1) == []
    assert paths(site, "day") == []


def test_more_people_more_servers_and_newer_shares_rank_higher(site):
    a1, a2, b = servers(site, "1.a.test", "2.a.test", "b.test")

    def shares(*names):
        return [Shared(f"{STORY}/{name}", site.ago(hours=9 if name == "older" else 1)) for name in names]

    a1.share("ann", *shares("older", "plain", "servers", "people", "domains"))
    a1.share("abe", *shares("older", "plain", "people")).share("amy", *shares("people"))
    site.admit(a1, a2.share("ann", *shares("servers")), b.share("bob", *shares("domains")))
    assert paths(site) == ["domains", "people", "servers", "plain", "older"]


def test_wording_is_what_most_domains_agree_on_then_what_was_seen_first(site):
    first, farm1, farm2, third = servers(site, "first.test", "1.farm.test", "2.farm.test", "third.test")
    honest = Shared(STORY, None, "Tides", "Why they turn")
    loud = Shared(f"{STORY}#buy", site.ago(days=3), "BUY", "NOW", "https://farm.test/ad.jpg")

    def wording():
        return [article(site).get(field) for field in ("url", "title", "excerpt", "imageUrl")]

    site.admit(first.share("alice", honest))
    site.admit(farm1.share("a", loud).share("b", loud), farm2.share("c", loud))
    assert wording() == [STORY, "Tides", "Why they turn", None]
    site.admit(third.share("carol", loud))
    assert wording() == [loud.url, "BUY", "NOW", loud.image_url]
    site.restrict("person", "carol@third.test")
    assert wording() == [STORY, "Tides", "Why they turn", None]


def brute_force(shares, window, now, most_shared=False):
    """Scores every article, from (url, server, time) triples, one a person."""
    by_url = defaultdict(list)
    for url, server, at in shares:
        if now - at <= window:
            by_url[url].append((server, server.partition(".")[2], freshness(now - at, window)))

    def merit(url):
        counts = (
            score(each[1:] for each in by_url[url]),
            len({each[0] for each in by_url[url]}),
            len(by_url[url]),
        )
        return -counts[2] * most_shared, [-count for count in counts], article_key(url)

    places, earlier = [], []
    for url in sorted((url for url in by_url if len(by_url[url]) >= 2), key=merit):
        domains = {each[1] for each in by_url[url]}
        its_round = earlier.count(domains) // 10
        earlier.append(domains)
        if len(domains) > 1 or its_round == 0:
            places.append((its_round, len(places), url))
    return [(url, len(by_url[url])) for _, _, url in sorted(places)[:100]]


def test_the_pruned_ranking_equals_a_brute_force_one(site, monkeypatch):
    monkeypatch.setattr(ranking, "_ARTICLES_AT_ONCE", 7)  # so that pruning is decided many times
    monkeypatch.setattr(ranking, "_MAX_SCORED_PER_PUBLISHER", 1000)
    chance, shares = random.Random(1), []
    readers = servers(site, "1.a.test", "2.a.test", "1.b.test", "1.c.test")
    for reader in readers:
        for handle in ("p", "q", "r"):
            numbers = chance.sample(range(400), 90) + (list(range(400, 430)) if "a" in reader.name else [])
            theirs = [
                Shared(f"{STORY}{n}", site.ago(hours=chance.choice((0, 1, 5, 30, 200)))) for n in numbers
            ]
            reader.share(handle, *theirs)
            shares += [(share.url, reader.name, share.at) for share in theirs]
    site.admit(*readers)
    for suspended in (None, "1.b.test"):
        if suspended:
            site.rule("suspend", readers[2], "Spam")
        visible = [share for share in shares if share[1] != suspended]
        for name, window in WINDOWS.items():
            ranked = [(each["url"], each["peopleCount"]) for each in site.trending(name)]
            assert ranked == brute_force(visible, window, site.now)
            for query in ("order=shared", "order=shared&publisher=news.test", "publisher=news.test"):
                found = site.client.get(f"/trending.json?window={name}&{query}").json["articles"]
                expected = brute_force(visible, window, site.now, "shared" in query)
                assert [(each["url"], each["peopleCount"]) for each in found] == expected
        assert len(ranked) == 100


def test_one_domain_alone_takes_ten_places(site):
    shares = [Shared(f"{STORY}{n}") for n in range(15)]
    readers = servers(site, "1.farm.test", "2.farm.test")
    site.admit(*(reader.share("p", *shares) for reader in readers))
    assert len(site.trending()) == 10


def test_a_large_server_is_ranked_without_scoring_all_of_its_articles(site, monkeypatch):
    monkeypatch.setattr(ranking, "_ARTICLES_AT_ONCE", 5)
    scored, real = [], ranking.Ranker._score
    monkeypatch.setattr(ranking.Ranker, "_score", lambda *given: scored.extend(given[1]) or real(*given))
    chance, shares = random.Random(2), []
    large, small = servers(site, "1.large.test", "1.small.test")
    own, neighbours, both = range(200), range(200, 204), [300]
    for reader, handles, numbers in ((large, "abcde", [*own, *both]), (small, "ab", [*neighbours, *both])):
        for handle in handles:
            picked = [n for n in numbers if handle in "ab" or n < 30]
            theirs = [Shared(f"{STORY}{n}", site.ago(minutes=chance.randrange(200))) for n in picked]
            reader.share(handle, *theirs)
            shares += [(share.url, reader.name, share.at) for share in theirs]
    site.admit(large, small)
    scored.clear()
    ranking.store_rankings(site.hub)
    for name, window in WINDOWS.items():
        ranked = [(each["url"], each["peopleCount"]) for each in site.trending(name)]
        assert ranked == brute_force(shares, window, site.now)
        assert len(ranked) == 10 + len(neighbours) + len(both)
    assert len(set(scored)) < 50


def test_a_pair_takes_its_places_in_rounds_and_is_noted(site):
    honest, pair = servers(site, "a.test", "b.test", "c.test"), servers(site, "x.test", "y.test")
    for reader in honest:
        reader.share("p", *(Shared(f"{STORY}/honest{n}", site.ago(days=3)) for n in range(15)))
    for reader in pair:
        reader.share("p", *(Shared(f"{STORY}/spam{n}", site.ago(minutes=1)) for n in range(100)))
    site.admit(*honest, *pair)
    assert "".join(path[0] for path in paths(site)) == "s" * 10 + "h" * 10 + "s" * 10 + "h" * 5 + "s" * 65
    console = words(site.signed_in(moderator=True).get("/admin/lockstep"))
    assert "x.testy.test 100 articles, or 100% of" in console
