"""A session as its exchanges: a prompt, and all that followed until the next."""

import re
from collections.abc import Sequence

from backstory.dream.prose import CODE_NAME
from backstory.model.results import StoredTurn

Turns = list[StoredTurn]

_PROMPT_READ, _EXCHANGES_READ = 600, 30
_REVERTS = re.compile(r"\b(?:revert|undo|roll back)\b", re.IGNORECASE)
_REMOVES = re.compile(
    r"\b(?:revert|undo|remove|delete|drop|replace|get rid of|do away with)\b(.*)", re.IGNORECASE
)


def exchanges_of(turns: Sequence[StoredTurn]) -> list[Turns]:
    exchanges: list[Turns] = []
    for turn in turns:
        if not exchanges or (turn.form == "prompt" and turn.thread is None):
            exchanges.append([])
        exchanges[-1].append(turn)
    return exchanges


def is_undone(told: str, later: Sequence[Turns]) -> bool:
    """Whether the next prompt takes the work back, or a later one removes code that `told` names."""
    prompts = [exchange[0].text[:_PROMPT_READ] for exchange in later[:_EXCHANGES_READ]]
    removed = " ".join(found[1] for prompt in prompts for found in _REMOVES.finditer(prompt))
    names = (name.strip("`") for name in CODE_NAME.findall(removed))
    return any(map(_REVERTS.search, prompts[:1])) or any(name in told for name in names)
