from dataclasses import replace
from pathlib import Path

import click

from backstory.cli import options, stores
from backstory.cli.forget import clear_copies, listed, report_remains
from backstory.cli.terminal import can_ask, complain, notice, print_json, say, say_done, warn
from backstory.cli.wording import short_path, size
from backstory.home import expanded
from backstory.model.errors import InputError
from backstory.model.projects import Place
from backstory.model.results import Exported, Merged
from backstory.model.scopes import Caller
from backstory.model.wording import count


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@options.agent_option
@options.json_option
def export(file: Path, caller: Caller, as_json: bool) -> None:
    """It is JSON Lines, packed with gzip if FILE ends in .gz, and only you can read it.
    `backstory import FILE` takes it into any other store.
    """
    if str(file) == "-":
        raise InputError("An export is written to a file. Name one, such as memory.jsonl.gz.")
    written = stores.open_here(caller).call("export", Exported, path=str(Path(expanded(file)).absolute()))
    if as_json:
        print_json(written)
    else:
        say_done(f"Wrote {_totals(written)} to {short_path(written.path)} ({size(written.size)}).")


@click.command("import")
@click.argument("path", type=click.Path(path_type=Path))
@options.project_option("The project that the notes belong to. An export names its own.")
@click.option("--dry-run", is_flag=True, help="Check and count, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask before an export erases anything.")
@options.agent_option
@options.json_option
def import_(
    path: Path, project: str | Place | None, dry_run: bool, yes: bool, caller: Caller, as_json: bool
) -> None:
    """PATH is an export, a markdown file or folder (CLAUDE.md, AGENTS.md, Claude Code's or Hermes' memory,
    Cursor rules, an Obsidian vault) or a mem0 export. It is never changed, and a repeat adds nothing.
    """
    from backstory.operations.export_file import is_export

    path = Path(expanded(path)).absolute()
    if not is_export(path):
        _import_notes(path, project, dry_run, caller, as_json)
        return
    if project:
        raise InputError("An export names its own projects. Nothing was imported. Leave out --project.")
    transport = stores.open_here(caller)
    if can_ask() and not (yes or dry_run):
        doomed = transport.call("import_export", Merged, path=str(path), dry_run=True).erased
        question = f"The other side has forgotten {listed(doomed)} of this store. Erase that here too?"
        if doomed.items and not click.confirm(question, err=True):
            raise InputError("Nothing was imported.")
    merged = transport.call("import_export", Merged, path=str(path), dry_run=dry_run)
    has_erased = merged.erased.items and not dry_run
    if has_erased:
        merged = replace(merged, erased=clear_copies(merged.erased, caller))
    if as_json:
        print_json(merged)
    elif dry_run:
        say(f"The export is whole, and holds {_totals(merged)}. It would erase {listed(merged.erased)} here.")
    else:
        say_done(f"Added {_totals(merged)}, and updated {count(merged.updated, 'note')}.")
        if has_erased:
            say_done(f"Erased {listed(merged.erased)}, as the other side had.")
    if has_erased:
        report_remains(merged.erased)


def _totals(counts: Exported | Merged) -> str:
    history = f"{count(counts.sessions, 'session')}, {count(counts.turns, 'turn')}"
    return f"{count(counts.projects, 'project')}, {history} and {count(counts.notes, 'note')}"


def _import_notes(
    path: Path, project: str | Place | None, dry_run: bool, caller: Caller, as_json: bool
) -> None:
    from backstory.importing import import_notes

    report = import_notes(stores.open_here(caller), path, project=project, dry_run=dry_run)
    if as_json:
        print_json(report)
    else:
        files = ", ".join(f"{count(number, 'file')} of {name}" for name, number in report.files.items())
        counts = f"{count(report.added, 'note')} new, {report.updated:,} changed, {report.unchanged:,} known"
        (say if dry_run else say_done)(f"Read {files or 'no files'}: {counts}.")
    if dry_run:
        notice("Nothing was changed.")
    if report.waiting:
        notice(f"{count(report.waiting, 'note')} will take effect once approved. Run `backstory review`.")
    for warning in report.warnings:
        warn(warning)
    for failure in report.failures.values():
        complain(failure)
    if report.failures:
        click.get_current_context().exit(1)
