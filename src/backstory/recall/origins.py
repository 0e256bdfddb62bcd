"""Tell which edits were of one file, and choose the words that explain them."""

import re
from collections.abc import Sequence

from backstory.model import paths
from backstory.model.origins import Quote
from backstory.store.files import Change, Said

LONGEST_QUOTE = 600
# "yes, do this" starts a change without saying what it is.
_GO_AHEAD = re.compile(
    r"\W*(?:(?:y|yes|yeah|yep|ok(?:ay)?|sure|go|proceed|continue|sounds|looks|lgtm|option|try again|\d)\b"
    r".{0,30}|.{0,24}\b(?:it|this|that|them|those|both)(?:,? please)?\W*|.{0,3})",
    re.IGNORECASE,
)
_MOST_GO_AHEADS = 3


def recorded_path(change: Change) -> str:
    path = paths.normal(change.path)
    beneath_folder = change.form == "edit" and change.folder and not paths.is_absolute(path)
    return paths.normal(f"{change.folder}/{path}") if beneath_folder else path


def path_inside(change: Change, roots: Sequence[str]) -> str | None:
    """Return None for a file outside every known checkout."""
    path = recorded_path(change)
    if not paths.is_absolute(path):
        return path
    return paths.inside(path, [*roots, *map(paths.normal, filter(None, [change.worktree]))])


def is_of(change: Change, inner: str | None, file: str) -> bool:
    """Whether a change, whose path inside its repository seems to be `inner`, was to this file."""
    path = recorded_path(change)
    if inner == file:
        return True
    if not paths.ends_with(path, file) or "/" not in file:
        return False
    if inner is not None:  # What was taken for the top of a checkout elsewhere may be a subfolder.
        return len(file) > len(inner)
    # A worktree that no session began in is known only by being named after the project.
    return bool(change.project and change.project in "/".join(path.removesuffix(file).split("/")[-3:]))


def request_before(requests: Sequence[Said], change: Change) -> list[Said]:
    """Return the last request that says something, and the go-ahead after it if there was one."""
    earlier = [said for said in requests if said.place < change.place][-_MOST_GO_AHEADS - 1 :]
    telling = [said for said in earlier if not _GO_AHEAD.fullmatch(said.text.strip()[:100])]
    return list(dict.fromkeys([*telling[-1:], *earlier[-1:]]))


def account_of(replies: Sequence[Said], change: Change, file: str) -> Quote | None:
    """Prefer what names the file, then what led into the edit, then the closing words."""
    name = file.rpartition("/")[2]
    naming = [Quote(said.key, excerpt(said.text, name)) for said in replies if name in said.text]
    before = [quote(said) for said in replies if said.place < change.place][-1:]
    closing = [quote(said) for said in replies if said.place > change.place][-1:]
    choices = [*reversed(naming), *before, *closing]
    return next((one for one in choices if len(one.text) >= 80), max(choices, key=_length, default=None))


def _length(said: Quote) -> int:
    return len(said.text)


def quote(said: Said) -> Quote:
    return Quote(said.key, excerpt(said.text))


def excerpt(text: str, around: str = "") -> str:
    """Return a short text whole, and of a long one the part from the line that names `around`."""
    text = text.strip()
    if len(text) <= LONGEST_QUOTE:
        return text
    at = max(text.find(around), 0)
    start = max(text.rfind("\n", 0, at) + 1, at - LONGEST_QUOTE // 2)
    if start:
        text = "…" + text[start:].partition("\n\n")[0]
    return text if len(text) <= LONGEST_QUOTE else f"{text[: LONGEST_QUOTE - 1].rstrip()}…"


def names(text: str, file: str, namesakes: set[str]) -> bool:
    """Whether a text mentions the file, by enough of its path to tell it from others of that name."""
    name = re.escape(file.rpartition("/")[2])
    for mention in re.findall(
        rf"(?<![\w./-])[\w./-]*?(?<![\w.-]){name}(?![\w/-]|\.\w)", text.replace("\\", "/")
    ):
        mention = paths.normal(mention)
        rivals = [other for other in namesakes if paths.ends_with(other, mention)]
        if mention == file or (paths.ends_with(file, mention) and not rivals):
            return True
        if paths.is_absolute(mention) and "/" in file and paths.ends_with(mention, file):
            return True
    return False
