"""Reading and replacing a client's files, and setup's receipts for them."""

import hashlib
import json
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from backstory.clients.wiring import Keys
from backstory.home import data_folder
from backstory.model.errors import InputError

MAX_BYTES = 100_000_000
_BOM = "\ufeff"


def read(path: Path) -> str | None:
    """Return the text with its line ends and byte order mark, or None if there is no file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise InputError(f"It is not a plain file of at most {MAX_BYTES // 1_000_000} MB")
        return path.read_bytes().decode("utf-8")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"It is not UTF-8 (line {line})") from error
    except OSError as error:
        raise InputError(error.strerror) from error


def body(text: str | None) -> str:
    return (text or "").removeprefix(_BOM)


def edited(text: str | None, edit: Callable[[str], str]) -> str:
    """Edit the body, and keep a byte order mark."""
    return (_BOM if text and text.startswith(_BOM) else "") + edit(body(text))


def is_writable(path: Path) -> bool:
    target = path.resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    return os.access(folder, os.W_OK) and (not target.exists() or os.access(target, os.W_OK))


def write(path: Path, text: str) -> None:
    """Replace the file that `path` leads to in one step. A new file is owner-only."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode("utf-8"))
            file.flush()
            os.fsync(descriptor)
        if target.exists():
            old, new = target.stat(), draft.stat()
            if sys.platform != "win32" and (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Receipt:
    """What undo needs to know of one file."""

    original: str | None
    """The text without our parts; None if we made the file."""
    written: str
    """The fingerprint of what we wrote. While it holds, undo restores `original`."""
    containers: list[Keys]
    """Those that were there before us."""
    folders: list[str]
    """Those that we made."""


def backup_folder() -> Path:
    return Path(data_folder(), "setup")


def _kept_as(path: Path, suffix: str) -> Path:
    return backup_folder() / f"{fingerprint(str(path))[:12]}-{path.name}.{suffix}"


def _keep(path: Path, suffix: str, text: str) -> None:
    for folder in (backup_folder().parent, backup_folder()):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write(_kept_as(path, suffix), text)


def back_up(path: Path, text: str) -> None:
    _keep(path, "backup", text)


def load_receipt(path: Path) -> Receipt | None:
    try:
        fields = json.loads(_kept_as(path, "receipt").read_bytes())
        return Receipt(**fields | {"containers": [tuple(keys) for keys in fields["containers"]]})
    except (OSError, ValueError, TypeError, KeyError):
        # Our parts can still be found and taken out, if not to the byte.
        return None


def save_receipt(path: Path, receipt: Receipt | None) -> None:
    if receipt is None:
        _kept_as(path, "receipt").unlink(missing_ok=True)
    else:
        _keep(path, "receipt", json.dumps(asdict(receipt)))
