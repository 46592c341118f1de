"""The reading pages, which all need an account."""

from flask import Blueprint

from app.web.reading import addresses, feeds, popular, timeline
from app.web.sessions import require_account

blueprint = Blueprint("reading", __name__, url_prefix="/reading")
blueprint.before_request(require_account)
for views in (addresses, feeds, popular, timeline):
    blueprint.register_blueprint(views.blueprint)
