"""Start a client, or continue a session."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from backstory.cli import options, stores
from backstory.cli.briefs import brief_text
from backstory.cli.terminal import complain, draw, fields, heading, notice, print_json, say, warn
from backstory.cli.wording import one_line
from backstory.clients.base import Machine
from backstory.clients.launchable import LAUNCHABLE
from backstory.clients.launching import ROLE_VARIABLE
from backstory.clients.registry import title_of
from backstory.local.launching import choices as chosen
from backstory.local.launching.browsing import current_project
from backstory.local.launching.choices import BRIEF, NONE, Choices
from backstory.local.launching.planning import Launch, chosen_folder, folder_at, hindrance, plan, unbriefed
from backstory.local.launching.running import run
from backstory.model.errors import BackstoryError, InputError, NotFoundError
from backstory.model.jobs import RUN
from backstory.model.results import Detail, Session
from backstory.model.scopes import Caller

_MORE = "backstory.more"
_LOOKED_THROUGH = 200
_VERBS = {"start": "Starting", "resume": "Resuming the session in", "hand-off": "Handing the session to"}


class _Passing(click.Command):
    """Keeps what follows `--` for the client. Click would fill the optional argument from it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta[_MORE] = args[cut + 1 :]
        return super().parse_args(ctx, args[:cut])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- CLIENT_ARGUMENTS...]"]


def _launch_options(command: options.Command) -> options.Command:
    shared = [
        click.option("--model", metavar="NAME", help="The model, as the client names it."),
        click.option("--effort", metavar="LEVEL", help="The reasoning effort, such as low or high."),
        click.option(
            "--mode", "--permission-mode", metavar="MODE", help="One of the client's permission modes."
        ),
        click.option(
            "--agent",
            "--role",
            "role",
            metavar="ROLE",
            envvar=ROLE_VARIABLE,
            show_envvar=True,
            help="Run as a role, such as reviewer, which has notes of its own.",
        ),
        click.option(
            "--context",
            multiple=True,
            metavar="ITEM",
            help="brief, none, a note, a theme, or a file that backstory.toml names. May be repeated.",
        ),
        click.option("--prompt", default="", metavar="TEXT", help="The first prompt."),
        click.option("--folder", metavar="DIR", help="Run the client in this folder."),
        click.option(
            "--no-remember", is_flag=True, help="Neither use nor change the project's last choices."
        ),
        click.option(
            "--dry-run", is_flag=True, help="Show the arguments, folder and variables. Run nothing."
        ),
        click.option("--json", "as_json", is_flag=True, help="A dry run, printed as one JSON value."),
        options.store_option,
    ]
    for option in reversed(shared):
        command = option(command)
    return command


@click.command(cls=_Passing)
@click.argument("client", required=False)
@_launch_options
def launch(client: str | None, folder: str | None, **given: Any) -> None:
    """Without CLIENT, it is the one that you last started in this project. What you do not choose
    is as you last chose it here, and an empty value such as --model "" leaves it to the client.
    A mode that skips permissions is never remembered.
    """
    where = chosen_folder(folder or options.current_folder())
    if not client and not given["no_remember"]:
        client = chosen.remembered(where).client
    caller = replace(stores.seated(), folder=str(where))
    _go(chosen.client_named(client or _only_client()), where, caller, **given)


@click.command(cls=_Passing)
@click.argument("id", metavar="[SESSION]", required=False)
@click.option("--in", "client", metavar="CLIENT", help="Hand the work to this client.")
@click.option("--hand-off", is_flag=True, help="Start afresh from a hand-off, even in the same client.")
@_launch_options
def resume(id: str | None, client: str | None, folder: str | None, **given: Any) -> None:
    """Without SESSION, it is this project's latest. Another client gets a hand-off: the goal, your
    constraints word for word, the state and the files. So does the session's own client, if it has
    deleted the transcript. Other choices are remembered as for `backstory launch`.
    """
    session = _session(id) if id is not None else _latest()
    if not client and session.client not in LAUNCHABLE:
        raise InputError(
            f"That session came from {session.client}, which Backstory cannot start. "
            f"Hand it to one of {', '.join(LAUNCHABLE)} with --in CLIENT."
        )
    where = chosen_folder(folder) if folder else _folder_of(session)
    _go(chosen.client_named(client or session.client), where, stores.seated(), session=session, **given)


def open_app() -> int:
    """`backstory` alone, on a terminal. Return the exit status."""
    from backstory.tui import choose_launch

    try:
        planned = choose_launch(Caller(folder=options.current_folder()), Machine.current())
        return _start(planned, remember=True) if planned else 0
    except (BackstoryError, OSError) as error:
        complain(str(error))
        return 1


