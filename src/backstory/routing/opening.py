"""Open whatever a program names: a data folder, a database or a server."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from backstory.home import data_folder, expanded
from backstory.model.errors import AccessError, InputError
from backstory.model.locations import is_database, with_store
from backstory.model.scopes import Caller
from backstory.transport import Transport

KEY_VARIABLE = "BACKSTORY_KEY"

AsRole = Callable[..., Transport]
"""Takes a role, and by name any other fields of a `Caller`."""


def open_at(
    location: str | os.PathLike[str] | None, caller: Caller, key: str | None = None
) -> tuple[Transport, AsRole]:
    """Return the transport, and a function that gives the same store as another role sees it.

    The imports wait, since a server's client needs neither NumPy nor SQLAlchemy.
    """
    url = location.strip() if isinstance(location, str) and "://" in location else None
    if url and url.lower().startswith(("http://", "https://")):
        from backstory.transport.over_http import OverHttp

        if not (key := os.environ.get(KEY_VARIABLE) if key is None else key):
            raise AccessError(f"A server needs a key. Set {KEY_VARIABLE}, or give `Memory.open` a `key=`.")
        remote = OverHttp(url, key, caller := _under_its_spec(caller))
        return remote, lambda role, **traits: remote.acting_for(replace(caller, agent=role, **traits))
    if key is not None:
        raise InputError("A key is for a server. Give its https:// URL, or leave the key out.")
    if url and is_database(url):
        from backstory.transport.in_process import InProcess

        caller = _under_its_spec(caller)
        direct = InProcess.open(with_store(url, caller.store) if caller.store else url, caller)
        return direct, lambda role, **traits: direct.acting_for(replace(caller, agent=role, **traits))
    if url:
        raise InputError("Give a folder, a postgresql:// URL, or a server's https:// URL.")
    from backstory.routing.router import Router

    routed = Router.open(Path(expanded(location or data_folder())), caller)
    return routed, lambda role, **traits: routed.acting_for(replace(caller, agent=role, **traits))


def _under_its_spec(caller: Caller) -> Caller:
    if not caller.folder:
        return caller
    from backstory.routing.spec import spec_at

    spec = spec_at(caller.folder)
    return spec.binding(caller) if spec else caller
