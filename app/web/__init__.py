"""The Flask site: pages, the JSON API, MCP and OAuth, as thin views over the other packages."""
