"""The consent page's route. Signing in comes first, so only an account can make the hub fetch a document."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from app.web.headers import CONSENT_PATH
from app.web.sessions import require_account

blueprint = Blueprint("consent", __name__)
blueprint.before_request(require_account)


@blueprint.route(CONSENT_PATH, methods=["GET", "POST"])
def page() -> ResponseReturnValue:
    from app.web.oauth.authorization import authorize  # only now, since it loads Authlib

    return authorize()
