"""Claude Code."""

from backstory.clients.claude_code.hooks import HOOKS
from backstory.clients.claude_code.plugin import is_enabled
from backstory.clients.claude_code.transcript import READER
from backstory.clients.claude_code.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client

CLIENT = Client(NAME, "Claude Code", installed, files, READER, HOOKS, obstacles, is_enabled)
