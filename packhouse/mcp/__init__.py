"""The MCP server. Each tool is a few lines over what the HTTP routes call, so the same access rules hold."""
