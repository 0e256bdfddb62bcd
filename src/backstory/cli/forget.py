import click

from backstory.cli import options, stores
from backstory.cli.terminal import can_ask, notice, print_json, say, warn
from backstory.cli.wording import count, one_line
from backstory.model.errors import InputError
from backstory.model.results import Detail, Forgotten
from backstory.model.scopes import Caller


@click.command()
@click.argument("id")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Required without a terminal.")
@options.agent_option
@options.json_option
def forget(id: str, yes: bool, caller: Caller, as_json: bool) -> None:
    """It leaves the store and its indexes, and a later ingest does not bring it back.
    The clients' own transcripts are not touched.
    """
    transport, id = stores.reach(caller), id.strip()
    if not yes:
        detail = transport.call("show", Detail, id=id, limit=0)
        id = detail.session.key if detail.session else detail.id
        if not can_ask():
            raise InputError(
                f"This would erase {_described(detail)} for good. Nothing was erased. "
                f"To go ahead, run `backstory forget {id} --yes`."
            )
        if not click.confirm(f"Erase {_described(detail)} for good?", err=True):
            raise InputError("Nothing was erased.")
    erased = transport.call("forget", Forgotten, id=id)
    if as_json:
        print_json(erased)
    else:
        counts = {"session": erased.sessions, "turn": erased.turns, "note": erased.notes}
        say(("✓ ", "green"), "Erased ", " and ".join(count(n, noun) for noun, n in counts.items() if n), ".")
    notice(
        "The clients' own transcripts and your backups are out of Backstory's reach, and may still hold it."
    )
    if not erased.scrubbed:
        warn("Another program is reading the store, so the text stays in its journal until that read ends.")


def _described(detail: Detail) -> str:
    if detail.note:
        return f'the {detail.kind} "{one_line(detail.note.text, 80)}"'
    if detail.session:
        turns = count(detail.session.turns, "turn")
        return f'the session "{one_line(detail.session.title, 80)}" with its {turns}'
    return f'the turn "{one_line(next(turn.text for turn in detail.turns if turn.id == detail.id), 80)}"'
