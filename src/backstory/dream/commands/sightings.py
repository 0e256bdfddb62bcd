"""Which of a project's commands ran in one session, and how each fared."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from posixpath import normpath

from backstory.dream.commands.purposes import Usage, usage_of
from backstory.dream.shell import names_this_machine, parts_of, portable, went_well
from backstory.model.results import Session, StoredTurn

CANNOT_RUN = re.compile(
    r"(?im)^.*(?:command not found|: not found$|not recognized as|missing script|no rule to make target"
    r"|(?:task|command|script|recipe) \S+ not found|no task \S+ found|no such (?:command|subcommand|task)"
    r"|does not contain recipe|unknown (?:command|task)|could not be found|configured to use"
    r"|unsupported url type|sh: .*no such file).*$"
)


@dataclass(frozen=True, slots=True)
class Sighting:
    usage: Usage
    turn: str
    """That of its last pass, or of the run that showed it to be gone."""
    passes: int
    gone: bool
    """A red test shows a command at work. This is for one that could not be started."""


def sightings_in(session: Session, turns: Sequence[StoredTurn]) -> list[Sighting]:
    seen: dict[str, Sighting] = {}
    for run, usage, is_vouched_for in _usages(session, turns):
        passes = seen[usage.command].passes if usage.command in seen else 0
        if is_vouched_for and went_well(run):
            seen[usage.command] = Sighting(usage, run.id, passes + 1, gone=False)
        elif not went_well(run) and _is_gone(usage, run):
            seen[usage.command] = Sighting(usage, run.id, 0, gone=True)
    return list(seen.values())


def _is_gone(usage: Usage, run: StoredTurn) -> bool:
    complaints = " ".join(CANNOT_RUN.findall(run.output[-2000:]))
    is_alone = sum(part.words[0] != "cd" for part in parts_of(run.text)) == 1
    return bool(complaints) and (is_alone or usage.job in complaints)


def _usages(session: Session, turns: Sequence[StoredTurn]) -> Iterator[tuple[StoredTurn, Usage, bool]]:
    """With whether the line's exit code speaks for that part of it."""
    standing = "."
    for run in turns:
        if run.form != "command" or run.exit_code is None:
            continue
        parts = parts_of(portable(run.text, session))
        folder, prefix = standing, ""
        for at, part in enumerate(parts):
            if part.words[0] == "cd":
                target = part.words[-1].strip("\"'")
                folder = normpath(f"{folder}/{target}" if target.startswith("..") else target)
            elif part.words[0] in ("source", ".", "export"):
                prefix += f"{part.text.removeprefix('export ')} " + "&& " * (part.words[0] != "export")
            elif _is_inside(folder) and (usage := usage_of(prefix + part.text)):
                if folder != ".":
                    usage = replace(
                        usage, job=f"{folder} {usage.job}", command=f"cd {folder} && {usage.command}"
                    )
                # An `echo` after a command is how agents ask for its exit code, which is then only printed.
                yield run, usage, all(one.joined_by == "&&" for one in parts[at:-1])
        # Claude Code keeps one shell, so a `cd` of its own holds for what follows.
        if session.client == "claude-code" and parts and parts[0].words[0] == "cd" and run.exit_code == 0:
            standing = folder if len(parts) == 1 and _is_inside(folder) else "."


def _is_inside(folder: str) -> bool:
    return not names_this_machine(folder) and bool(re.fullmatch(r"(?!\.\.|cd$|-)[\w./@-]+", folder))
