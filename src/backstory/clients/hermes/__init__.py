"""Hermes Agent."""

from backstory.clients.hermes.hooks import HOOKS
from backstory.clients.hermes.transcript import READER
from backstory.clients.hermes.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client

CLIENT = Client(NAME, "Hermes Agent", installed, files, READER, HOOKS, obstacles)
