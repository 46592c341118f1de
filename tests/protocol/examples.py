"""The protocol's example documents, and the changes that validation_cases.json makes to them."""

import json
from importlib.resources import files

SERVER, SHARES_URL = "reader.example.org", "https://shares.example.org"
URLS = {
    "rssnetwork.json": f"https://{SERVER}/.well-known/rssnetwork.json",
    "server.json": f"{SHARES_URL}/server.json",
    "shares.json": f"{SHARES_URL}/shares/shares.json",
}


def example(name):
    return json.loads(files("app.protocol").joinpath("examples", name).read_bytes())


def cases():
    def expand(value):
        return value["$repeat"][0] * value["$repeat"][1] if "$repeat" in value else value

    return json.loads(
        files("app.protocol").joinpath("validation_cases.json").read_bytes(), object_hook=expand
    )


def place_of(document, pointer):
    """The container that a JSON Pointer leads into, and the key or index within it."""
    container = key = None
    for step in pointer.split("/")[1:]:
        container = document if container is None else container[key]
        key = int(step) if isinstance(container, list) else step
    return container, key


def value_at(document, pointer):
    container, key = place_of(document, pointer)
    try:
        return container[key]
    except LookupError:
        return None


def changed(case):
    document = example(case["document"])
    for pointer, value in case.get("set", {}).items():
        container, key = place_of(document, pointer)
        container[key] = value
    if "remove" in case:
        container, key = place_of(document, case["remove"])
        del container[key]
    return case.get("prefix", "") + case.get("body", json.dumps(document))
