"""Codex."""

from backstory.clients.codex.hooks import HOOKS
from backstory.clients.codex.transcript import READER
from backstory.clients.codex.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client, SkillFolders

_SKILLS = SkillFolders(".agents/skills", lambda machine: machine.home / ".agents/skills")
CLIENT = Client(NAME, "Codex", installed, files, READER, HOOKS, obstacles, skills=_SKILLS)
