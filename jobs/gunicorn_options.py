"""The hub's gunicorn settings."""

from app.settings import DEFAULT_BIND

bind = DEFAULT_BIND
worker_class = "app.web.slow_clients.Worker"
workers = 1
threads = 144  # started only as needed; docs/security.md lists how many each kind of wait may take
graceful_timeout = 11  # just over one read's deadline
control_socket_disable = True
forwarded_allow_ips = ""  # RSSNETWORK_TRUSTED_PROXIES decides whose headers count
limit_request_line = 8190  # an address of 2,048 characters, escaped in a query
