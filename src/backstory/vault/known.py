"""The vaults of this machine, so that a command, a turn's end and `forget` can find them."""

import hashlib
import os
from pathlib import Path

from backstory.transport import Transport

_RECORDS = "vaults"


def known_vaults(data_folder: Path | str, view: str = "*") -> list[Path]:
    """Of every store and role, the one that was last asked for first."""
    found = Path(data_folder, _RECORDS).glob(f"{view}.*.path")
    names = (record.read_bytes() for record in sorted(found, key=lambda path: -path.stat().st_mtime_ns))
    return [Path(os.fsdecode(name)) for name in names if name]


def usual_vault(transport: Transport, data_folder: Path) -> Path:
    view, beside = transport.call("vault_view", str), transport.call("own_folder", object)
    usual = Path(str(beside or data_folder), "vault").resolve()
    if own := known_vaults(data_folder, view):
        return own[0]
    return usual.with_name(f"vault-{view[2:8]}") if usual in known_vaults(data_folder) else usual


def add_vault(data_folder: Path, folder: Path, view: str) -> None:
    """A file for each, so that two syncs need no lock between them."""
    records, name = data_folder / _RECORDS, os.fsencode(folder)
    for holder in (data_folder, records):
        holder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ending = f"{hashlib.sha256(name).hexdigest()[:16]}.path"
    record = records / f"{view}.{ending}"
    for former in set(records.glob(f"*.{ending}")) - {record}:
        former.unlink()
    record.touch(mode=0o600)
    if not record.stat().st_size:
        record.write_bytes(name)
