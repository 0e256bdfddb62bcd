"""Whether the work of a branch was merged, by whatever means, even after the branch was deleted."""

import hashlib
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from backstory.model.code import Branch
from backstory.repositories import git
from backstory.repositories.checkout import Checkout

TRUNKS = ("main", "master", "trunk", "develop")
# Shares of a branch's changed lines that the trunk has changed alike. Between them nothing is said.
LANDED, NOT_LANDED = 0.9, 0.5
_MOST_PATHS = 200
_REFLOG_BYTES = 2**20

_LEFT = re.compile(r"^([0-9a-f]{40,64}) .*\tcheckout: moving from (\S+) to ", re.MULTILINE)
_PATCH = ("-p", "-U0", "--no-renames", "--full-index", "--no-prefix")
_LOG = (*git.PLAIN_LOG, *_PATCH, "--no-merges", "--format=%x00%at")

_Lines = set[tuple[str, str]]
_Verdict = tuple[Literal["merged", "contained", "unmerged", "unknown"], datetime | None]


@dataclass(frozen=True, slots=True)
class Refs:
    head: str | None
    tips: dict[str, str]
    """By the branch's name. A local branch stands before a remote one."""
    trunks: dict[str, str]
    """The names of the trunks, by their local and remote tips."""

    @classmethod
    def of(cls, checkout: Checkout) -> Self:
        listing = (
            "for-each-ref",
            "--format=%(objectname) %(refname) %(symref)",
            "refs/heads",
            "refs/remotes",
        )
        rows = [line.split(" ") for line in (git.text(checkout.top, *listing) or "").split("\n") if line]
        named = [(_branch_name(ref), tip) for tip, ref, target in rows if not target]
        trunks = {*TRUNKS, *(_branch_name(target) for _, _, target in rows if target)}
        head = git.text(checkout.top, "rev-parse", "--quiet", "--verify", "HEAD")
        return cls(
            head and head.strip(), dict(named[::-1]), {tip: name for name, tip in named if name in trunks}
        )


def _branch_name(ref: str) -> str:
    return ref.split("/", 3 if ref.startswith("refs/remotes/") else 2)[-1]


def judge_branches(
    checkout: Checkout, refs: Refs, names: Iterable[str], before: Mapping[str, Branch], deadline: float
) -> tuple[dict[str, Branch], bool]:
    """Return the state of those that anything is known of, and whether there was time for all."""
    if not refs.trunks or not refs.head:
        return {}, True
    against = hashlib.blake2b(" ".join([refs.head, *sorted(refs.trunks)]).encode(), digest_size=8).hexdigest()
    tips = {name: was.tip for name, was in before.items()} | _left_at(checkout) | refs.tips
    judged, in_time, has_begun = {}, True, False
    for name in names:
        if name in TRUNKS or name in refs.trunks.values() or not (tip := tips.get(name)):
            continue
        was = before.get(name)
        if was and was.tip == tip and (was.state == "merged" or was.against == against):
            judged[name] = was
        elif has_begun and time.monotonic() > deadline:
            judged[name], in_time = Branch("unknown", tip, ""), False
        else:
            has_begun = True
            state, since = _judge(checkout.top, tip, [*refs.trunks])
            is_apart = state == "unmerged" and refs.head not in refs.trunks
            if is_apart and _judge(checkout.top, tip, [refs.head, *refs.trunks])[0] == "merged":
                state = "contained"
            judged[name] = Branch(state, tip, against, since)
    return judged, in_time


def commits_off_trunk(checkout: Checkout) -> set[str]:
    """Those of the checked-out branch that no trunk has."""
    trunks = Refs.of(checkout).trunks
    listing = ("rev-list", "--max-count=1000", "HEAD", "--not", *trunks, "--")
    return set((git.text(checkout.top, *listing) or "").split()) if trunks else set()


def _left_at(checkout: Checkout) -> dict[str, str]:
    """Where each branch stood when it was last left. The log of HEAD outlives the branch."""
    try:
        with (checkout.git_folder / "logs/HEAD").open("rb") as file:
            file.seek(max(file.seek(0, 2) - _REFLOG_BYTES, 0))
            return {name: tip for tip, name in _LEFT.findall(file.read().decode("utf-8", "replace"))}
    except OSError:
        return {}


def _judge(top: Path, tip: str, targets: Sequence[str]) -> _Verdict:
    """A squash or a rebase leaves no trace but the lines, so those are compared."""
    base = (git.text(top, "merge-base", tip, *targets) or "").strip()
    if base == tip:
        return "merged", None
    net = git.text(top, "diff", *git.PLAIN_DIFF, *_PATCH, base, tip, "--") if base else None
    if not (lines := _changed_lines(net or "")):
        return "unknown", None
    paths = sorted({path for path, _ in lines})
    # Git quotes an unusual path, and then it cannot be handed back.
    only = paths if len(paths) <= _MOST_PATHS and not any(path[0] == '"' for path in paths) else []
    theirs = git.text(top, *_LOG, *targets, f"^{base}", "--", *only)
    if theirs is None:
        return "unknown", None
    landed = _changed_lines(theirs)
    share = len(lines & landed) / len(lines)
    if share >= LANDED:
        return "merged", None
    since = _last_landed(top, tip, targets, lines, landed) or _merged_before(top, base, targets)
    return "unmerged" if since or share <= NOT_LANDED else "unknown", since


def _last_landed(top: Path, tip: str, targets: Sequence[str], net: _Lines, landed: _Lines) -> datetime | None:
    """Work can go on after a squash."""
    commits = (git.text(top, *_LOG, tip, "--not", *targets, "--") or "") if landed else ""
    for newer, commit in enumerate(commits.split("\0")[1:]):
        lines = _changed_lines(commit) & net
        if newer and lines and len(lines & landed) >= LANDED * len(lines):
            return git.commit_time(commit.partition("\n")[0])
    return None


def _merged_before(top: Path, base: str, targets: Sequence[str]) -> datetime | None:
    """Or after a true merge, which has the branch's base as its second parent."""
    merges = git.text(top, "rev-list", "--merges", "--parents", "--first-parent", *targets, f"^{base}", "--")
    if not any(base in line.split()[2:] for line in (merges or "").splitlines()):
        return None
    return git.commit_time(git.text(top, *git.PLAIN_LOG, "-1", "--format=%at", base, "--") or "")


def _changed_lines(patch: str) -> _Lines:
    """Each added or removed line that holds a word, with its file. A binary file counts as one line."""
    lines, path, blob, in_header = set(), "", "", False
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            twice = line.removeprefix("diff --git ")
            path, in_header = twice[: len(twice) // 2], True
        elif line.startswith("@@"):
            in_header = False
        elif in_header and line.startswith("index "):
            blob = line.partition("..")[2].partition(" ")[0]
        elif in_header and line.startswith("Binary files "):
            lines.add((path, blob))
        elif not in_header and line.startswith(("+", "-")) and any(map(str.isalnum, line)):
            lines.add((path, "".join(line.split())))
    return lines
