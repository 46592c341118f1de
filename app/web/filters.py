"""The query-string filters that the directory's pages, feeds and documents share."""

from typing import Annotated, Literal

from flask import abort, request
from msgspec import Meta

from app.directory.browse.articles import Ranking
from app.directory.languages import language_code
from app.directory.listings import LANGUAGES, stored_list
from app.directory.shapes import Language, Window
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.protocol.json_types import NonEmpty, about
from app.protocol.urls import dns_name
from app.web.context import reads
from app.web.operations import Argument
from app.web.parameters import choice

Order = Annotated[Literal["trending", "shared"], about("shared goes by the number of people alone.")]
Publisher = Annotated[
    NonEmpty, Meta(description="A site's host name, with or without www.", examples=["example.org"])
]

# What `asked_language` and `asked_ranking` read, for /openapi.json.
LANGUAGE_QUERY = {"language": Argument(Language)}
RANKING_QUERY = {
    "window": Argument(Window, default=DEFAULT_WINDOW),
    **LANGUAGE_QUERY,
    "order": Argument(Order, default="trending"),
    "publisher": Argument(Publisher),
}


def asked_language(strict: bool = True) -> str:
    """The requested language code, or "" for all. An invalid value is a 400 if `strict`, else ignored."""
    typed = request.args.get("language", "")
    code = language_code(typed)
    if strict and typed and not code:
        abort(400, '"language" must be a two-letter code, such as de.')
    return code or ""


def asked_ranking(strict: bool = True) -> Ranking:
    """The requested ranking. An invalid value is a 400 if `strict`, else ignored."""
    window, order, publisher = (request.args.get(name, "") for name in ("window", "order", "publisher"))
    if strict and window and window not in WINDOWS:
        abort(400, f'"window" must be one of {", ".join(WINDOWS)}.')
    if strict and order not in ("", "trending", "shared"):
        abort(400, '"order" must be trending or shared.')
    if strict and publisher and not publisher_name(publisher):
        abort(400, '"publisher" must be a host name, such as example.org.')
    return Ranking(
        choice("window", WINDOWS, DEFAULT_WINDOW),
        asked_language(strict),
        order == "shared",
        publisher_name(publisher),
    )


def publisher_name(typed: str) -> str:
    """Normalise a typed host name, or return "" if it is invalid."""
    return (dns_name(typed.strip()) or "").removeprefix("www.")


def languages_offered() -> list[str]:
    return [code for code, _ in stored_list(reads(), LANGUAGES)]
