"""`backstory serve`: the operations and the MCP tools on a port, for those who have a key."""
