"""The official MCP client, talking to a site on a real port."""

import json
import ssl
from contextlib import ExitStack, asynccontextmanager

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client

from tests.web.api.contract import validate

# The site is plain HTTP, and loading the usual authorities is slow.
_NO_AUTHORITIES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Agent(ExitStack):
    def __init__(self, url, mode, headers, auth=None):
        super().__init__()
        self._connecting = _connect(url, mode, headers, auth)

    def __enter__(self):
        with ExitStack() as stack:
            self.run = (portal := stack.enter_context(start_blocking_portal())).call
            self.client = stack.enter_context(portal.wrap_async_context_manager(self._connecting))
            self.tools = {tool.name: tool for tool in self.run(self.client.list_tools).tools}
            self.push(stack.pop_all())
        self.called = set()
        return self

    def call(self, name, **arguments):
        result = self.run(self.client.call_tool, name, arguments)
        [content] = result.content
        assert not result.is_error, content.text
        assert json.loads(content.text) == result.structured_content
        validate(result.structured_content, self.tools[name].output_schema)
        self.called.add(name)
        return result.structured_content

    def fail(self, name, **arguments):
        result = self.run(self.client.call_tool, name, arguments)
        assert result.is_error and result.structured_content is None
        return json.loads(result.content[0].text)


@asynccontextmanager
async def _connect(url, mode, headers, auth):
    async with (
        httpx2.AsyncClient(headers=headers, auth=auth, trust_env=False, verify=_NO_AUTHORITIES) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client
