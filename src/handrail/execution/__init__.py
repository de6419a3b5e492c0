"""A script's whole life: decide, ask, run, verify, keep or put back. It knows no MCP."""
