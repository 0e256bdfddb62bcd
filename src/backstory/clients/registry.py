"""Every client that Backstory knows."""

from backstory.clients import claude_code, codex, cursor, gemini_cli, hermes, mcp_only, openclaw, opencode
from backstory.clients.wiring import Client

CLIENTS: dict[str, Client] = {
    client.name: client
    for client in (
        claude_code.CLIENT,
        codex.CLIENT,
        gemini_cli.CLIENT,
        opencode.CLIENT,
        cursor.CLIENT,
        hermes.CLIENT,
        openclaw.CLIENT,
        mcp_only.VSCODE,
        mcp_only.ANTIGRAVITY,
        mcp_only.WINDSURF,
        mcp_only.CLAUDE_DESKTOP,
    )
}


def title_of(client: str) -> str:
    """A session may also come from what is no client, such as `git` or `plain`."""
    return CLIENTS[client].title if client in CLIENTS else client
