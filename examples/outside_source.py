"""Search another MCP server beside your memory. This file is also that server: a tiny handbook.

To attach it to your own memory:  backstory sources add handbook -- python ./outside_source.py serve
"""

import json
import sys
import tempfile
from pathlib import Path

PAGES = {"Refunds": "A refund over 500 euros needs a second approver.", "Travel": "Book trains, not flights."}


def serve() -> None:
    from mcp.server import MCPServer

    server = MCPServer("handbook")

    @server.tool()
    def search(query: str) -> list[dict[str, str]]:
        words = set(query.lower().split())
        return [{"title": title, "text": text} for title, text in PAGES.items() if words & set(text.split())]

    server.run()


def main() -> None:
    from backstory import Memory

    with tempfile.TemporaryDirectory() as folder:
        # What `backstory sources add` writes, here for a memory that is thrown away afterwards.
        command = json.dumps([sys.executable, str(Path(__file__).resolve()), "serve"])
        settings = f"[sources.handbook]\ncommand = {command}\nseconds = 60\n"
        Path(folder, "settings.toml").write_text(settings, encoding="utf-8")
        with Memory.open(folder) as memory:
            memory.remember("Each refund goes through the billing queue")
            hits = memory.search("refund")
    for hit in hits:
        print(f"{hit.store or 'memory'}: {hit.text}")
    assert [hit.store for hit in hits] == [None, "handbook"]


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["serve"] else main()
