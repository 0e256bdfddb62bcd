"""The dialect of our memory provider, which borrows Claude Code's field names."""

from functools import partial
from pathlib import Path

from backstory.clients.base import Hooks, Machine, Moment
from backstory.clients.payloads import additional_context, common_call, existing, up_to_repository

MOMENTS: dict[str, Moment] = {"SessionStart": "start", "UserPromptSubmit": "prompt", "Stop": "stop"}


def homes(machine: Machine) -> list[Path]:
    """Return Hermes's folder and its profiles, each of which has its own settings, plugins and history."""
    usual = machine.home / ".hermes"
    if machine.platform == "win32":
        usual = machine.folder("LOCALAPPDATA", "AppData/Local") / "hermes"
    root = Path(machine.env.get("HERMES_HOME") or usual)
    return [root, *sorted(filter(Path.is_dir, root.glob("profiles/[!.]*")))]


def context_files(machine: Machine, folder: Path) -> list[Path]:
    own = [parent / name for parent in up_to_repository(folder)[::-1] for name in (".hermes.md", "HERMES.md")]
    # Only the first that exists is loaded.
    return existing(*own, *(folder / name for name in ("AGENTS.md", "CLAUDE.md", ".cursorrules")))[:1]


HOOKS = Hooks(partial(common_call, moments=MOMENTS), additional_context, 10_000, context_files)
