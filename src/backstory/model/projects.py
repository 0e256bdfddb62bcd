"""A project is a repository, known by its aliases and never by its folder's name."""

from collections.abc import Sequence
from dataclasses import dataclass

Aliases = Sequence[tuple[str, str]]
_STRENGTH = {"folder": 1, "remote": 2, "root_commit": 2}


@dataclass(frozen=True, slots=True)
class Place:
    """What could be learned about the folder that someone works in."""

    name: str
    """What to call the project if it is new."""
    folder: str | None = None
    """The main checkout, or the folder itself outside a repository."""
    remote: str | None = None
    """As `host/owner/repository`, without scheme or credentials."""
    root_commit: str | None = None
    worktree: str | None = None
    branch: str | None = None


@dataclass(frozen=True, slots=True)
class KnownProject:
    name: str
    sessions: int
    notes: int
    aliases: tuple[str, ...]
    """Its remotes, its former names and its folders."""


def by_strength(name: str, aliases: Aliases) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Return a project's surest aliases, and the rest.

    Two projects are one if they share an alias that is among the surest of either: a name says nothing of
    two folders, and a folder nothing of two remotes.
    """
    known = [("name", name), *aliases]
    top = max(_STRENGTH.get(kind, 0) for kind, _ in known)
    surest = [alias for alias in known if _STRENGTH.get(alias[0], 0) == top]
    return surest, [alias for alias in known if alias not in surest]
