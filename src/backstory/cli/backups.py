import os
import shlex
from datetime import UTC, datetime
from pathlib import Path

import click

from backstory.cli import options, stores
from backstory.cli.terminal import can_ask, harmless, notice, print_json, say_done, warn
from backstory.cli.wording import moment, short_path, size
from backstory.home import expanded
from backstory.model.errors import InputError
from backstory.model.locations import PRIVATE
from backstory.model.wording import count


@click.command()
@click.argument("path", metavar="[FILE|FOLDER]", required=False, type=click.Path(path_type=Path))
@options.store_option
@options.json_option
def backup(path: Path | None, as_json: bool) -> None:
    """Other programs can go on writing meanwhile. Without a FILE or FOLDER, the store's own folder keeps
    the last three backups, until the next `backstory forget` deletes them.

    \b
      backstory backup /mnt/backups
      backstory backup memory.db --store work
    """
    from backstory.local.restoring import store_name
    from backstory.operations.backups import Backup

    named = path and str(Path(expanded(path)).absolute())
    made = stores.open_here().call("back_up", Backup, path=named, name=store_name(stores.seated()))
    if as_json:
        print_json(made)
    else:
        say_done(f"Backed up to {short_path(made.path)} ({size(made.bytes)}).")


def names_a_file(given: str) -> bool:
    """A note is named by its id or by a path that ends in .md, which may also be a file of a vault."""
    path = Path(expanded(given))
    return bool(given) and path.suffix != ".md" and (path.suffix == ".db" or os.path.lexists(path))


def restore_store(named: str | None, yes: bool, as_json: bool) -> None:
    from backstory.local import restoring
    from backstory.store.backups import tells_its_pauses

    caller = stores.seated()
    store = restoring.store_file(caller)
    file = restoring.chosen_backup(named, caller)
    made = moment(datetime.fromtimestamp(file.stat().st_mtime, UTC))
    plan = f"replace {short_path(store)} with {short_path(file)}, of {made}"
    if not yes and not can_ask():
        raise InputError(f"This would {plan}. Nothing was changed. Add --yes to go ahead.")
    if not yes:
        click.confirm(harmless(f"This will {plan}. Go ahead?"), abort=True, err=True)
    restored, vaults = restoring.restore_store(file, caller)
    if as_json:
        print_json(restored)
    else:
        held = f"{count(restored.sessions, 'session')} and {count(restored.notes, 'note')}"
        say_done(f"Restored {held} from {short_path(file)}.")
    if restored.replaced:
        notice(f"The store that was there is kept as {short_path(restored.replaced)}.")
        if restoring.store_name(caller) == PRIVATE and not tells_its_pauses(Path(restored.replaced)):
            warn(
                "Any pause since this backup was lost with that store: what was said in it will be captured."
            )
    if restored.unforgotten:
        warn(f"{count(restored.unforgotten, 'item')} that you forgot after this backup may be back.")
    if stores.open_here().call("paused", bool):
        warn("Capture is paused, until `backstory unpause`.")
    notice("Run `backstory ingest` for the sessions since then.")
    for vault in vaults:
        notice(f"Run `backstory vault sync {shlex.quote(str(vault))}` for the notes since then.")
