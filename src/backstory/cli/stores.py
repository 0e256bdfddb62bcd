"""How a command reaches the store."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click

from backstory.cli.options import FOLDER, STORE, current_folder
from backstory.cli.terminal import notice, warn
from backstory.home import data_folder
from backstory.model.errors import ModelError
from backstory.model.scopes import Caller
from backstory.transport import Transport


def seated(caller: Caller | None = None) -> Caller:
    """Add what decides the store and the spec: `--store`, and the folder of `--project` or this one."""
    chosen = click.get_current_context().meta
    return replace(caller or Caller(), folder=chosen.get(FOLDER) or current_folder(), store=chosen.get(STORE))


def reach(caller: Caller | None = None, *, start: bool = False) -> Transport:
    """Use the resident if it runs, or with `start` in any case. Closed when the command ends."""
    from backstory.local.resident import connect

    reached = connect(seated(caller), start=start, models="present")
    return click.get_current_context().with_resource(closing(reached))


def open_here(caller: Caller | None = None, *, at_hand: bool = True) -> Transport:
    """Open the store in this process, for long work that should not hold up the resident.

    Without `at_hand`, the current folder has no say in which store that is.
    """
    from backstory.routing.router import Router

    opened = Router.open(
        Path(data_folder()), seated(caller) if at_hand else caller or Caller(), models="present"
    )
    return click.get_current_context().with_resource(closing(opened))


def ensure_model(transport: Transport, *, insist: bool = False) -> None:
    """Fetch the model where its progress bar can be seen. Without it, say so and carry on."""
    if transport.call("model_ready", bool):
        return
    from backstory.local.downloads import fetch_models

    try:
        fetch_models(
            Path(data_folder()), insist=insist, on_start=lambda name: notice(f"Fetching {name}, once.")
        )
    except ModelError as error:
        warn(f"{error} Until then, search goes by words and their coarse meaning.")
