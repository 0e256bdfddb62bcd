from pathlib import Path

import click

from backstory.cli import options, stores
from backstory.cli.terminal import complain, notice, print_json, say, say_done, warn
from backstory.cli.wording import short_path
from backstory.model.scopes import Caller
from backstory.model.wording import count


@click.group()
def vault() -> None:
    """Read, grep and edit them with any editor, or open the folder in Obsidian."""


@vault.command(short_help="Bring the files and the notes into step.")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@options.agent_option
@options.json_option
def sync(folder: Path | None, caller: Caller, as_json: bool) -> None:
    """Take in what changed in the files, and write out what changed in the store.

    FOLDER is remembered. At first it is `vault` in the data folder.
    """
    from backstory import vault

    transport = stores.reach(caller)
    report = vault.sync(transport, folder, author="agent" if caller.agent else "person")
    if as_json:
        print_json(report)
    else:
        for change in ("added", "edited", "moved", "archived", "restored", "proposed"):
            for path in getattr(report, change):
                say((f"{change:9}", "dim"), path)
        files = f"{count(report.written, 'file')} written, {report.removed:,} removed"
        say_done(f"{short_path(report.folder)} holds {count(report.notes, 'note')}: {files}.")
    if report.proposed:
        notice("What is proposed waits for `backstory review`.")
    for copy in report.conflicts:
        warn(
            f"Conflict: a note changed both in the store and in its file, and both are kept. The file's "
            f"side is in {copy}. Move what you want of it into the note's file, and delete it."
        )
    for warning in report.warnings:
        warn(warning)
    for error in report.errors:
        complain(error)
    if report.errors:
        click.get_current_context().exit(1)
