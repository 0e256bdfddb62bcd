"""An edit's diff as it is kept: unified, bounded, and with a note wherever lines are left out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# In characters.
FILE_LIMIT, EDIT_LIMIT = 4000, 16_000

_WITHHELD = "\\ Not kept: this edit touches a file of the kind that holds secrets"
_HEADER = re.compile(r"^--- (.*)\n\+\+\+ \1\n", re.MULTILINE)
_CUT = re.compile(r"\\ Cut here\. Left out: (\d{1,9}) added and (\d{1,9}) removed")
# Redaction knows a secret by its name or its shape, and in these files it often has neither.
_HOLDS_SECRETS = re.compile(
    r"(?:^|[/\\])(?:\.env(?:rc|[._-][^/\\]*)?|\.dev\.vars|[._]netrc|\.(?:npmrc|pypirc|pgpass|htpasswd)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|kubeconfig|\.?(?:git-)?credentials|\.?secrets?)$"
    r"|\.(?:env|pem|key|tfvars)$|(?:secrets?|credentials)\.(?:json|ya?ml|toml|ini|txt|properties)$",
    re.IGNORECASE,
)
_TEMPLATES = (".example", ".sample", ".template")


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    hunks: str
    added: int
    """With those that were cut, as is `removed`."""
    removed: int


def kept_diff(hunks: Mapping[str, str], touched: Sequence[str] = ()) -> str:
    """Join each file's hunks. `touched` may name more files, such as where one was moved from."""
    is_secret = any(
        _HOLDS_SECRETS.search(path) and not path.endswith(_TEMPLATES) for path in (*hunks, *touched)
    )
    parts, room = [], EDIT_LIMIT
    for path, whole in hunks.items():
        if whole := whole.replace("\r\n", "\n").strip("\n"):
            # A cut could part a Kubernetes Secret's values from the line that redaction knows them by.
            withheld = is_secret or "kind: Secret\n" in whole + "\n"
            kept = _WITHHELD if withheld else _cut(whole, min(FILE_LIMIT, room))
            room = max(room - len(kept), 0)
            name = " ".join(path.splitlines())
            parts.append(f"--- {name}\n+++ {name}\n{kept}")
    return "\n".join(parts)


def _cut(hunks: str, limit: int) -> str:
    """Cut between lines, since half a secret would get past redaction."""
    if len(hunks) <= limit:
        return hunks
    end = hunks.rfind("\n", 0, limit + 1) + 1
    added, removed = _counts(hunks[end:])
    if not (added or removed):
        return hunks[:end] + "\\ Cut here. Only unchanged lines are left out"
    return f"{hunks[:end]}\\ Cut here. Left out: {added} added and {removed} removed"


def _counts(hunks: str) -> tuple[int, int]:
    lines = f"\n{hunks}"
    return lines.count("\n+"), lines.count("\n-")


def by_file(diff: str) -> list[FileDiff]:
    """Hunks that come before any file's name get an empty path."""
    parts, files = ["", *_HEADER.split(diff)], []
    for path, hunks in zip(parts[::2], parts[1::2], strict=True):
        if hunks := hunks.rstrip("\n"):
            added, removed = _counts(hunks)
            if cut := _CUT.fullmatch(hunks.rpartition("\n")[2]):
                added, removed = added + int(cut[1]), removed + int(cut[2])
            files.append(FileDiff(path, hunks, added, removed))
    return files
