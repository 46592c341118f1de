"""Requests that schemathesis makes up from the document, sound and unsound. Every host name is loopback's."""

import pytest
import schemathesis
from flask import Flask
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from app.web.api import rest, sharing
from app.web.api.openapi import paths_of
from app.web.api.rest import OPML_TYPE
from tests.web.api.publishers import OPML, blog

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
REST = Flask(__name__)
REST.register_blueprint(rest.blueprint)
REST.register_blueprint(sharing.blueprint)
PATHS = paths_of(REST)
ROUTES = [(method, path) for path in PATHS for method in PATHS[path]]


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_no_request_gets_a_server_error_or_an_undescribed_answer(site, ada, method, path):
    url = blog(site, "blog.example.org")
    ada.post("/v1/me/web-feeds", json={"url": url})
    article = {"url": "https://news.test/a"}
    ada.headers = site.bearer("sharer", can_share=True) if "web-feeds" not in path else ada.headers
    site.client.put("/v1/me/profile", json={"handle": "ada"}, headers=ada.headers)
    site.client.post("/v1/me/shares", json=article, headers=ada.headers)
    schema = schemathesis.openapi.from_wsgi("/openapi.json", site.app)
    # 502 is the described answer when a made-up site cannot be read.
    schema.config.checks.not_a_server_error.expected_statuses = ["2xx", "4xx", "502"]
    schema.config.generation.update(with_security_parameters=False)
    operation, statuses = schema[path][method], set()
    cases = [operation.as_strategy()]
    if operation.query or operation.body:
        cases.append(operation.as_strategy(generation_mode=GenerationMode.NEGATIVE))
    # Made-up text is never a feed or an OPML file, so some cases are given a real one.
    real = {
        "previewWebFeed": {"query": {"url": url}},
        "followWebFeed": {"body": {"url": url}, "media_type": "application/json"},
        "unfollowWebFeed": {"query": {"feed": url}},
        "setProfile": {"body": {"handle": "ada"}, "media_type": "application/json"},
        "shareArticle": {"body": article, "media_type": "application/json"},
        "unshareArticle": {"query": article},
        "importOpml": {"body": OPML, "media_type": OPML_TYPE},
    }
    if given_parts := real.get(PATHS[path][method]["operationId"]):
        cases.append(st.builds(lambda: operation.Case(**given_parts)))

    @given(st.one_of(cases))
    @settings(max_examples=30, suppress_health_check=list(HealthCheck))
    def check(case):
        statuses.add(case.call_and_validate(headers=ada.headers, checks=CHECKS).status_code)

    check()
    assert 200 in statuses and 401 not in statuses
