"""Which project a folder belongs to, even when the folder is gone or lay on another machine."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from backstory.model.projects import Place
from backstory.repositories.checkout import Checkout, checkout_around, real_path
from backstory.repositories.remotes import normal_remote

_LONGEST_PATH = 4096
_WINDOWS_PATH = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\")
_HOME = re.compile(r"(?:[A-Za-z]:)?/(?:root|(?:home|Users)/[^/]+)?")
_INSIDE_REPOSITORY = (".worktrees", ".worktree", ".trees", ".conductor")
_BESIDE_REPOSITORY = re.compile(r"(.+)[._-]worktrees")


def locate(folder: str, remote: str | None = None) -> Place:
    """Describe `folder`. `remote` is what a transcript recorded, used when the folder cannot say.

    `Place.worktree` is the top folder of a linked worktree, and None in the main checkout.
    """
    recorded = normal_remote(remote) if remote else None
    folder = folder.replace("\0", "").encode("utf-8", "replace").decode() if _is_unnamable(folder) else folder
    if not folder.strip() or len(folder) > _LONGEST_PATH:
        return Place(_name(recorded, PurePath("unknown")), remote=recorded)

    path = _parsed(folder)
    checkout = _enclosing_checkout(path)
    if former := _former_worktree(path, checkout):
        repository, worktree = former
        place = _place(repository, _enclosing_checkout(repository), recorded)
        return replace(place, worktree=_text(worktree), branch=None)
    return _place(path, checkout, recorded)


def _is_unnamable(folder: str) -> bool:
    try:
        return b"\0" in os.fsencode(folder)
    except UnicodeEncodeError:
        return True


def _parsed(folder: str) -> PurePath:
    """Return a Path for a place on this machine, and a pure path for one that cannot be."""
    if folder == "~" or folder.startswith("~/"):
        return real_path(Path(folder).expanduser())
    # A relative path that is not here came from a transcript, and must not join the current repository.
    if Path(folder).is_absolute() or _exists(Path(folder)):
        return real_path(folder)
    if _WINDOWS_PATH.match(folder):
        folder = folder.removeprefix("\\\\?\\")
        return PureWindowsPath(folder[0].upper() + folder[1:])  # Editors disagree on the drive's case.
    return PurePosixPath(folder)


def _enclosing_checkout(path: PurePath) -> Checkout | None:
    return checkout_around(path) if isinstance(path, Path) else None


def _former_worktree(path: PurePath, checkout: Checkout | None) -> tuple[PurePath, PurePath] | None:
    """Return the repository and the worktree, if `path` lies where tools put worktrees and git knows none."""
    for worktree in reversed((path, *path.parents)):
        if checkout and len(worktree.parts) <= len(checkout.top.parts):
            continue
        holder = worktree.parent
        if holder.name in _INSIDE_REPOSITORY:
            repository = holder.parent
        elif holder.name == "worktrees" and holder.parent.name.startswith("."):
            repository = holder.parent.parent  # As in .claude/worktrees.
        elif not checkout and (beside := _BESIDE_REPOSITORY.fullmatch(holder.name)):
            repository = holder.parent / beside[1]
            if _exists(worktree) and not _exists(repository / ".git"):
                continue
        else:
            continue
        # Codex and Cursor keep the worktrees of all repositories under the home folder.
        if not _is_home(repository):
            return repository, worktree
    return None


def _place(path: PurePath, checkout: Checkout | None, recorded: str | None) -> Place:
    remotes = checkout.remotes() if checkout else []
    was_nested_clone = recorded and remotes and recorded not in remotes and not _exists(path)
    if not checkout or was_nested_clone:
        return Place(_name(recorded, path), folder=_text(path), remote=recorded)
    remote = remotes[0] if remotes else recorded
    main = checkout.main_folder()
    return Place(
        _name(remote, main),
        folder=_text(main),
        remote=remote,
        root_commit=checkout.root_commit(),
        worktree=_text(checkout.top) if checkout.is_linked else None,
        branch=checkout.branch(),
    )


def _name(remote: str | None, folder: PurePath) -> str:
    if remote:
        return remote.rpartition("/")[2]
    name = _text(folder.name)
    return name.removesuffix(".git") or name or "root"


def _is_home(path: PurePath) -> bool:
    return not path.name or bool(_HOME.fullmatch(path.as_posix())) or path == real_path(Path.home())


def _exists(path: PurePath) -> bool:
    # Path.exists raises on a folder that we may not enter, or a name that is too long.
    return isinstance(path, Path) and os.access(path, os.F_OK)


def _text(path: PurePath | str) -> str:
    """Return the path as text that can be stored, which a name in another encoding is not."""
    return str(path).encode("utf-8", "replace").decode()
