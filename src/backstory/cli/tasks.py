from collections.abc import Sequence
from typing import Any, get_args

import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, PROJECT, QUIET, dotted, heading, notice, print_json, say
from backstory.cli.wording import moment, one_line
from backstory.model.notes import Note, Task, TaskState
from backstory.model.projects import Place
from backstory.model.scopes import Caller

holder_option = click.option(
    "--holder", metavar="NAME", help="Act under this name, and leave others' claims alone."
)
next_option = click.option("--next", "next_step", metavar="TEXT", help="The next step. '' clears it.")
blocker_option = click.option(
    "--blocker",
    "blockers",
    multiple=True,
    metavar="TEXT",
    help="What it waits for. Repeat it; '' clears all.",
)


@click.group(invoke_without_command=True)
@options.project_option("Only this project's, and those of no project.")
@click.option("--all", "closed", is_flag=True, help="Also list done and cancelled tasks.")
@options.agent_option
@options.json_option
def tasks(project: str | Place | None, closed: bool, caller: Caller, as_json: bool) -> None:
    """With no command, show the board.

    \b
      backstory tasks add "Add partial refunds" --next "Read the payments API"
      backstory tasks claim n-4k2m7qzt3xw5a
    """
    if options.hands_on():
        return
    board = stores.reach(caller).call("tasks", list[Note], project=project, closed=closed)
    if as_json:
        print_json(board)
        return
    state = None
    for note in board:
        if state != (state := (note.task or Task()).state):
            heading(state.capitalize())
        _draw(note)
    if not board:
        notice('No open tasks. Add one with `backstory tasks add "TEXT"`.')


_list = click.Command("list", params=tasks.params, callback=tasks.callback, help="Show the board.")
tasks.add_command(_list)


@tasks.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@next_option
@blocker_option
@options.project_option("Its project, in place of the current repository's.")
@options.agent_option
@options.json_option
def add(words: Sequence[str], project: str | Place | None, **given: Any) -> None:
    """Add a task."""
    _perform("add_task", text=options.text_of(words), project=project or options.repository_here(), **given)


@tasks.command()
@click.argument("id")
@holder_option
@click.option("--take-over", is_flag=True, help="Take it even if someone holds it.")
@options.agent_option
@options.json_option
def claim(**given: Any) -> None:
    """Take a task, unless someone holds it."""
    _perform("claim_task", **given)


@tasks.command()
@click.argument("id")
@next_option
@holder_option
@options.agent_option
@options.json_option
def release(**given: Any) -> None:
    """Give a task back, or clear a stale claim."""
    _perform("update_task", release=True, **given)


@tasks.command()
@click.argument("id")
@click.option("--status", "state", type=click.Choice(get_args(TaskState), case_sensitive=False))
@next_option
@blocker_option
@holder_option
@options.agent_option
@options.json_option
def update(blockers: tuple[str, ...], **given: Any) -> None:
    """Change a task's status, next step or blockers."""
    if not blockers and given["state"] is None and given["next_step"] is None:
        raise click.UsageError("Say what to change, with --status, --next or --blocker.")
    _perform("update_task", blockers=blockers or None, **given)


@tasks.command()
@click.argument("id")
@holder_option
@options.agent_option
@options.json_option
def finish(**given: Any) -> None:
    """Mark a task as done."""
    _perform("update_task", state="done", **given)


def _perform(operation: str, caller: Caller, as_json: bool, **arguments: Any) -> None:
    note = stores.reach(caller).call(operation, Note, **arguments)
    if as_json:
        print_json(note)
    else:
        _draw(note)


def _draw(note: Note) -> None:
    task = note.task or Task()
    about = dotted(
        (task.state, "bold magenta"),
        task.holder and f"held by {one_line(task.holder)}",
        (note.project or "all projects", PROJECT),
        (moment(note.time), QUIET),
    )
    say((note.id, ID), "  ", about)
    say(one_line(note.text, 300), indent=2)
    draw_progress(task)


def draw_progress(task: Task) -> None:
    for label, text in [("next", task.next_step), *(("blocked by", blocker) for blocker in task.blockers)]:
        if text:
            say((f"{label}: ", QUIET), one_line(text), indent=2)
