"""Claude Code."""

from backstory.clients.claude_code.hooks import HOOKS, config_folder
from backstory.clients.claude_code.plugin import is_enabled
from backstory.clients.claude_code.transcript import READER
from backstory.clients.claude_code.wiring import NAME, files, installed, obstacles
from backstory.clients.wiring import Client, SkillFolders

_SKILLS = SkillFolders(".claude/skills", lambda machine: config_folder(machine) / "skills")
CLIENT = Client(NAME, "Claude Code", installed, files, READER, HOOKS, obstacles, is_enabled, skills=_SKILLS)
