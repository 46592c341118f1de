"""The WSGI entry point: `gunicorn wsgi:app`."""

from jobs.serving import start_from_environment

app = start_from_environment()
