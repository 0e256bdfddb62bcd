"""The tool by which an agent without a transcript on disk saves what was said."""

from collections.abc import Callable
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import Field

from backstory.mcp.askers import asker_of
from backstory.mcp.definitions import ADDS, errors_told
from backstory.model.projects import Place
from backstory.model.results import Recorded
from backstory.transport import Transport


def add_exchange_tool(server: MCPServer, transport: Transport, here: Callable[[], Place | None]) -> None:
    @server.tool(annotations=ADDS, structured_output=False)
    def save_exchange(
        request: Context,
        user: str,
        assistant: str,
        session: Annotated[str | None, Field(description="Any name, the same all through")] = None,
    ) -> str:
        """Save a request and your answer, word for word, if no hook saves them."""
        asker = asker_of(request)
        with errors_told():
            saved = transport.call(
                "save_exchange",
                Recorded,
                user=user,
                assistant=assistant,
                session=session or asker.session,
                client="mcp",
                project=here(),
            )
        return (
            "Saved." if saved.added else "Known already." if saved.known else "Not saved: capture is paused."
        )
