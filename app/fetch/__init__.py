"""Outgoing HTTPS: address checks, connections, the fetcher, the worker pool and fetch schedules."""
