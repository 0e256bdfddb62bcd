"""What a git checkout says of itself. Every hook asks, so files are read and git is seldom run."""

import os
import re
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from backstory.home import cache_folder
from backstory.repositories.remotes import normal_remote

GIT_TIMEOUT_SECONDS = 3
RETRY_SECONDS = 60
_MOST_BYTES = 2**20
# In a shorter history the first commit may still be amended, and asking again costs little.
_SETTLED_COMMITS = 100
# Tried in order, so that a checkout of an orphan branch such as gh-pages has the same root as the others.
_TRUNKS = ("refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master", "HEAD")
_MOVED_BY_A_COMMIT = ("HEAD", "logs/HEAD", "refs/heads", "refs/remotes/origin", "packed-refs", "reftable")

_SECTION = re.compile(r'\[\s*([\w.-]+)(?:\s+"(.*)")?\s*\]')
_SETTING = re.compile(r'([\w-]+)\s*=\s*(?:"([^"]*)"|([^#;]*))')
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class Checkout:
    top: Path
    git_folder: Path
    """Holds this checkout's HEAD."""
    common_folder: Path
    """Holds the objects and settings, which linked worktrees share."""

    @property
    def is_linked(self) -> bool:
        return self.git_folder != self.common_folder

    def main_folder(self) -> Path:
        if not self.is_linked:
            return self.top
        if self.common_folder.name in (".git", ".bare"):
            return self.common_folder.parent
        if submodule := self._settings("core", "worktree").get(""):
            return real_path(self.common_folder / submodule)
        return self.common_folder

    def remotes(self) -> list[str]:
        """Return the hosted remotes: origin, then upstream, then the rest as they were added."""
        addresses = self._settings("remote", "url")
        names = sorted(addresses, key=lambda name: (name != "origin", name != "upstream"))
        return [remote for name in names if (remote := normal_remote(addresses[name]))]

    def branch(self) -> str | None:
        head = _read(self.git_folder / "HEAD").removeprefix("ref: ")
        if head == "refs/heads/.invalid":  # The reftable format keeps HEAD in a binary file.
            head = self._git("symbolic-ref", "--quiet", "HEAD")
        elif _COMMIT.fullmatch(head):  # A rebase detaches HEAD, but the work is still on its branch.
            head = _read(self.git_folder / "rebase-merge/head-name")
            head = head or _read(self.git_folder / "rebase-apply/head-name")
        return head.removeprefix("refs/heads/") if head.startswith("refs/heads/") else None

    def root_commit(self) -> str | None:
        if _stamp(self.common_folder / "shallow"):
            return None
        # Making or cloning a repository writes its config, so a new one at an old path is noticed.
        settled = f"settled {_stamp(self.common_folder / 'config')}"
        young = " ".join([settled, *(_stamp(self.common_folder / name) for name in _MOVED_BY_A_COMMIT)])
        unknown = f"{young} {int(time.time() // RETRY_SECONDS)}"
        entry = Path(cache_folder(), "roots", f"{zlib.crc32(os.fsencode(self.common_folder)):08x}")
        holds_while, _, root = _read(entry).partition("\n")
        if holds_while == unknown:
            return None
        if holds_while in (settled, young) and _COMMIT.fullmatch(root):
            return root

        commits = self._first_parents()
        root = commits[-1] if commits else ""
        holds_while = settled if len(commits) >= _SETTLED_COMMITS else young if commits else unknown
        # A torn entry fails the checks above, and without an entry git is only asked again.
        with suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            entry.write_text(f"{holds_while}\n{root}", encoding="utf-8")
        return root or None

    def would_commit(self, file: str) -> bool:
        """False for what git ignores or keeps for itself, and where git cannot say."""
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", file)
        return file in self._git(*listing).split("\0")

    def _first_parents(self) -> list[str]:
        tips = self._git("rev-list", "--no-walk=unsorted", "--ignore-missing", *_TRUNKS, "--").split()
        return self._git("rev-list", "--first-parent", tips[0], "--").split() if tips else []

    def _settings(self, section: str, key: str) -> dict[str, str]:
        """Return the first value of `section.<name>.key` for each name."""
        values: dict[str, str] = {}
        name = None
        for line in map(str.strip, _read(self.common_folder / "config").splitlines()):
            if header := _SECTION.match(line):
                name = (header[2] or "") if header[1].lower() == section else None
            elif name is not None and (setting := _SETTING.match(line)) and setting[1].lower() == key:
                values.setdefault(name, (setting[2] or setting[3] or "").strip())
        return values

    def _git(self, *arguments: str) -> str:
        """Return what git prints, or nothing if it is missing, refuses or is too slow."""
        from backstory.repositories import git  # Costs a hook more than all the rest of this module.

        return (git.text(self.top, *arguments, seconds=GIT_TIMEOUT_SECONDS) or "").strip()


def checkout_at(top: Path) -> Checkout | None:
    """Return the checkout whose top folder this is, if it is one."""
    git_folder = top / ".git"
    if not _stamp(git_folder):
        return None
    if (pointer := _read(git_folder)).startswith("gitdir:"):
        git_folder = top / pointer.removeprefix("gitdir:").strip()
    git_folder = common_folder = real_path(git_folder)
    if shared := _read(git_folder / "commondir"):
        common_folder = real_path(git_folder / shared)
    elif git_folder.parent.name == "worktrees" and not _stamp(git_folder):
        common_folder = git_folder.parent.parent  # Git has pruned its record of this worktree.
    return Checkout(top, git_folder, common_folder) if _stamp(common_folder / "HEAD") else None


def checkout_around(folder: str | Path) -> Checkout | None:
    path, home = real_path(folder), real_path(Path.home())
    # A repository of dotfiles is not the project of everything beneath it.
    above = takewhile(lambda parent: parent not in (home, parent.parent), path.parents)
    return next(filter(None, map(checkout_at, [path, *above])), None)


def real_path(path: str | Path) -> Path:
    # Unlike Path.resolve, this does not raise on a loop of symbolic links.
    return Path(os.path.realpath(path))


def _read(file: Path) -> str:
    try:
        # A folder that came in an archive may have anything here, and every hook reads it.
        if not file.is_file():
            return ""
        with file.open("rb") as opened:
            return opened.read(_MOST_BYTES).decode("utf-8-sig", "replace").replace("\0", "").strip()
    except OSError:
        return ""


def _stamp(path: Path) -> str:
    """Return a text that changes when the file does, and is empty if there is none."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_mtime_ns}:{status.st_size}"
