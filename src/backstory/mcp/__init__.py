"""The MCP server, on stdio."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from backstory.home import data_folder
from backstory.local.resident import connect
from backstory.mcp.tools import build_server
from backstory.model.scopes import Caller
from backstory.routing.outside import Outside
from backstory.routing.workplace import Workplace

T = TypeVar("T")


def serve_stdio(store: str | None = None) -> None:
    folder = str(Path.cwd())
    caller = Caller(agent=os.environ.get("BACKSTORY_AGENT") or None, folder=folder, store=store)
    workplace = Workplace(Path(data_folder()), folder)
    build_server(_Reconnecting(caller), workplace, Outside(workplace.data, caller)).run()


def serve_managing(caller: Caller) -> None:
    from backstory.mcp.managing import build_managing_server
    from backstory.memory import Memory

    with Memory.open(agent=caller.agent, store=caller.store) as memory:
        build_managing_server(memory).run()


class _Reconnecting:
    """A session outlasts many residents, so each call finds or starts one."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        with closing(connect(self._caller, start=True, models="none")) as transport:
            return transport.call(operation, returns, **arguments)

    def close(self) -> None:
        """Nothing stays open between calls."""
