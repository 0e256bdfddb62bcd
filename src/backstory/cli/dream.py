import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from click.core import ParameterSource

from backstory.cli import options, stores
from backstory.cli.dream_diff import draw_changes, draw_list, draw_summary, status_line
from backstory.cli.terminal import can_ask, console_on, notice, print_json, say, warn
from backstory.cli.wording import short_path
from backstory.home import expanded
from backstory.model.dreams import Dream, DreamProgress, DreamStatus, Proposal
from backstory.model.errors import InputError
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.model.wording import count
from backstory.transport import Transport

if TYPE_CHECKING:
    from backstory.routing.router import Router

_WATCH_SECONDS = 0.2
_MOST_NUMBERS = 100_000
_which = click.argument("words", nargs=-1, metavar="[ID] [NUMBER]...")


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND]")
@click.option("--apply", "applies", is_flag=True, help="Apply the changes as well.")
@click.option(
    "--into", type=click.Path(path_type=Path), metavar="FOLDER", help="Apply them to a copy, made here."
)
@click.option("--unattended", is_flag=True, help="For cron: check, dream, and apply if recall is no worse.")
@click.option(
    "--session", "sessions", metavar="ID", multiple=True, help="Only this session. Repeat for more."
)
@options.project_option("Only this project's sessions and notes.")
@click.option("--again", is_flag=True, help="Also read the sessions that were dreamed before.")
@click.option("--steer", metavar="TEXT", default="", help="Tell the language model what to look for.")
@click.option("--model", metavar="NAME", help="Another model of the provider in the settings.")
@click.option("--no-model", is_flag=True, help="Call no language model.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask after the estimate of tokens.")
@options.agent_option
@options.json_option
def dream(
    applies: bool,
    into: Path | None,
    unattended: bool,
    sessions: Sequence[str],
    project: str | Place | None,
    again: bool,
    steer: str,
    model: str | None,
    no_model: bool,
    yes: bool,
    caller: Caller,
    as_json: bool,
) -> None:
    """It reads the sessions not yet dreamed and shows a diff. No note changes until that is applied.
    Ctrl-C cancels, and the next dream goes on from what was read.
    """
    chooses = any((applies, into, sessions, project, again, steer, model, no_model))
    context = click.get_current_context()
    if name := context.invoked_subcommand:
        if (
            chooses
            or unattended
            or as_json
            or context.get_parameter_source("caller") == ParameterSource.COMMANDLINE
        ):
            raise click.UsageError(
                f"Put the options of `{name}` after it. Those of a new dream do not go with it."
            )
        return
    if unattended and chooses:
        raise click.UsageError(
            "--unattended goes by [dream] in the settings, and takes no choice of its own."
        )
    if model and no_model:
        raise click.UsageError("Give --model or --no-model, not both.")
    from backstory.local.dreaming import watched_dream
    from backstory.routing.policies import project_policies

    router = cast("Router", stores.open_here(caller))
    if unattended:
        _unattended(router, as_json)
        return
    wanted: dict[str, Any] = {"sessions": sessions, "project": project, "again": again, "steering": steer}
    wanted |= {"model": model, "use_model": not no_model}
    _agree_on_cost(router.call("dream_estimate", object, **wanted), yes)
    if steer and (no_model or not router.settings.language_model):
        notice("Only a language model can be steered, and none is called. The text is just logged.")
    transport = _copy_of(router, into) if into else router
    with _progress_bar() as show:
        found = watched_dream(transport, show, **wanted)
    if (applies or into) and found.changes:
        found = transport.call(
            "apply_dream", Dream, id=found.id, policies=project_policies(router, caller.agent)
        )
    _report(found, found.changes, as_json, advises=not into)
    if into:
        notice(f"The new store is in {short_path(into)}. To use it, set BACKSTORY_HOME to that folder.")
    context.exit(0 if found.ending == "finished" else 130)


def _agree_on_cost(estimate: object, yes: bool) -> None:
    if estimate:
        notice(str(estimate))
        if can_ask() and not yes and not click.confirm("Go on?", default=True, err=True):
            raise InputError("Nothing was dreamed. `backstory dream --no-model` costs no tokens.")


def _copy_of(router: "Router", folder: Path) -> Transport:
    from backstory.local.dream_trial import copied

    copy = copied(router.stores.context(router.name, router.caller), Path(expanded(folder)).absolute())
    return click.get_current_context().with_resource(closing(copy))


def _unattended(router: "Router", as_json: bool) -> None:
    from backstory.clients.base import Machine
    from backstory.local.dreaming import dream_unattended

    # Cron's working folder says nothing of a project's policy.
    done = dream_unattended(
        router.acting_for(replace(router.caller, store=router.name, folder=None)), Machine.current()
    )
    _report(done.dream, (), as_json)
    for check in done.faults:
        warn(f"{check.part} {check.subject}: {check.message} {check.cure}")
    click.get_current_context().exit(1 if done.faults or done.dream.ending != "finished" else 0)


