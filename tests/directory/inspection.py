"""Ways to look at a site's directory, and to act in the middle of a read."""

from datetime import datetime

from app.directory.browse.servers import find_server
from app.protocol.article_key import article_key

STORY = "https://news.test/story"


def article(site, url=STORY):
    response = site.client.get(f"/articles/{article_key(url)}.json")
    assert response.status_code in (200, 404)
    return response.json if response.status_code == 200 else None


def shared_at(site, url=STORY):
    [share] = article(site, url)["shares"]
    return datetime.fromisoformat(share["sharedAt"])


def health(site, server):
    return site.json(f"/servers/{server.name}.json")["health"]


def flag_of(site, server):
    with site.hub.db.read() as session:
        return find_server(session, server.name).flag


def read_after(site, **length):
    """The addresses that a crawl asks for after a wait, in order."""
    site.wait(**length)
    site.web.requests.clear()
    site.crawl()
    return [request.url for request in site.web.requests]


def during_next_read(web, url, action):
    """The answer is already chosen when the action runs."""
    resource = web.resources[url]

    def once():
        resource.before = None
        action()

    resource.before = once
