"""The clients that can be started from a terminal. Hooks load the registry, and have no use for these."""

from backstory.clients.claude_code import launch as claude_code
from backstory.clients.codex import launch as codex
from backstory.clients.cursor import launch as cursor
from backstory.clients.gemini_cli import launch as gemini_cli
from backstory.clients.launching import Launching
from backstory.clients.opencode import launch as opencode

LAUNCHABLE: dict[str, Launching] = {
    "claude-code": claude_code.LAUNCHING,
    "codex": codex.LAUNCHING,
    "gemini-cli": gemini_cli.LAUNCHING,
    "opencode": opencode.LAUNCHING,
    "cursor": cursor.LAUNCHING,
}
