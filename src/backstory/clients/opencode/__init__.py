"""OpenCode."""

from backstory.clients.opencode.hooks import HOOKS
from backstory.clients.opencode.transcript import READER
from backstory.clients.opencode.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client

CLIENT = Client(NAME, "OpenCode", installed, files, READER, HOOKS, obstacles)
