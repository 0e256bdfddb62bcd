"""Gemini CLI."""

from backstory.clients.gemini_cli.hooks import HOOKS
from backstory.clients.gemini_cli.transcript import READER
from backstory.clients.gemini_cli.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client

CLIENT = Client(NAME, "Gemini CLI", installed, files, READER, HOOKS, obstacles)