def _only_client() -> str:
    if len(found := chosen.require_installed(Machine.current())) > 1:
        raise InputError(f"Name the client to start: {', '.join(found)}. It is remembered for this project.")
    return found[0]


def _folder_of(session: Session) -> Path:
    """Worktrees come and go, so the current folder stands in if it is the same project's."""
    here = options.current_folder()
    if own := folder_at(session.folder or here):
        return own
    gone = f"The session's folder, {session.folder}, is gone or on another machine."
    if not (here and session.project and session.project == current_project(stores.reach(), here)):
        raise NotFoundError(f"{gone} Say where to go on with --folder DIR.")
    notice(f"{gone} It goes on in this one, which is the same project's.")
    return chosen_folder(here)


def _session(id: str) -> Session:
    try:
        found = stores.reach().call("show", Detail, id=id.strip() or " ", limit=0)
    except NotFoundError:
        raise NotFoundError(f"No session has the id {id!r}. `backstory sessions` lists them.") from None
    if found.session is None:
        raise InputError(f"{id} is a {found.kind}, not a session. `backstory sessions` lists those.")
    return found.session


def _latest() -> Session:
    transport = stores.reach()
    try:
        recent = transport.call("sessions", list[Session], project=options.here(), limit=_LOOKED_THROUGH)
    except NotFoundError:
        recent = []
    # An hourly job soon fills that list, so a person's session is asked for by itself.
    found = recent and (
        transport.call("browse_sessions", list[Session], project=recent[0].project, limit=1)
        or [one for one in recent if one.client != RUN]
    )
    if not found:
        raise NotFoundError(
            "This folder's project has no session yet. Name one from `backstory sessions`, "
            "or start one with `backstory launch`."
        )
    return min(found, key=lambda one: (not one.turns, bool(one.parent), one.interactive is False))


def _go(
    client: str,
    folder: Path,
    caller: Caller,
    *,
    context: Sequence[str],
    prompt: str,
    no_remember: bool,
    dry_run: bool,
    as_json: bool,
    session: Session | None = None,
    hand_off: bool = False,
    **named: Any,
) -> None:
    click_context, machine = click.get_current_context(), Machine.current()
    last = Choices(client) if no_remember else chosen.remembered(folder, client)
    choices = replace(last, **{name: value for name, value in named.items() if value is not None})
    try:
        planned = plan(
            replace(choices, context=tuple(context) or last.context),
            folder,
            machine,
            caller,
            session=session,
            hand_off=hand_off,
            prompt=prompt,
            more=click_context.meta[_MORE],
        )
    except BackstoryError as error:
        if context or not any(item in str(error) for item in last.context if item != BRIEF):
            raise
        raise type(error)(f"{error} It is from your last choices here, which --context replaces.") from None
    if session and session.client == client and (why := hindrance(session, client, folder, machine)):
        notice(f"{why} It goes on from what Backstory kept.")
    if as_json:
        shown = asdict(planned) | {"files": {str(path): text for path, text in planned.files.items()}}
        del shown["scratch"]
        print_json(shown)
    elif dry_run:
        _draw(planned)
    else:
        click_context.close()  # the store is not held open for as long as the client runs
        click_context.exit(_start(planned, remember=not no_remember))


def _start(planned: Launch, *, remember: bool) -> int:
    notice(f"{_summary(planned)}.")
    if planned.choices.skips_permissions:
        warn(f"The mode {planned.choices.mode} skips permission checks. It holds for this start only.")
    if why := unbriefed(planned, Machine.current()):
        warn(why)
    if remember:
        chosen.remember(planned.folder, planned.choices)
    return run(planned)


def _summary(planned: Launch) -> str:
    choices = planned.choices
    named = {"model": choices.model, "effort": choices.effort, "mode": choices.mode, "role": choices.role}
    named["context"] = "" if choices.context == (BRIEF,) else " + ".join(choices.context) or NONE
    told = [f"{what} {one_line(value)}" for what, value in named.items() if value]
    return ", ".join([f"{_VERBS[planned.action]} {title_of(choices.client)}", *told])


def _draw(planned: Launch) -> None:
    variables = [
        f"unset {name}" if value is None else f"{name}={shlex.quote(value)}"
        for name, value in planned.variables.items()
    ]
    say((f"Dry run. {_summary(planned)}", "bold"))
    fields(
        [
            ("Arguments", shlex.join(planned.arguments)),
            ("Folder", str(planned.folder)),
            ("Variables", "\n".join(variables)),
        ]
    )
    for path, text in planned.files.items():
        heading(f"{path}, while the client runs")
        draw(brief_text(text), indent=2)
