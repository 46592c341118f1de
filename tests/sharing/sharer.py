from app.accounts.credentials import create_token
from app.protocol.article_key import article_key

HOST = "hub.home.test"


class Sharer:
    """An account that shares through REST. Its name differs from its handle, and must stay private."""

    def __init__(self, site, handle, moderator=False):
        self.site, self.handle, self.user = site, handle, site.account(f"login-{handle}", moderator)
        self.headers = {
            "Authorization": f"Bearer {create_token(site.hub, self.user.id, 'x', can_share=True)}"
        }

    def call(self, method, path, **options):
        return self.site.client.open(f"/v1/me/{path}", method=method, headers=self.headers, **options)

    def set_profile(self, **fields):
        return self.call("PUT", "profile", json={"handle": self.handle} | fields)

    def join(self, **fields):
        assert self.set_profile(**fields).status_code == 200
        return self

    def send(self, url, **fields):
        return self.call("POST", "shares", json={"url": url} | fields)

    def share(self, url, **fields):
        response = self.send(url, **fields)
        assert response.status_code == 200, response.text
        return response.json["share"]

    def unshare(self, url):
        return self.call("DELETE", "shares", query_string={"url": url})

    def shares(self):
        return self.call("GET", "shares").json["shares"]

    def profile(self):
        return self.call("GET", "profile").json["profile"]

    def follow(self, url):
        response = self.call("POST", "web-feeds", json={"url": url})
        assert response.status_code == 200, response.text

    def items(self):
        return self.call("GET", "web-feeds/items").json["items"]


def article(site, url):
    response = site.client.get(f"/articles/{article_key(url)}.json")
    return response.json if response.status_code == 200 else None


def serve_page(web, url, title, extra=""):
    return web.serve(url, f'<meta property="og:title" content="{title}">{extra}', Content_Type="text/html")
