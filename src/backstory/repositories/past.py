"""The versions that each file went through, by git's log."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from backstory.model.code import MOST_COMMITS, Version
from backstory.repositories import git

LONG_AGO = datetime.fromtimestamp(0, UTC)


@dataclass(slots=True)
class Past:
    versions: dict[str, list[Version]] = field(default_factory=lambda: defaultdict(list))
    """The oldest first."""
    first: dict[str, str] = field(default_factory=dict)
    """The hash of each file before the commits that were read."""
    moves: dict[str, str] = field(default_factory=dict)
    commits: dict[str, list[str]] = field(default_factory=dict)
    """The files of each, the newest first."""


def read_past(top: Path, head: str | None, since: str | None) -> Past:
    """Read the commits after `since`, along the line of first parents: a merge is one change."""
    past = Past()
    if head is None:
        return past
    if since is None:
        tree = (git.text(top, "ls-tree", "-r", "-z", head) or "").split("\0")
        entries = (one.partition("\t") for one in tree if one.startswith("100"))
        past.first = {path: about.split()[2] for about, _, path in entries}
    if head != since:
        listed = ("-z", "--raw", "--no-abbrev", "-M", "-m", "--first-parent", f"--max-count={MOST_COMMITS}")
        span = [head, f"^{since}"] if since else [head]
        _take(past, git.text(top, *git.PLAIN_LOG, *listed, "--format=%H %at", *span, "--") or "")
    staged = git.text(
        top, "diff", *git.PLAIN_DIFF, "--cached", "-z", "-M", "--diff-filter=R", "--name-status"
    )
    renames = (staged or "").split("\0")
    past.moves.update(zip(renames[1::3], renames[2::3], strict=False))
    return past


def _take(past: Past, log: str) -> None:
    fields, commit, time = iter(log.split("\0")), "", LONG_AGO

    def changed(path: str, before: str | None, after: str | None) -> None:
        past.versions[path].insert(0, Version(time, after))
        past.first.pop(path, None)
        if before:
            past.first[path] = before

    for value in fields:
        if not (value := value.strip()).startswith(":"):
            commit, _, seconds = value.partition(" ")
            time = git.commit_time(seconds)
            continue
        old_mode, new_mode, old, new, status = value[1:].split()
        path = target = next(fields)
        before, after = (
            hash if mode[:3] == "100" else None for mode, hash in ((old_mode, old), (new_mode, new))
        )
        if status.startswith("R"):
            past.moves.setdefault(path, target := next(fields))
            changed(path, before, None)
            before = None
        if before or after:
            changed(target, before, after)
            past.commits.setdefault(commit, []).append(target)
