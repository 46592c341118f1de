"""A person or an article in the console, which shows them even when they are hidden or gone."""

from flask import Blueprint, abort, render_template

from app.directory.moderation.inspection import inspect
from app.directory.moderation.reports import CATEGORIES
from app.directory.moderation.targets import parse_target
from app.directory.visibility import Kind
from app.web.context import reads

blueprint = Blueprint("subjects", __name__)


@blueprint.get("/people/<typed>", defaults={"kind": Kind.PERSON})
@blueprint.get("/articles/<typed>", defaults={"kind": Kind.ARTICLE})
def page(kind: Kind, typed: str) -> str:
    target = parse_target(kind, typed) or abort(404, f"That is no {kind}'s name.")
    return render_template(
        "admin/subject.html",
        kind=kind,
        target=target,
        found=inspect(reads(), kind, target),
        categories=CATEGORIES,
    )
