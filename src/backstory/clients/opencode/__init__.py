"""OpenCode."""

from backstory.clients.opencode.hooks import HOOKS, config_folder
from backstory.clients.opencode.transcript import READER
from backstory.clients.opencode.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client, SkillFolders

_SKILLS = SkillFolders(".opencode/skills", lambda machine: config_folder(machine) / "skills")
CLIENT = Client(NAME, "OpenCode", installed, files, READER, HOOKS, obstacles, skills=_SKILLS)
