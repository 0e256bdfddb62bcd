from dataclasses import asdict

import click

from backstory.cli import options, stores
from backstory.cli.dream_diff import status_line
from backstory.cli.store_list import place
from backstory.cli.terminal import QUIET, advice, fields, notice, print_json, say, say_done, styled
from backstory.cli.wording import moment, size, totals
from backstory.local.resident import resident_info, stop_resident
from backstory.model.dreams import DreamStatus
from backstory.model.results import Status
from backstory.model.scopes import Caller
from backstory.model.wording import count


@click.command()
@options.agent_option
@options.json_option
def status(caller: Caller, as_json: bool) -> None:
    """This only reports. `backstory doctor` tries whether each part works."""
    transport = stores.reach(caller)
    state, model_ready, resident = (
        transport.call("status", Status),
        transport.call("model_ready", bool),
        resident_info(),
    )
    if as_json:
        print_json({**asdict(state), "model_ready": model_ready, "resident": resident})
        return
    by_client = sorted(state.sessions.items(), key=lambda pair: -pair[1])
    last = f"last at {moment(state.last_capture)}" if state.last_capture else "nothing captured yet"
    fields(
        [
            ("Store", styled(place(state.store), (f"  {size(state.size)}", QUIET))),
            (
                "History",
                totals(state),
            ),
            ("Clients", ", ".join(f"{client} {number:,}" for client, number in by_client)),
            ("Notes", f"{state.notes:,}"),
            (
                "Capture",
                advice("paused, until `backstory unpause`", "yellow") if state.paused else f"on, {last}",
            ),
            ("Skipped", ", ".join(f"{reason} {number:,}" for reason, number in state.skipped.items())),
            ("Search", advice(_search_state(state, model_ready))),
            ("Dreams", status_line(transport.call("dream_status", DreamStatus))),
            ("Resident", "running" if resident else "not running; it starts when needed"),
        ]
    )
    if not (state.sessions or state.notes):
        notice("\nNothing is recorded yet. `backstory setup` takes in your coding clients' history.")


def _search_state(state: Status, model_ready: bool) -> str:
    if not model_ready:
        return "by words and their coarse meaning; `backstory ingest` fetches the model"
    if state.unembedded:
        waiting = count(state.unembedded, "passage")
        return f"by words and meaning, which is coarse for {waiting} until the next `backstory ingest`"
    return "by words and meaning"


@click.command()
@options.json_option
def stop(as_json: bool) -> None:
    """Nothing is lost: the resident is only a cache, and the next hook or search starts it again.
    To stop capturing, use `backstory pause`.
    """
    stopped = bool(stop_resident())
    if as_json:
        print_json({"stopped": stopped})
    elif stopped:
        say_done("Stopped the resident. It starts again when needed.")
    else:
        say("The resident is not running.")
