"""OpenClaw."""

from backstory.clients.openclaw.hooks import HOOKS
from backstory.clients.openclaw.transcript import READER
from backstory.clients.openclaw.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client

CLIENT = Client(NAME, "OpenClaw", installed, files, READER, HOOKS, obstacles)
