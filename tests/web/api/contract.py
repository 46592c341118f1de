"""Holding real responses to the OpenAPI document."""

import re

from jsonschema import Draft202012Validator


def closed(schema):
    """The published schemas allow new fields; the tests allow only those that are described."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {name: closed(value) for name, value in schema.items()}
    return copy | {"additionalProperties": False} if "properties" in copy else copy


def validate(value, schema):
    Draft202012Validator(closed(schema), format_checker=Draft202012Validator.FORMAT_CHECKER).validate(value)


class HeldClient:
    """A test client that fails on any response that the document does not describe."""

    def __init__(self, site, headers=None):
        self.site, self.headers = site, headers or {}
        self.document = site.json("/openapi.json")

    def get(self, path, status=200, **query):
        return self.send("GET", path, status, query_string=query)

    def post(self, path, status=200, **options):
        return self.send("POST", path, status, **options)

    def delete(self, path, status=200, **query):
        return self.send("DELETE", path, status, query_string=query)

    def send(self, method, path, status, headers=None, **options):
        response = self.site.client.open(
            path, method=method, headers=self.headers | (headers or {}), **options
        )
        assert response.status_code == status, response.text[:500]
        described = self._operations(path)[method.lower()]["responses"][str(status)]
        for name in described.get("headers", ()):
            assert name in response.headers
        if "content" in described:
            schema = described["content"][response.mimetype]["schema"]
            content = response.json if response.is_json else response.text
            validate(content, schema | {"components": self.document["components"]})
        else:
            assert not response.data
        return response

    def _operations(self, path):
        for template, operations in self.document["paths"].items():
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
                return operations
        raise AssertionError(f"{path} is not in the document")
