"""A small network that the tests of pages share."""

from types import SimpleNamespace

from lxml import html
from werkzeug.datastructures import MultiDict

from app.demo.reader_server import Shared
from app.protocol.article_key import article_key

TIDES = "https://news.test/tides"


def small_network(site):
    """Three listed servers on three domains. Everyone shares the tides; two share the night trains."""
    one, two, three = site.admit_once("small network", lambda: _publish_small_network(site))
    return SimpleNamespace(one=one, two=two, three=three, key=article_key(TIDES))


def _publish_small_network(site):
    tides = Shared(
        TIDES, site.ago(hours=2), "Why the tide is late", "The moon is to blame.", categories=("The Sea",)
    )
    trains = Shared("https://rail.test/night", site.ago(days=3), "Night trains are back")
    one, two, three = (site.reader(f"reader.{name}.test") for name in ("one", "two", "three"))
    one.person("alice").update(displayName="Alice Åkesson", bio="Counts kelp.")
    one.share("alice", tides, trains).share("bob", tides)
    two.share("carol", tides, trains)
    three.share("dan", tides, Shared("https://news.test/alone", site.ago(hours=1), "Only Dan read this"))
    return one, two, three


def page(client, path):
    response = client.get(path)
    assert response.status_code == 200, f"{path}: {response.status_code}"
    return html.fromstring(response.text)


def texts(document, class_name):
    return [" ".join(element.text_content().split()) for element in document.find_class(class_name)]


def words(response):
    return " ".join(html.fromstring(response.text).text_content().split())


def filled_in(document, label, **more):
    """The action and fields that pressing a button would send. Its text begins with the label."""
    buttons = document.xpath("//button[starts-with(normalize-space(), $label)]", label=label)
    assert len(buttons) == 1, f"{len(buttons)} buttons begin with {label!r}"
    [button] = buttons
    form = next(button.iterancestors("form"))
    own = [(button.get("name"), button.get("value"))] if button.get("name") else []
    data = MultiDict([*(each for each in form.form_values() if each[0] not in more), *own])
    data.update(more)
    return button.get("formaction", form.action), data


def submit(visitor, document, label, **more):
    action, data = filled_in(document, label, **more)
    return html.fromstring(visitor.client.post(action, data=data, follow_redirects=True).text)


def public_paths(network):
    """One address for every kind of public page and file."""
    server, person = network.one.name, f"{network.one.name}/alice"
    return [
        *(
            "/",
            "/trending",
            "/trending?window=month&order=shared",
            "/people",
            "/people?order=name",
            "/servers",
        ),
        *(
            f"/articles/{network.key}",
            f"/articles/{network.key}.json",
            f"/people/{person}",
            f"/people/{person}.opml",
            f"/people/{person}.rss",
            f"/servers/{server}",
            "/discover",
            "/people.opml?per=person",
        ),
        *(f"/servers/{server}.{ending}" for ending in ("html", "json", "opml", "rss")),
        *(f"/status/{server}.{ending}" for ending in ("html", "json")),
        *(
            "/servers.json",
            "/people.json",
            "/trending.json",
            "/trending.rss",
            "/trending.feed.json",
            "/people.opml",
        ),
        *("/latest", "/latest?language=en&before=9999999999999-9", "/latest.rss", "/topics", "/topics.json"),
        *("/topics?language=en", "/trending?language=en&publisher=news.test", "/people?language=en"),
        *(
            f"/topics/the-sea{rest}"
            for rest in ("", "?show=latest&language=en", "?show=people", ".json", ".rss", ".opml")
        ),
        *("/publishers/news.test", "/publishers/news.test?order=latest"),
        *("/search", "/search?q=tide", "/search/results?q=a", "/sitemap.xml", "/robots.txt", "/about"),
        *(
            "/register",
            "/register?server=new.test",
            "/register?runs=miniflux&server=new.test",
            *(f"/register/{path}?server={server}" for path in ("update", "leave", "done")),
            "/docs/protocol",
            "/docs/web-feeds",
            f"/report/server/{server}",
        ),
    ]
