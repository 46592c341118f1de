"""Strangers' images come in any shape, or not at all."""

from playwright.sync_api import expect

from app.demo.reader_server import Shared

SIZES = {"wide": (1600, 300), "tall": (300, 1600), "icon": (16, 16), "dot": (1, 1)}


def draw(route):
    name = route.request.url.rpartition("/")[2]
    if name not in SIZES:
        return route.fulfill(status=404)
    width, height = SIZES[name]
    drawing = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"/>'
    return route.fulfill(body=drawing, content_type="image/svg+xml")


def test_images_fit_a_phone_and_useless_ones_make_way(site, open_page):
    server, names = site.reader(), [*SIZES, "missing"]
    for name in names:
        server.person(name)["avatarUrl"] = f"{server.shares_url}/{name}"
        server.share(name)
    shares = [
        Shared(f"https://news.test/{name}", site.now, name, "An excerpt.", f"https://images.test/{name}")
        for name in names
    ]
    site.admit(server.share("wide", *shares))
    page = open_page(refusals=[404], viewport={"width": 360, "height": 1400})
    page.route("https://**/*", draw)

    page.goto(f"/people/{server.name}/wide")
    expect(page.locator(".card")).to_have_count(5)
    expect(page.locator(".picture")).to_have_count(2)
    for name in ("wide", "tall"):
        card = page.locator(".card", has_text=name)
        picture, excerpt = (card.locator(part).bounding_box() for part in ("img", ".excerpt"))
        assert (picture["width"], picture["height"]) == (72, 48)
        assert excerpt["width"] == card.bounding_box()["width"]

    page.goto("/people?order=name")
    expect(page.locator(".tile:not(:has(img)) .tile-name a")).to_have_text(["Dot", "Missing"])
