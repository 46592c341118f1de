import re

import schemathesis
from jsonschema import Draft202012Validator

from app.directory.trends.score import WINDOWS
from app.protocol.article_key import article_key
from app.web.api.openapi import paths_of
from app.web.headers import is_for_programs
from tests.web.api.contract import HeldClient
from tests.web.api.publishers import TIDES, network


def parts(tree):
    if isinstance(tree, dict):
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from parts(branch)


def test_the_document_has_every_json_route_and_no_other(site, anyone):
    served = set()
    for rule in site.app.url_map.iter_rules():
        with site.app.test_request_context(rule.rule):
            if is_for_programs() or rule.rule == "/healthz":
                path = re.sub("<.*?>", "{}", rule.rule)
                served |= {(method, path) for method in rule.methods - {"HEAD", "OPTIONS"}}
    assert served == {
        (method.upper(), re.sub("{.*?}", "{}", path))
        for path, operations in anyone.document["paths"].items()
        for method in operations
    }


def test_the_document_is_valid_openapi(anyone):
    schemathesis.openapi.from_dict(anyone.document).validate()
    for schema in anyone.document["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)
    names = [part["operationId"] for part in parts(anyone.document) if "operationId" in part]
    assert len(names) == len(set(names))


def test_no_two_schemas_share_a_name(site):
    named = {}
    for part in parts(paths_of(site.app)):
        if isinstance(part.get("title"), str):
            assert named.setdefault(part["title"], part) == part
    assert {"Card", "Preview", "Server", "Person", "Article"} <= named.keys()


def test_the_document_lists_every_window_in_order(anyone):
    window, *_ = anyone.document["paths"]["/trending.json"]["get"]["parameters"]
    assert window["schema"]["enum"] == list(WINDOWS)


def test_the_document_names_this_hub_and_is_cached(make_site):
    client = HeldClient(make_site(BASE_URL="https://hub.test", SITE_NAME="Quay"))
    response = client.get("/openapi.json")
    assert response.json["servers"] == [{"url": "https://hub.test"}]
    assert response.json["info"]["title"] == "Quay"
    assert response.headers["Cache-Control"] == "public, max-age=300"
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    client.send("GET", "/openapi.json", 304, {"If-None-Match": response.headers["ETag"]})


def test_the_public_documents_are_as_described(site, anyone):
    lists = {"/servers.json": "servers", "/people.json": "people", "/trending.json": "articles"}
    for path, name in lists.items():
        assert anyone.get(path).json[name] == []
    one, _ = network(site)
    lists |= {
        f"/servers/{one.name}.json": "people",
        f"/articles/{article_key(TIDES)}.json": "shares",
        f"/status/{one.name}.json": "status",
        "/trending.feed.json": "items",
        "/docs/article-keys.json": 0,
    }
    for path, name in lists.items():
        response = anyone.get(path)
        assert response.json[name]
        anyone.send("GET", path, 304, {"If-None-Match": response.headers["ETag"]})
    for path in ("/servers/no.test.json", "/status/no.test.json", f"/articles/{'0' * 16}.json"):
        anyone.get(path, 404)
    anyone.get("/trending.json", 400, window="year")
    assert anyone.get("/healthz").json["status"] == "ok"


def test_the_nudge_is_as_described(make_site):
    site = make_site(RATE_LIMITS="on")
    anyone, reader = HeldClient(site), site.reader()

    def nudge(status):
        return anyone.post("/api/register", status, json={"server": reader.name}).json

    reader.roster["users"]["not a handle"] = {}
    reader.publish()
    assert nudge(202)["warnings"]
    reader.record["listed"] = False
    reader.publish()
    assert nudge(200)["status"] == "withdrawn"
    reader.record["listed"] = True
    site.admit(reader.publish())
    reader.go_down()
    assert nudge(422)["error"] == "invalid_documents"
    site.rule("suspend", reader, "Spam")
    assert nudge(200)["reason"] == anyone.get(f"/status/{reader.name}.json").json["reason"] == "Spam"
    nudge(200)
    nudge(429)
    anyone.post("/api/register", 400, data="[]")
    anyone.post("/api/register", 413, data=" " * 20_000)
