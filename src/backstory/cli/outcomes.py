import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, notice, print_json, say_done
from backstory.model.scopes import Caller
from backstory.model.work import Standing


@click.command()
@click.argument("id")
@click.argument("result", type=click.Choice(["worked", "failed"], case_sensitive=False))
@options.agent_option
@options.json_option
def outcome(id: str, result: str, caller: Caller, as_json: bool) -> None:
    """ID is a note's, or a turn's in a suggested fix. Its standing rises by 0.2 or falls by 0.3, and
    one that keeps failing is no longer offered unasked.

    \b
      backstory outcome n-4k2m7qzt3xw5a failed
    """
    record = stores.reach(caller).call("outcome", Standing, id=id, worked=result == "worked")
    if as_json:
        print_json(record)
        return
    say_done((record.id, ID), f" {result}, and now stands at {record.standing:+.1f}.")
    if record.failing:
        notice("It keeps failing, so it is no longer offered unasked. A search still finds it.")
