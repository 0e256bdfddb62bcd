"""A session as its exchanges: a prompt, and all that followed until the next."""

from collections.abc import Sequence

from backstory.model.results import StoredTurn

Turns = list[StoredTurn]


def exchanges_of(turns: Sequence[StoredTurn]) -> list[Turns]:
    exchanges: list[Turns] = []
    for turn in turns:
        if not exchanges or (turn.form == "prompt" and turn.thread is None):
            exchanges.append([])
        exchanges[-1].append(turn)
    return exchanges
