"""An MCP server with no tools, for the plugin while setup's has them. One that left would show as failed.

The SDK would cost each session's start a second of CPU, just when the other server needs it.
"""

import json
import sys

from backstory.version import __version__

_PROTOCOL = "2025-06-18"
_UNKNOWN_METHOD = {"code": -32601, "message": "This server is idle. The one named backstory has the tools."}
_RESULTS = {
    "ping": {},
    "initialize": {
        "protocolVersion": _PROTOCOL,
        "capabilities": {},
        "serverInfo": {"name": "backstory", "version": __version__},
    },
}


def serve_nothing() -> None:
    for line in filter(bytes.strip, sys.stdin.buffer):
        request = json.loads(line)
        if "id" in request:
            result = _RESULTS.get(request.get("method"))
            reply = {"error": _UNKNOWN_METHOD} if result is None else {"result": result}
            sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}) + "\n")
            sys.stdout.flush()
