import click
from rich.table import Column

from backstory.cli import options, stores
from backstory.cli.terminal import PROJECT, QUIET, notice, print_json, say_done, table
from backstory.cli.wording import one_line
from backstory.model.projects import KnownProject, Place
from backstory.model.scopes import Caller
from backstory.model.wording import count


@click.group(invoke_without_command=True)
@options.agent_option
@options.json_option
def projects(caller: Caller, as_json: bool) -> None:
    """A project is a repository. Its aliases are its remotes, its folders and its former names."""
    if options.hands_on():
        return
    found = stores.reach(caller).call("projects", list[KnownProject])
    if as_json:
        print_json(found)
    elif found:
        columns = [
            Column(overflow="fold"),
            Column(no_wrap=True),
            Column(no_wrap=True),
            Column(overflow="fold"),
        ]
        rows = [
            (
                (one_line(one.name), PROJECT),
                count(one.sessions, "session"),
                count(one.notes, "note"),
                ("\n".join(map(one_line, one.aliases)), QUIET),
            )
            for one in found
        ]
        table(columns, rows)
    else:
        notice("No projects yet. `backstory setup` takes in your coding clients' history.")


@projects.command()
@click.argument("old", type=options.name_or_folder)
@click.argument("new")
@options.agent_option
@options.json_option
def rename(old: str | Place, new: str, caller: Caller, as_json: bool) -> None:
    """Give a project another name. Its notes' paths follow, and the old name still finds it."""
    _report(
        "Renamed to ",
        stores.reach(caller).call("rename_project", KnownProject, project=old, name=new),
        as_json,
    )


@projects.command()
@click.argument("source", metavar="FROM", type=options.name_or_folder)
@click.argument("into", type=options.name_or_folder)
@options.agent_option
@options.json_option
def merge(source: str | Place, into: str | Place, caller: Caller, as_json: bool) -> None:
    """Make two projects one. Nothing is lost, but they cannot be parted again."""
    merged = stores.reach(caller).call("merge_projects", KnownProject, project=source, into=into)
    _report("Merged into ", merged, as_json)


@projects.command()
@click.argument("session")
@click.argument("into", type=options.name_or_folder)
@options.agent_option
@options.json_option
def move(session: str, into: str | Place, caller: Caller, as_json: bool) -> None:
    """File a session under another project. Notes stay where they are."""
    moved = stores.reach(caller).call("move_session", KnownProject, session=session, into=into)
    _report("Moved to ", moved, as_json)


def _report(done: str, project: KnownProject, as_json: bool) -> None:
    if as_json:
        print_json(project)
    else:
        held = f"{count(project.sessions, 'session')} and {count(project.notes, 'note')}"
        say_done(done, (one_line(project.name), PROJECT), f", which has {held}.")
