"""A project is a repository, known by its aliases and never by its folder's name."""

from dataclasses import dataclass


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
