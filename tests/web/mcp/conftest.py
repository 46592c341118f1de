from contextlib import ExitStack

import pytest

from tests.web.mcp.agent import Agent

# "auto" asks `server/discover`, and would fall back to `initialize` without a word.
AGREED = {"auto": "2026-07-28", "legacy": "2025-11-25"}


@pytest.fixture
def connect(make_site):
    """Connects agents, which leave before their sites close."""
    with ExitStack() as stack:

        def open_one(site, path, headers=None, mode="auto"):
            agent = stack.enter_context(Agent(site.url + path, mode, headers))
            assert agent.client.protocol_version == AGREED[mode]
            return agent

        yield open_one


@pytest.fixture(params=AGREED)
def mode(request):
    return request.param
