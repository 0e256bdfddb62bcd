"""Which client and session a tool call comes from, as far as the client tells."""

import os
from dataclasses import dataclass

from mcp.server.mcpserver import Context

SESSION_HEADER = "Backstory-Session"
_SESSION_FIELDS = {"threadId": "codex", "hermesSession": "hermes"}


@dataclass(frozen=True, slots=True)
class Asker:
    client: str
    session: str | None
    key: str | None = None
    """The name of the key that it reached a server with."""

    def holder(self, process: str) -> str:
        """A session's own id keeps its claims when it is resumed. Otherwise they are the server process's."""
        if self.key:  # any replica may answer, and a stateless one may not hear the client's name
            return f"{self.key} {self.session or ''}".strip()
        return f"{self.client} {self.session or process}"


def asker_of(request: Context) -> Asker:
    over_http = request.request_context.request
    key = over_http.state.grant.name if over_http is not None else None
    for field, client in _SESSION_FIELDS.items():
        if isinstance(named := (request.request_context.meta or {}).get(field), str):
            return Asker(client, named, key)
    introduction = request.session.client_params
    name = introduction.client_info.name[:40] if introduction else ""
    if over_http is not None:
        return Asker(name or "mcp", over_http.headers.get(SESSION_HEADER) or None, key)
    # Another client that was started from Claude Code's shell inherits the variable.
    session = os.environ.get("CLAUDE_CODE_SESSION_ID") if name == "claude-code" else None
    return Asker(name or "mcp", session or None)