@contextmanager
def _progress_bar() -> Iterator[Callable[[DreamProgress], bool]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = console_on(sys.stderr)
    stage, tokens = (
        TextColumn(form, markup=False) for form in ("{task.description}", "{task.fields[tokens]}")
    )
    columns = (stage, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), tokens)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None, tokens="")

        def show(progress: DreamProgress) -> bool:
            spent = count(progress.tokens, "token") if progress.tokens else ""
            stage = f"{progress.stage.capitalize():<18}"
            bar.update(
                task, description=stage, completed=progress.done, total=progress.total or None, tokens=spent
            )
            return True

        yield show


def _report(
    found: Dream, shown: Sequence[Proposal], as_json: bool, *, whole: bool = False, advises: bool = True
) -> None:
    if as_json:
        print_json(found)
        return
    draw_changes(shown, whole=whole)
    draw_summary(found)
    if found.ending == "cancelled":
        notice("Nothing was changed. The next dream goes on from what this one read.")
    if advises and found.counts.get("waiting"):
        notice(
            "To settle what waits: `backstory dream apply` or `backstory dream discard`, with numbers "
            "such as `3 5-8` for only those. `backstory dream show 3` prints one in full."
        )
    added = (one for one in found.changes if one.state == "applied" and one.change.action == "add")
    if advises and (proposed := sum(one.change.waits for one in added)):
        notice(f"{count(proposed, 'proposed note')} will take effect only after `backstory review`.")


def _chosen(words: Sequence[str]) -> dict[str, Any]:
    """A dream's id, and the numbers of changes, as in `3 5-8,11`."""
    ids, numbers = [], set[int]()
    for word in " ".join(words).replace(",", " ").split():
        if not (span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", word)):
            ids.append(word)
        elif 0 <= int(span[2] or span[1]) - int(span[1]) < _MOST_NUMBERS:
            numbers.update(range(int(span[1]), int(span[2] or span[1]) + 1))
        else:
            raise click.UsageError(f"{word} is no range of changes. Write one like 5-8.")
    if len(ids) > 1 or (words and not ids and not numbers):
        raise click.UsageError("Give one dream's id, and the numbers of changes, such as 3 5-8.")
    return {"id": ids[0] if ids else None, "changes": sorted(numbers)}


def _settle(transport: Transport, operation: str, words: Sequence[str], as_json: bool, **more: Any) -> None:
    found = transport.call(operation, Dream, **_chosen(words), **more)
    _report(found, [one for one in found.changes if one.why], as_json)


@dream.command("list")
@options.page_option
@options.agent_option
@options.json_option
def list_(limit: int | None, caller: Caller, as_json: bool) -> None:
    """List dreams, with their time and tokens."""
    transport = stores.open_here(caller)
    found = transport.call("list_dreams", list[Dream], limit=options.first_page(limit, as_json))
    if as_json:
        print_json(found)
        return
    status = transport.call("dream_status", DreamStatus)
    if found:
        draw_list(found, status.running.id if status.running else None)
        say()
    say("Dreams: ", status_line(status))


@dream.command()
@_which
@options.agent_option
@options.json_option
def show(words: Sequence[str], caller: Caller, as_json: bool) -> None:
    """Show a dream's changes, by default the latest's. Those numbered are shown in full."""
    chosen = _chosen(words)
    found = stores.reach(caller).call("show_dream", Dream, **chosen)
    _report(found, found.changes, as_json, whole=bool(chosen["changes"]))


@dream.command()
@_which
@options.agent_option
@options.json_option
def apply(words: Sequence[str], caller: Caller, as_json: bool) -> None:
    """Apply the changes that wait, or those numbered. Notes that were edited since are skipped."""
    from backstory.routing.policies import project_policies

    transport = stores.open_here(caller)
    _settle(transport, "apply_dream", words, as_json, policies=project_policies(transport, caller.agent))


@dream.command()
@_which
@options.agent_option
@options.json_option
def discard(words: Sequence[str], caller: Caller, as_json: bool) -> None:
    """Turn down the changes that wait, or those numbered. They are not proposed again."""
    _settle(stores.reach(caller), "discard_dream", words, as_json)


@dream.command()
@_which
@options.agent_option
@options.json_option
def undo(words: Sequence[str], caller: Caller, as_json: bool) -> None:
    """Take back the latest applied changes, or those numbered. Notes that were edited since are skipped."""
    _settle(stores.open_here(caller), "undo_dream", words, as_json)


@dream.command()
@options.agent_option
@options.json_option
def cancel(caller: Caller, as_json: bool) -> None:
    """Stop the dream that is running. The next goes on from what it has read."""
    progress = stores.open_here(caller).call("cancel_dream", object)
    if as_json:
        print_json({"cancelled": progress})
    else:
        say("The dream is stopping, and changes nothing." if progress else "No dream is running.")


@dream.command()
@options.agent_option
@options.json_option
def watch(caller: Caller, as_json: bool) -> None:
    """Follow a dream that runs in another process. Ctrl-C leaves it running."""
    # Asking the resident would wake it, and so stop its dream.
    transport, id = stores.open_here(caller), None
    with _progress_bar() as draw:
        while isinstance(progress := transport.call("dream_progress", object), DreamProgress):
            id = progress.id
            draw(progress)
            time.sleep(_WATCH_SECONDS)
    if id:
        _report(transport.call("show_dream", Dream, id=id), (), as_json)
    elif as_json:
        print_json(None)
    else:
        say("No dream is running.")
