"""Doctor's checks of the further stores, and of the spec at hand."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backstory.local.store_check import check_store, own_check
from backstory.model.checks import Check
from backstory.model.errors import StoreError
from backstory.model.scopes import Caller
from backstory.routing.spec import spec_at
from backstory.routing.stores import Stores
from backstory.settings import PRIVATE


def check_other_stores(stores: Stores) -> Iterator[Check]:
    for name, settings in stores.settings.stores.items():
        if name == PRIVATE:
            continue
        try:
            store = stores.context(name, Caller()).store
        except StoreError as error:
            why = str(error).removesuffix(" Run `backstory doctor`.")
            yield own_check(
                "store", "broken", f"{name}: {why}", "Correct its `path`, or restore that folder."
            )
            continue
        checks = check_store(store)
        # The first check only reads.
        for check in [next(checks)] if settings.read_only else checks:
            yield replace(check, message=f"{name}: {check.message}")


def check_spec() -> Iterator[Check]:
    with suppress(FileNotFoundError):  # the current folder is gone
        if found := spec_at(str(Path.cwd())):
            policy = f"The write policy is {found.read.spec.policy}."
            if faults := found.faults():
                cure = "Correct it, and run `backstory init --check`."
                yield own_check("spec", "broken", "\n".join([*map(str, faults), policy]), cure)
            else:
                yield own_check("spec", "ok", f"{found.path} is valid. {policy}")
