"""Propose changes to a repository's skills and context files, and write one when the person says so."""

import json
import logging
import os
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

from backstory.clients.base import Machine
from backstory.clients.registry import CLIENTS
from backstory.local.amendments import amended, lines_of
from backstory.local.configs import files
from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.ids import derived_id
from backstory.model.skills import Advice, FileChange, Skill
from backstory.repositories.checkout import checkout_around, real_path
from backstory.repositories.places import locate
from backstory.routing.spec import spec_at
from backstory.transport import Transport

_SKILL_FOLDERS = {name: client.skills for name, client in CLIENTS.items() if client.skills}
MAX_BYTES = 2**20
_CONTEXT_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_PROSE = (".md", ".mdc", ".markdown", ".txt")

_log = logging.getLogger(__name__)


def proposed_changes(transport: Transport, folder: str) -> list[FileChange]:
    """At most one for each file, so that all of them make one patch."""
    return [change for change, _, _ in _changes(transport, folder)]


def write_change(transport: Transport, folder: str, id: str) -> Path:
    for change, before, after in _changes(transport, folder):
        path = _top(folder) / change.path
        if change.id == id and files.read(path) == before:
            _write(path, after)
            return path
    raise ConflictError(
        f"No change {id!r} is proposed here: the file or its lessons may have changed since. "
        "Nothing was written. `backstory skills` shows what is proposed now."
    )


def write_skill(transport: Transport, folder: str, id: str, client: str, *, personal: bool = False) -> Path:
    """`id` may be its name. A personal skill goes to the client's own folder, not the repository's."""
    if not (its := _SKILL_FOLDERS.get(client)):
        raise InputError(f"Choose one of these clients: {', '.join(_SKILL_FOLDERS)}. Nothing was written.")
    own = transport.call("skills", list[Skill], project=locate(folder))
    others = [one for one in transport.call("skills", list[Skill]) if one.id == id]
    skill = next((one for one in own if id in (one.id, one.name)), others[0] if others and personal else None)
    if skill is None:
        raise NotFoundError(
            f"No skill {id!r} is proposed for this repository. Nothing was written. Run `backstory skills` "
            "in the repository that it is for."
        )
    bound = real_path(its.personal(Machine.current())) if personal else _top(folder)
    path = (bound if personal else bound / its.in_repository) / skill.name / "SKILL.md"
    if not real_path(path).is_relative_to(bound):
        raise InputError(f"A link on the way to {path} leads out of {bound}. Nothing was written.")
    if not os.path.lexists(path):
        _write(path, skill.text)
    elif not _holds(path, skill):
        raise ConflictError(f"{path} is there already, and differs. Nothing was written. Move it away first.")
    return path


def is_written(skill: Skill, folder: str) -> bool:
    top, machine = _top(folder), Machine.current()
    return any(
        _holds(one / skill.name / "SKILL.md", skill)
        for its in _SKILL_FOLDERS.values()
        for one in (top / its.in_repository, its.personal(machine))
    )


def _holds(path: Path, skill: Skill) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace") == skill.text


def _write(path: Path, text: str) -> None:
    try:
        files.write(path, text)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Nothing was changed.") from None


def _top(folder: str) -> Path:
    checkout = checkout_around(folder)
    return checkout.top if checkout else real_path(folder)


def _changes(transport: Transport, folder: str) -> Iterator[tuple[FileChange, str, str]]:
    lessons, top = transport.call("advice", list[Advice], project=locate(folder)), _top(folder)
    for path in _files(top, folder) if lessons else ():
        name = path.relative_to(top).as_posix()
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError("It is over the limit of 1 MB")
            before = files.read(path) or ""
        except InputError as error:
            _log.warning("%s was not checked. %s.", name, error)
            continue
        after, notes = amended(before, lessons)
        if after != before:
            yield (
                FileChange(derived_id("f-", name, before, after), name, notes, _diff(name, before, after)),
                before,
                after,
            )


def _files(top: Path, folder: str) -> list[Path]:
    """By their real paths: CLAUDE.md is often a link to AGENTS.md, and a link may lead anywhere."""
    machine, found = Machine.current(), [top / name for name in _CONTEXT_FILES]
    for client in CLIENTS.values():
        found += client.hooks.context_files(machine, Path(folder)) if client.hooks else []
        found += (top / client.skills.in_repository).glob("*/SKILL.md") if client.skills else []
    if spec := spec_at(folder):
        found += (top / name for name in spec.context_names())
    real = {real_path(path) for path in found if path.suffix.lower() in _PROSE}
    inside = (path for path in real if path.is_relative_to(top) and ".git" not in path.relative_to(top).parts)
    return sorted(path for path in inside if path.is_file())


def _diff(name: str, before: str, after: str) -> str:
    def header(side: str) -> str:
        quoted = json.dumps(f"{side}/{name}", ensure_ascii=False)
        return quoted if "\\" in quoted else f"{side}/{name}" + "\t" * (" " in name)

    lines = unified_diff(lines_of(before), lines_of(after), header("a"), header("b"))
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
