"""How a command reaches the store."""

from contextlib import closing
from pathlib import Path

import click

from backstory.cli.terminal import notice, warn
from backstory.home import data_folder
from backstory.model.errors import ModelError
from backstory.model.scopes import Caller
from backstory.transport import Transport


def reach(caller: Caller | None = None, *, start: bool = False) -> Transport:
    """Use the resident if it runs, or with `start` in any case. Closed when the command ends."""
    from backstory.local.resident import connect

    reached = connect(caller or Caller(), start=start, models="present")
    return click.get_current_context().with_resource(closing(reached))


def open_here(caller: Caller | None = None) -> Transport:
    """Open the store in this process, for long work that should not hold up the resident."""
    from backstory.transport.in_process import InProcess

    opened = InProcess.open(Path(data_folder()), caller or Caller(), models="present")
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
