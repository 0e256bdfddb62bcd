"""Cursor."""

from backstory.clients.cursor.hooks import HOOKS
from backstory.clients.cursor.transcript import READER
from backstory.clients.cursor.wiring import NAME, files, installed
from backstory.clients.wiring import Client, SkillFolders

_SKILLS = SkillFolders(".cursor/skills", lambda machine: machine.home / ".cursor/skills")
CLIENT = Client(NAME, "Cursor", installed, files, READER, HOOKS, skills=_SKILLS)
