"""The WSGI entry point: `gunicorn wsgi:app`."""

from app.settings import load_settings
from jobs.serving import start_site

app = start_site(load_settings())
