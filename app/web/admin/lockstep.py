"""Servers that keep sharing the same articles, which nobody else does."""

from datetime import timedelta

from flask import Blueprint, render_template

from app.directory.moderation.lockstep import lockstep_evidence
from app.web.context import reads

blueprint = Blueprint("lockstep", __name__, url_prefix="/lockstep")


@blueprint.get("")
def page() -> str:
    return render_template("admin/lockstep.html", sets=lockstep_evidence(reads()), timedelta=timedelta)
