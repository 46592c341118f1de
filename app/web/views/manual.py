"""The explanatory pages: about this hub, the protocol, and how web feeds are read.

Their numbers come from the constants that the hub runs on, so they cannot drift.
"""

import json
from importlib.resources import files

from flask import Blueprint, Response, render_template
from markupsafe import Markup

from app.directory import state_machine
from app.directory.state_machine import GRACE
from app.directory.trends import score
from app.feeds.addresses import USUAL_PATHS
from app.feeds.official import OFFICIAL_DOMAINS
from app.fetch import fetcher, schedule
from app.fetch.connections import CONNECTIONS_PER_HOST
from app.fetch.response import LONGEST_RETRY_AFTER
from app.models.state import hub_state
from app.parsing import model
from app.protocol import documents, fields
from app.protocol.json_types import ArticleKey, Shape
from app.web.context import hub, reads
from app.web.headers import public_page, same_for_everyone
from app.web.operations import document
from app.web.personal import shared_page

blueprint = Blueprint("manual", __name__)
blueprint.after_request(public_page)


class KeyVector(Shape):
    """Both normalised and key are null when the address has no key."""

    url: str
    normalised: str | None
    key: ArticleKey | None


@blueprint.get("/about")
@shared_page
def about() -> str:
    rules = Markup(hub_state(reads()).rules_html)  # cleaned when it was saved
    return render_template("manual/about.html", rules=rules, score=score, states=state_machine)


@blueprint.get("/docs/protocol")
@shared_page
def protocol() -> str:
    return render_template(
        "manual/protocol.html",
        examples={
            name: _protocol_file(f"examples/{name}")
            for name in (documents.RECORD, documents.PROFILE, documents.ROSTER)
        },
        cases=json.loads(_protocol_file("validation_cases.json")),
        documents=documents,
        fields=fields,
        fetcher=fetcher,
        cards=model,
        states=state_machine,
        grace=GRACE,
        shortest_interval=schedule.SHORTEST_INTERVAL,
    )


@blueprint.get("/docs/article-keys.json")
@document("getKeyVectors", list[KeyVector])
def key_vectors() -> Response:
    """Addresses and their articleKeys, to test an implementation with."""
    return same_for_everyone(Response(_protocol_file("article-keys.json"), mimetype="application/json"))


@blueprint.get("/docs/web-feeds")
@shared_page
def web_feeds() -> str:
    return render_template(
        "manual/web_feeds.html",
        fetcher=fetcher,
        schedule=schedule,
        cards=model,
        connections=CONNECTIONS_PER_HOST,
        longest_retry=LONGEST_RETRY_AFTER,
        usual_paths=USUAL_PATHS,
        official=sorted({*OFFICIAL_DOMAINS, *hub().settings.official_domains}),
    )


def _protocol_file(name: str) -> str:
    return files("app.protocol").joinpath(name).read_text(encoding="utf-8")
