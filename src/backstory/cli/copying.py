import sys
from pathlib import Path

import click

from backstory.cli import options
from backstory.cli.store_list import place
from backstory.cli.terminal import console_on, notice, print_json, say_done, warn
from backstory.home import data_folder
from backstory.model.locations import is_database
from backstory.model.wording import count


@click.command()
@click.argument("target")
@click.option("--from", "source", metavar="FOLDER|URL", help="Copy this store, not the one in use.")
@options.store_option
@options.json_option
def copy(target: str, source: str | None, as_json: bool) -> None:
    """TARGET is a postgresql:// URL or a folder, and must hold nothing yet. All of the store is copied or
    none of it, and the original stays as it is.

    \b
      backstory copy postgresql://backstory@localhost/memory
      backstory copy postgresql://backstory@localhost/memory --store work
      backstory copy ~/memory-copy --from postgresql://backstory@localhost/memory
    """
    from backstory.local.copying import copy_between, ends_of
    from backstory.store.backend import FILE_NAME

    data, chosen = Path(data_folder()), click.get_current_context().meta.get(options.STORE)
    origin, destination = ends_of(data, chosen, source, target)
    if sys.stderr.isatty():
        with console_on(sys.stderr).status("Copying") as status:
            copied = copy_between(origin, destination, lambda step: status.update(f"Copying {step}"))
    else:
        copied = copy_between(origin, destination, lambda _: None)
    if as_json:
        print_json(copied)
        return
    held = ", ".join(count(copied.rows[f"{noun}s"], noun) for noun in ("session", "turn", "note"))
    say_done(f"Copied {held} from {place(copied.source)} to {place(copied.target)}.")
    if is_database(destination):
        notice("To use it, give its URL as `database` in settings.toml, or in BACKSTORY_DATABASE.")
        others = ", ".join(sorted(file.parent.name for file in data.glob(f"stores/*/{FILE_NAME}")))
        if others and origin == data:
            warn(f"That was the private store alone. Before you switch, copy with --store: {others}.")
    notice("The original is still there, and `forget` in one does not reach the other.")
