"""The pages that explain: about this hub, the protocol, and how web feeds are read.

Their numbers come from the constants that the hub runs on, so that they cannot drift.
"""

import json
from importlib.resources import files

from flask import Blueprint, Response, render_template
from markupsafe import Markup

from app.directory import states
from app.directory.states import GRACE
from app.directory.trends import score
from app.fetch import fetcher, schedule
from app.fetch.connection import CONNECTIONS_PER_HOST
from app.fetch.reply import LONGEST_RETRY_AFTER
from app.models.state import hub_state
from app.parsing import model
from app.protocol import fields, profile, record, roster
from app.protocol.json_types import ArticleKey, Shape
from app.reading.addresses import USUAL_PATHS
from app.reading.official import OFFICIAL_DOMAINS
from app.web.context import hub, reads
from app.web.headers import public_page, same_for_everyone
from app.web.operations import document
from app.web.shared_pages import shared_page

blueprint = Blueprint("manual", __name__)
blueprint.after_request(public_page)


@blueprint.get("/about")
@shared_page
def about() -> str:
    rules = Markup(hub_state(reads()).rules_html)  # cleaned when it was saved
    return render_template("manual/about.html", rules=rules, score=score, states=states)


@blueprint.get("/docs/protocol")
@shared_page
def protocol() -> str:
    return render_template(
        "manual/protocol.html",
        examples={
            name: _data(f"examples/{name}") for name in (record.RECORD, profile.PROFILE, roster.ROSTER)
        },
        cases=json.loads(_data("validation_cases.json")),
        record=record,
        profile=profile,
        roster=roster,
        fields=fields,
        fetcher=fetcher,
        cards=model,
        states=states,
        grace=GRACE,
        shortest_interval=schedule.SHORTEST_INTERVAL,
    )


class KeyVector(Shape):
    """Both normalised and key are null when the address has no key."""

    url: str
    normalised: str | None
    key: ArticleKey | None


@blueprint.get("/docs/article-keys.json")
@document("getKeyVectors", list[KeyVector])
def key_vectors() -> Response:
    """Addresses and their articleKeys, to test an implementation with."""
    return same_for_everyone(Response(_data("article-keys.json"), mimetype="application/json"))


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


def _data(name: str) -> str:
    return files("app.protocol").joinpath(name).read_text(encoding="utf-8")
