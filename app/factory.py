"""Builds the Flask app from the settings."""

from flask import Flask
from htmx_flask import Htmx

from app.db.database import engine_options
from app.hub import Clock, Hub, make_data_dir, system_clock
from app.settings import Settings
from app.web import admin, templating
from app.web.api import openapi, rest, suggestions
from app.web.api import sharing as sharing_api
from app.web.bodies import MAX_BODY_BYTES, receive_body
from app.web.cache import PublicCache
from app.web.context import db, install_cleanup, install_hub
from app.web.errors import install_error_handlers
from app.web.forms import Idempotency, PostRedirectGet
from app.web.headers import add_standard_headers, behind_proxies
from app.web.mcp import endpoints as mcp
from app.web.oauth import metadata as oauth_metadata
from app.web.oauth import views as oauth_views
from app.web.parameters import IdConverter, refuse_nul
from app.web.rate_limits import RateLimiter
from app.web.sessions import install_sessions
from app.web.templating import Templates, install_templating
from app.web.views import (
    account,
    crawlers,
    directory,
    discover,
    documents,
    health,
    manual,
    own_server,
    private_feeds,
    register,
    report,
    search,
    sharing,
    sign_in,
    subscriptions,
    syndication,
    timeline,
)

_BLUEPRINTS = (
    account.blueprint,
    admin.blueprint,
    crawlers.blueprint,
    directory.blueprint,
    discover.blueprint,
    documents.blueprint,
    health.blueprint,
    manual.blueprint,
    mcp.blueprint,
    oauth_metadata.blueprint,
    oauth_views.blueprint,
    oauth_views.consent_blueprint,
    openapi.blueprint,
    own_server.blueprint,
    private_feeds.blueprint,
    private_feeds.settings_blueprint,
    register.blueprint,
    report.blueprint,
    rest.blueprint,
    search.blueprint,
    sharing.blueprint,
    sharing_api.blueprint,
    sign_in.blueprint,
    subscriptions.blueprint,
    suggestions.blueprint,
    syndication.blueprint,
    templating.blueprint,
    timeline.blueprint,
)


def create_app(settings: Settings, clock: Clock = system_clock) -> Flask:
    """Build the app. This starts no thread; `jobs.serving` adds the scheduler."""
    app = Flask("app", static_folder=None)
    app.jinja_environment = Templates
    app.config.update(
        SQLALCHEMY_DATABASE_URI=settings.database,
        SQLALCHEMY_ENGINE_OPTIONS=engine_options(settings.database),
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES,
    )
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.url_map.converters["id"] = IdConverter
    make_data_dir(settings)
    db.init_app(app)
    with app.app_context():
        hub = Hub(settings, clock, db.engine)
    install_hub(app, hub)
    app.extensions["throttle"] = RateLimiter(settings.rate_limits)

    Htmx(app)
    install_cleanup(app)
    app.before_request(receive_body)
    app.before_request(refuse_nul)
    app.after_request(add_standard_headers)
    PostRedirectGet(app)
    Idempotency(app)
    install_sessions(app, settings)
    install_error_handlers(app)
    install_templating(app, settings)
    for blueprint in _BLUEPRINTS:
        app.register_blueprint(blueprint)
    app.wsgi_app = PublicCache(behind_proxies(app.wsgi_app, settings), hub.db)  # type: ignore[method-assign]
    return app
