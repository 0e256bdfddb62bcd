"""Codex."""

from backstory.clients.codex.hooks import HOOKS
from backstory.clients.codex.transcript import READER
from backstory.clients.codex.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client

CLIENT = Client(NAME, "Codex", installed, files, READER, HOOKS, obstacles)
