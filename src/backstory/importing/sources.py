"""Which files under a path are memory, in what format, and of which project."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from backstory.clients.lines import first_records
from backstory.importing import formats
from backstory.model.errors import InputError
from backstory.model.note_files import Entry
from backstory.model.projects import Place
from backstory.repositories.checkout import checkout_around
from backstory.repositories.places import locate
from backstory.vault.markdown_files import walk

Reader = Callable[[Path, str], Iterator[Entry]]

READERS: dict[str, Reader] = {
    "Claude Code memory": formats.claude_memory,
    "instructions": formats.instructions,
    "own instructions": formats.own_instructions,
    "Claude Code rules": formats.scoped_rule,
    "Cursor rules": formats.scoped_rule,
    "Hermes memory": formats.hermes,
    "log": formats.log,
    "markdown": formats.page,
    "mem0": formats.mem0,
}
_MARKDOWN = (".md", ".markdown", ".mdc")
_INSTRUCTIONS = re.compile(r"(?:claude|agents|gemini)(?:\.local|\.override)?\.md|\.cursorrules")
_LOGS = re.compile(r"(?:learnings|lessons|task[-_ ]?log|decisions|todo)\.md")
_CLIENT_FOLDERS = (".claude", ".codex", ".gemini", ".config/opencode")
_HOMES = (".claude", ".codex", ".cursor", ".gemini", ".hermes")
_HIDDEN = (".claude", ".cursor/rules", ".hermes/memories", ".learnings")


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    format: str
    place: Place | None


def sources_at(path: Path) -> tuple[list[Source], int]:
    """Also return how many markdown files were passed over."""
    place_of = cache(_place_of)
    if path.is_file():
        found = {path: _format_of(path)}
    elif path.is_dir():
        found = _in_folder(path)
    else:
        raise InputError(f"There is no file or folder {path}. Nothing was imported.")
    sources = [
        Source(file, form, place_of(file.parent, form)) for file, form in sorted(found.items()) if form
    ]
    if not sources:
        raise InputError(
            f"{path} holds nothing that can be imported: markdown, Cursor rules, or a mem0 export as .json. "
            "In a repository only the agents' files are taken; name a folder such as docs/ to take its pages."
        )
    return sources, len(found) - len(sources)


def _in_folder(root: Path) -> dict[Path, str | None]:
    if (root / ".backstory/manifest.json").exists():
        raise InputError(f"{root} is a Backstory vault. Take in its changes with `backstory vault sync`.")
    folders = [root, *(root / name for name in _HIDDEN if _is_inside(root / name, root))]
    files = [folder / name for folder in folders for name in walk(folder, _MARKDOWN)[0]]
    files += [rules for rules in [root / ".cursorrules"] if rules.is_file() and _is_inside(rules, root)]
    found = {file: _format_of(file) for file in files}
    pages = {file for file, form in found.items() if form == "markdown"}
    is_program = (root / ".git").exists() and not (root / ".obsidian").is_dir() and len(pages) < len(found)
    # A program's own pages are not memory, and neither are a client's commands and plugins.
    if is_program or root.name in _HOMES or root == Path.home():
        passed = pages
    else:
        passed = {file for file in pages if file.is_relative_to(root / ".claude")}
    passed |= {file for file in found if "/.claude/plugins/" in file.as_posix()}
    return {file: None if file in passed else form for file, form in found.items()}


def _is_inside(path: Path, root: Path) -> bool:
    return path.exists() and path.resolve().is_relative_to(root)


def _format_of(path: Path) -> str | None:
    name = path.name.lower()
    if name.endswith(".json"):
        return "mem0"
    if _INSTRUCTIONS.fullmatch(name):
        is_own = any(path.parent == (Path.home() / folder).resolve() for folder in _CLIENT_FOLDERS)
        return "own instructions" if is_own else "instructions"
    if name.endswith(".mdc") or path.parent.parts[-2:] == (".cursor", "rules"):
        return "Cursor rules"
    if not name.endswith((*_MARKDOWN, ".txt")):
        return None
    if "/.claude/rules/" in path.as_posix():
        return "Claude Code rules"
    if _is_claude_memory(path.parent):
        return "Claude Code memory"
    if name in ("memory.md", "user.md") and (path.stem.isupper() or path.parent.name == "memories"):
        return "Hermes memory"
    return "log" if _LOGS.fullmatch(name) or path.parent.name == ".learnings" else "markdown"


def _is_claude_memory(folder: Path) -> bool:
    if folder.name != "memory":
        return False
    return folder.parent.parent.name == "projects" or any(folder.parent.glob("*.jsonl"))


def _place_of(folder: Path, form: str) -> Place | None:
    if form == "Claude Code memory":
        # The folder's name cannot tell a-b from a/b, but a transcript says where it was written.
        records = (record for file in sorted(folder.parent.glob("*.jsonl")) for record in first_records(file))
        return next((locate(cwd) for record in records if isinstance(cwd := record.get("cwd"), str)), None)
    if form in ("own instructions", "mem0"):
        return None
    checkout = checkout_around(folder)
    return locate(str(checkout.top)) if checkout and checkout.top != Path.home() else None
