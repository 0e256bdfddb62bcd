"""Cursor."""

from backstory.clients.cursor.hooks import HOOKS
from backstory.clients.cursor.transcript import READER
from backstory.clients.cursor.wiring import NAME, files, installed
from backstory.clients.wiring import Client

CLIENT = Client(NAME, "Cursor", installed, files, READER, HOOKS)
