"""Doctor's checks of the further stores, and of the spec at hand."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from backstory.local.store_check import check_store, own_check
from backstory.model.checks import Check
from backstory.model.errors import AccessError, BackstoryError, StoreError
from backstory.model.scopes import Caller
from backstory.routing.remote import KEY_FILE
from backstory.routing.spec import spec_at
from backstory.routing.stores import Stores
from backstory.settings import PRIVATE

_SOON = timedelta(days=7)


def check_other_stores(stores: Stores) -> Iterator[Check]:
    for name, settings in stores.settings.stores.items():
        if name == PRIVATE:
            continue
        if settings.url:
            yield _check_server(stores, name)
            continue
        try:
            store = stores.context(name, Caller()).store
        except StoreError as error:
            why = str(error).removesuffix(" Run `backstory doctor`.")
            yield own_check(
                "store",
                "broken",
                f"{name}: {why}",
                f"Correct its `path`, or run `backstory restore --store {name}`.",
            )
            continue
        checks = check_store(store)
        # The first check only reads.
        for check in [next(checks)] if settings.read_only else checks:
            yield replace(check, message=f"{name}: {check.message}")


def _check_server(stores: Stores, name: str) -> Check:
    remote, settings = stores.remote(name), stores.settings.store(name)
    renew = f"Run `backstory connect {remote.url} --name {name} --key -` with a new key."
    try:
        grant = remote.whoami()
    except AccessError as error:
        return own_check("server", "broken", f"{name}: {error}", renew)
    except BackstoryError as error:
        cure = "Until it is back, hooks use this machine's memory. Capture then catches up."
        return own_check("server", "broken", f"{name}: {error}", cure)
    key = stores.settings.server_folder(stores.folder, name) / KEY_FILE
    if os.name == "posix" and key.stat().st_mode & 0o077:
        cure = f"Run `chmod 600 {shlex.quote(str(key))}`."
        return own_check("server", "broken", f"{name}: other users can read its key.", cure)
    if settings.served_as not in (None, *grant.stores) or (grant.read_only and not settings.read_only):
        return own_check("server", "broken", f"{name}: its key may not write to that store.", renew)
    if grant.expires and grant.expires - datetime.now(UTC) < _SOON:
        return own_check("server", "warning", f"{name}: its key expires on {grant.expires:%Y-%m-%d}.", renew)
    return own_check("server", "ok", f"{name}: {remote.url} answers, and knows you as {grant.owner}.")


def check_spec() -> Iterator[Check]:
    with suppress(FileNotFoundError):  # the current folder is gone
        if found := spec_at(str(Path.cwd())):
            policy = f"The write policy is {found.read.spec.policy}."
            if faults := found.faults():
                cure = "Correct it, and run `backstory init --check`."
                yield own_check("spec", "broken", "\n".join([*map(str, faults), policy]), cure)
            else:
                yield own_check("spec", "ok", f"{found.path} is valid. {policy}")
