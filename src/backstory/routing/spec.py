"""A repository's spec on disk, and the files that it names."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from backstory.model.errors import InputError
from backstory.model.redaction import redact
from backstory.model.scopes import Caller
from backstory.model.spec import (
    CONTEXT_TOKENS,
    FILE_NAME,
    MAX_BYTES,
    MAX_FILES,
    Fault,
    ReadSpec,
    Terms,
    parse_spec,
    strictest,
    unreadable,
)
from backstory.model.toml_faults import Keys
from backstory.model.validation import storable
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.repositories.checkout import Checkout, checkout_around, real_path

_FILE_BYTES = 2**17
_CUT = "\n(The rest is in the file.)"

TEMPLATE = """\
# How Backstory remembers this project. Every setting is optional.
# Check this file with `backstory init --check`.

# Who may write notes from this repository:
#   "open"       agents and people
#   "review"     an agent's notes wait for `backstory review`
#   "read-only"  nobody
policy = "open"

# What is worth remembering here. Agents are given it as the project's words.
# steering = "Keep decisions about the API with their reasons. Leave out what the code already says."

# Files that every session loads, in this order, by their paths from here.
# context = ["docs/glossary.md", "docs/conventions/*.md"]

# Budgets, in tokens: for the brief, and on top of that for the context files.
# brief_tokens = 1200
# context_tokens = 1000

# A role is chosen by BACKSTORY_AGENT or --agent, and takes the same settings. Its files load after
# those above, and its policy can only be stricter. Keep roles at the end of the file.
# [roles.reviewer]
# context = ["docs/review-checklist.md"]
# policy = "review"
"""

_parsed = lru_cache(64)(parse_spec)


@dataclass(frozen=True, slots=True)
class ProjectSpec:
    top: Path
    checkout: Checkout | None
    read: ReadSpec

    @property
    def path(self) -> Path:
        return self.top / FILE_NAME

    def binding(self, caller: Caller) -> Caller:
        declared = self.read.spec.for_role(caller.agent).policy
        return replace(caller, policy=strictest([caller.policy, declared]))

    def for_brief(self, agent: str | None, tokens: int) -> dict[str, Any]:
        """Return the arguments that it adds to `brief`. `tokens` is the user's budget."""
        terms, entries = self.read.spec.for_role(agent), []
        if self.read.faults:
            told = f"{self.read.faults[0]} Until that is corrected, the write policy is {terms.policy}."
            entries.append((FILE_NAME, redact(told)))
        if terms.steering:
            entries.append((f"{FILE_NAME}, on what is worth remembering", redact(storable(terms.steering))))
        entries += self._context(terms)
        added = sum(estimate_tokens(f"{name} {text}") for name, text in entries)
        budget = (terms.brief_tokens or tokens) + added if entries else terms.brief_tokens
        return {"context": entries, "tokens": budget}

    def faults(self) -> list[Fault]:
        """Its own, or else those of the files that it names."""
        spec, faults = self.read.spec, list(self.read.faults)
        tables: list[tuple[Keys, Terms]] = [
            ([], spec),
            *((["roles", n], one) for n, one in spec.roles.items()),
        ]
        for keys, terms in tables:
            for index, pattern in enumerate(terms.context):
                try:
                    for name in self._named_by(pattern):
                        self._text_of(name)
                except InputError as error:
                    faults.append(self.read.fault_at([*keys, "context", index], str(error)))
        return faults

    def context_names(self) -> list[str]:
        """The files that any session or role may load."""
        spec, readable = self.read.spec, []
        for name in self._names(pattern for one in (spec, *spec.roles.values()) for pattern in one.context):
            with suppress(InputError):
                self._text_of(name)
                readable.append(name)
        return readable

    def _names(self, patterns: Iterable[str]) -> list[str]:
        names: list[str] = []
        for pattern in patterns:
            with suppress(InputError):  # `faults` reports it, and the other files still load
                names += self._named_by(pattern)
        return list(dict.fromkeys(names))

    def _context(self, terms: Terms) -> Iterator[tuple[str, str]]:
        left = CONTEXT_TOKENS if terms.context_tokens is None else terms.context_tokens
        for name in self._names(terms.context)[:MAX_FILES]:
            if left <= 0:
                return
            with suppress(InputError):
                text = redact(self._text_of(name)).strip()
                if (tokens := estimate_tokens(text)) > left:
                    start = text[: len(text) * left // tokens]
                    text = (start.rpartition("\n")[0] or start) + _CUT
                left -= tokens
                if text:
                    yield storable(name), text

    def _named_by(self, pattern: str) -> list[str]:
        if "*" not in pattern:
            return [pattern]
        folder, _, name = pattern.rpartition("/")
        try:
            inner = self._inside(folder)
            found = sorted(path.name for path in inner.glob(name.replace("[", "[[]")) if not path.is_dir())
        except OSError:
            found = []
        if names := [f"{folder}/{one}".lstrip("/") for one in found if not one.startswith(".")]:
            return names[:MAX_FILES]
        raise InputError(f"No file matches {pattern!r}.")

    def _inside(self, name: str) -> Path:
        if not (path := real_path(self.top / name)).is_relative_to(self.top):
            raise InputError(f"{name!r} is a link that leads out of the repository, so it is not read.")
        return path

    def _text_of(self, name: str) -> str:
        path = self._inside(name)
        inner = path.relative_to(self.top)
        if not os.path.isfile(path):  # noqa: PTH113 - pathlib raises on a name that is too long
            raise InputError(f"There is no file {name!r}. Give its path from the top of the repository.")
        if self.checkout and not self.checkout.would_commit(inner.as_posix()):
            raise InputError(
                f"{name!r} is ignored by git, or is git's own, so it may hold secrets and is not read."
            )
        if not self.checkout and any(part.startswith(".") for part in inner.parts):
            raise InputError(
                f"{name!r} is a hidden file outside git, so it may hold secrets and is not read."
            )
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_FILE_BYTES)
        except OSError as error:
            raise InputError(f"{name!r} cannot be read: {error.strerror}.") from None
        if "\0" in text:
            raise InputError(f"{name!r} is not UTF-8 text, so it is not read.")
        return text


def spec_at(folder: str | None) -> ProjectSpec | None:
    """Return the spec of the repository around a folder, or outside one of the folder itself."""
    if not folder or "\0" in folder or not Path(folder).is_absolute():
        return None
    top, checkout = _top_of(folder)
    path = top / FILE_NAME
    if not os.path.lexists(path):
        return None
    try:
        if real_path(path).is_relative_to(top) and path.is_file():
            with path.open("rb") as file:
                read = _parsed(file.read(MAX_BYTES + 1))
        else:
            read = unreadable("It is no file, or a link that leads out of the repository. Put a file there.")
    except OSError as error:
        read = unreadable(f"It cannot be read: {error.strerror}.")
    return ProjectSpec(top, checkout, read)


def write_template(folder: str) -> Path | None:
    """Return the new spec's path, or None if there already is one."""
    path = _top_of(folder)[0] / FILE_NAME
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(TEMPLATE)
    except FileExistsError:
        return None
    return path


def _top_of(folder: str) -> tuple[Path, Checkout | None]:
    checkout = checkout_around(storable(folder))
    return checkout.top if checkout else real_path(storable(folder)), checkout
