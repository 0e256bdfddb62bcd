"""Add a server's store to the settings, and take it out again."""

import glob
import json
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backstory.home import expanded
from backstory.local.configs import files, toml
from backstory.local.configs.settings_file import edited_settings
from backstory.local.resident import stop_resident
from backstory.model.access import Grant
from backstory.model.errors import AccessError, InputError, NotFoundError
from backstory.model.locations import STORE_NAME
from backstory.model.scopes import Caller
from backstory.routing.remote import KEY_FILE, PROBE_SECONDS, saved_key
from backstory.settings import FILE_NAME, PRIVATE, Settings, load_settings
from backstory.store.backend import FILE_NAME as STORE_FILE
from backstory.transport.over_http import OverHttp, server_url


@dataclass(frozen=True, slots=True)
class Connection:
    name: str
    url: str
    owner: str
    read_only: bool
    attached: bool
    folders: tuple[str, ...]


def connect(
    data: Path,
    url: str,
    key_of: Callable[[str | None], str],
    *,
    name: str | None = None,
    there: str | None = None,
    folders: Sequence[Path] = (),
    attach: bool = False,
    resend: bool = False,
) -> Connection:
    """Run again, it adds folders or renews the key. `key_of` is given the saved key, if there is one."""
    settings, url = load_settings(data), server_url(url)
    known = name or _connected_as(settings, url, there)
    key = key_of(saved_key(settings.server_folder(data, known), url) if known in settings.stores else None)
    with closing(OverHttp(url, key, Caller(), deadline=2 * PROBE_SECONDS, retries=1)) as client:
        grant = client.whoami()
    there = there or (known and settings.store(known).served_as) or grant.stores[0]
    if there not in grant.stores:
        raise AccessError(f"This key is not for the store {there!r}. It is for: {', '.join(grant.stores)}.")
    name = known or ("team" if there == PRIVATE else there)
    _require_free(settings, data, name, url, there)
    # A new key for a store that is only mapped must not start sending it every folder's queries.
    attaches = attach or not (folders or name in settings.stores)
    text = edited_settings(data, lambda text: _with_store(text, name, url, there, grant, folders, attaches))
    own = settings.server_folder(data, name)
    if resend or name not in settings.stores:
        _clear(own)
    for folder in (data, own.parent.parent, own.parent, own):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.write(own / KEY_FILE, json.dumps({"url": url, "key": key.strip()}))
    (own / KEY_FILE).chmod(0o600)
    (own / "down").unlink(missing_ok=True)
    files.write(data / FILE_NAME, text)
    now = load_settings(data)
    store = now.store(name)
    return Connection(
        name, url, grant.owner, store.read_only, name in now.attached_to(PRIVATE), store.folders
    )


def disconnect(data: Path, named: str | None) -> tuple[str, tuple[str, ...]]:
    """Take a store's name or URL, and return its name and the folders that were mapped. Needs no server."""
    settings = load_settings(data)
    servers = {name: store.url for name, store in settings.stores.items() if store.url}
    chosen = [name for name, url in servers.items() if not named or named.rstrip("/") in (name, url)]
    if len(chosen) != 1:
        listed = f"Name one of: {', '.join(servers)}." if servers else "No server is connected."
        raise NotFoundError(f"Nothing was changed. {listed}")
    [name] = chosen
    files.write(data / FILE_NAME, edited_settings(data, lambda text: _without_store(text, name)))
    _clear(settings.server_folder(data, name))
    return name, settings.store(name).folders


def _connected_as(settings: Settings, url: str, there: str | None) -> str | None:
    stores = settings.stores.items()
    return next((name for name, one in stores if one.url == url and there in (None, one.served_as)), None)


def _require_free(settings: Settings, data: Path, name: str, url: str, there: str) -> None:
    if not re.fullmatch(STORE_NAME, name):
        raise InputError("A store's name is at most 60 letters, digits, dashes and underscores.")
    store = settings.store(name)
    is_same = store.url == url and store.served_as in (None, there)
    is_listed = name.casefold() in map(str.casefold, settings.store_names)
    if not is_same and (is_listed or (settings.store_folder(data, name) / STORE_FILE).exists()):
        raise InputError(f"{name!r} is already another store here. Nothing was changed. Choose a --name.")


def _clear(folder: Path) -> None:
    if folder.exists():
        stop_resident()  # it holds the record of what was sent open
        shutil.rmtree(folder)


def _with_store(
    text: str, name: str, url: str, there: str, grant: Grant, folders: Sequence[Path], attaches: bool
) -> str:
    table = _table(text, name) | {"url": url, "served_as": there}
    # The settings take patterns, and a folder's own name may look like one.
    mapped = [
        *table.get("folders", ()),
        *(glob.escape(str(Path(expanded(one)).resolve())) for one in folders),
    ]
    if mapped:
        table["folders"] = list(dict.fromkeys(mapped))
    if grant.read_only:
        table["read_only"] = True
    text = toml.put(text, ("stores", name), table)
    private = _table(text, PRIVATE)
    if attaches and name not in private.get("attach", ()):
        text = toml.put(text, ("stores", PRIVATE), private | {"attach": [*private.get("attach", ()), name]})
    return text


def _without_store(text: str, name: str) -> str:
    for other, table in toml.load(text)["stores"].items():
        if other != name and name in table.get("attach", ()):
            if kept := [one for one in table.pop("attach") if one != name]:
                table["attach"] = kept
            is_needed = table or other != PRIVATE
            text = (
                toml.put(text, ("stores", other), table)
                if is_needed
                else toml.remove(text, ("stores", other))
            )
    return toml.remove(text, ("stores", name))


def _table(text: str, name: str) -> dict[str, Any]:
    return dict(toml.load(text).get("stores", {}).get(name, {}))
