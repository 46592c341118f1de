"""OAuth for /me/mcp, as the MCP authorization specification defines it."""
