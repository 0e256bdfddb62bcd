"""Which client and session a tool call comes from, as far as the client tells."""

import os
from dataclasses import dataclass

from mcp.server.mcpserver import Context


@dataclass(frozen=True, slots=True)
class Asker:
    client: str
    session: str | None

    def holder(self, process: str) -> str:
        """A session's own id keeps its claims when it is resumed. Otherwise they are the server process's."""
        return f"{self.client} {self.session or process}"


def asker_of(request: Context) -> Asker:
    if isinstance(thread := (request.request_context.meta or {}).get("threadId"), str):
        return Asker("codex", thread)
    introduction = request.session.client_params
    name = introduction.client_info.name[:40] if introduction else ""
    # Another client that was started from Claude Code's shell inherits the variable.
    session = os.environ.get("CLAUDE_CODE_SESSION_ID") if name == "claude-code" else None
    return Asker(name or "mcp", session or None)
