"""On the wire, with what the SDK's own client would refuse to send."""

import json
import subprocess
import threading

from tests.residents import PROGRAM

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
REQUESTS = [
    ("initialize", HELLO),
    ("no/such/method", {}),
    ("tools/call", {"name": "no such tool"}),
    ("tools/call", {"name": "search", "arguments": {"query": 7}}),
    ("tools/call", {"name": "search", "arguments": {"query": "half a pair \ud83d"}}),
    ("tools/call", {"name": "search", "arguments": {"query": "請求書"}}),
]


def test_every_request_is_answered_though_it_is_wrong_or_the_store_is_damaged(home):
    (home / "backstory").mkdir()
    (home / "backstory/backstory.db").write_bytes(b"damaged " * 100)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}

    with subprocess.Popen([*PROGRAM, "mcp"], cwd=home, **pipes) as server:
        (deadline := threading.Timer(120, server.kill)).start()
        try:
            for id, (method, params) in enumerate(REQUESTS):
                request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
                server.stdin.write(json.dumps(request).encode() + b"\n")
                server.stdin.flush()
                assert (reply := json.loads(server.stdout.readline()))["id"] == id
        finally:
            deadline.cancel()

    assert reply["result"]["isError"]
    assert "backstory doctor" in reply["result"]["content"][0]["text"]
