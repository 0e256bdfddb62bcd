import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from backstory.cli import options, stores
from backstory.cli.terminal import QUIET, advice, console_on, dotted, notice, print_json, say, say_done, warn
from backstory.home import cache_folder, data_folder
from backstory.model.projects import Place
from backstory.model.redaction import warm_up
from backstory.model.scopes import Caller
from backstory.model.wording import count
from backstory.transport import Transport

if TYPE_CHECKING:
    from backstory.local.ingest import IngestReport

_STAGES = {"reading": "Reading transcripts", "embedding": "Indexing by meaning"}


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--words-only", is_flag=True, help="Skip the embedding model. Meaning is added later.")
@options.project_option("The project of what is read, in place of the one that it names.")
@options.agent_option
@options.json_option
def ingest(
    paths: Sequence[Path],
    words_only: bool,
    project: str | Place | None,
    caller: Caller,
    as_json: bool,
) -> None:
    """Without a path, it reads every client's transcripts on this machine. A path is a transcript,
    a JSON Lines file of turns, a folder of them, or a repository, for its commit messages.
    What is already stored is never added twice.
    A path that is missing or in no known format stops it before anything is read. If a
    transcript then turns out damaged, the others are still read, and the exit status is 1.
    """
    if stores.seated(caller).store and not paths:
        raise click.UsageError(
            "Each session goes to its folder's store. --store is for a PATH that you name."
        )
    prepare_first_ingest()
    report = take_in(
        stores.open_here(caller, at_hand=bool(paths)), paths, project=project, words_only=words_only
    )
    if as_json:
        print_json(report)
    else:
        draw_report(report)
    if report.failures:
        click.get_current_context().exit(1)


def prepare_first_ingest() -> None:
    """Compiling the redaction rules takes two seconds of another core, so it begins ahead of the imports."""
    if not Path(cache_folder(), "redaction").exists():
        threading.Thread(target=warm_up).start()


def take_in(
    transport: Transport,
    paths: Sequence[Path] = (),
    *,
    project: str | Place | None = None,
    words_only: bool = False,
) -> "IngestReport":
    from backstory.clients.base import Machine
    from backstory.local import ingest as reading
    from backstory.settings import load_settings

    if not words_only:
        stores.ensure_model(transport, insist=True)
    with _progress_bars() as on_progress:
        report = reading.ingest(
            transport,
            Machine.current(),
            load_settings(Path(data_folder())),
            paths,
            project=project,
            words_only=words_only,
            on_progress=on_progress,
        )
    for why in report.failures.values():
        warn(why)
    if report.failures:
        notice(f"{count(len(report.failures), 'file')} could not be read, and will be tried again next time.")
    if transport.call("paused", bool):
        warn("Capture is paused: what is said from then on is left out until `backstory unpause`.")
    return report


def draw_report(report: "IngestReport") -> None:
    if report.turns:
        sessions = count(sum(report.sessions.values()), "session")
        say_done(f"Took in {count(report.turns, 'turn')} from {sessions}.")
        by_client = sorted(report.sessions.items(), key=lambda pair: -pair[1])
        say(dotted(*(f"{client} {number:,}" for client, number in by_client)), indent=2)
    elif report.files + report.unchanged > len(report.failures):
        checked = count(report.files + report.unchanged - len(report.failures), "transcript")
        say_done(f"Nothing new in {checked}.")
    elif not report.failures and not report.commits:
        say(advice("No transcript was found. `backstory ingest PATH` reads a file or a folder."))
    if report.commits:
        say_done(f"Took in {count(report.commits, 'commit')}.")
    if report.ignored:
        say(
            (f"Left out {count(report.ignored, 'session')} in ignored or read-only folders.", QUIET), indent=2
        )
    if report.skipped:
        reasons = ", ".join(f"{reason} ({number:,})" for reason, number in report.skipped.items())
        say((f"Skipped {count(sum(report.skipped.values()), 'record')}: {reasons}.", QUIET), indent=2)


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    bars = Progress(
        *columns, console=console_on(sys.stderr), transient=True, redirect_stdout=False, redirect_stderr=False
    )
    tasks: dict[str, TaskID] = {}

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(_STAGES.get(stage, stage))
        bars.update(tasks[stage], completed=done, total=total)

    if sys.stderr.isatty():
        with bars:
            yield advance
    else:
        yield advance


@click.command()
@options.json_option
def pause(as_json: bool) -> None:
    """What is said during a pause is never captured, then or later. Search and notes keep working."""
    _switch(True, as_json, "Paused. Nothing said from now on is captured, until `backstory unpause`.")


@click.command()
@options.json_option
def unpause(as_json: bool) -> None:
    """What was said during the pause stays out."""
    _switch(False, as_json, "Capture is on.")


def _switch(paused: bool, as_json: bool, message: str) -> None:
    stores.reach().call("pause", type(None), paused=paused)
    if as_json:
        print_json({"paused": paused})
    else:
        say_done(advice(message))
