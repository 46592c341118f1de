"""Read by `gunicorn wsgi:app` when it is run from this folder."""

from jobs.gunicorn_options import *  # noqa: F403
