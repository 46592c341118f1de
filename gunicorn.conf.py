"""gunicorn reads this for any app that is run from this folder, so it applies to the hub's alone."""

import sys

if "wsgi:app" in sys.argv:
    from jobs.gunicorn_options import *  # noqa: F403
