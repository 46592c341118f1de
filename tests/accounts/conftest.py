from tests.kept_site import kept_site, site  # noqa: F401
