"""The Model Context Protocol over Streamable HTTP. The SDK's server needs ASGI, so Flask serves it."""
