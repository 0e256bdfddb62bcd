"""Gemini CLI."""

from backstory.clients.gemini_cli.hooks import HOOKS, config_folder
from backstory.clients.gemini_cli.transcript import READER
from backstory.clients.gemini_cli.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client, SkillFolders

_SKILLS = SkillFolders(".gemini/skills", lambda machine: config_folder(machine) / "skills")
CLIENT = Client(NAME, "Gemini CLI", installed, files, READER, HOOKS, obstacles, skills=_SKILLS)
