"""Condense a session to what was said in it, in pieces that each fit one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backstory.model.results import StoredTurn
from backstory.recall.briefs.asks import is_housekeeping
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.store.samples import GAP

LONGEST_TURN = 4000
_SPOKEN = ("prompt", "reply", "plan")
_REMARK_LENGTH = 300
_FRAME_TOKENS = 25


@dataclass(frozen=True, slots=True)
class Shown:
    turn: StoredTurn
    text: str


def spoken(turns: Sequence[StoredTurn]) -> list[StoredTurn]:
    """Tool calls and their output are never sent, and neither is what an agent remarks between them."""
    main = [turn for turn in turns if turn.thread is None and not is_housekeeping(turn)]
    return [
        turn
        for turn, following in zip(main, [*main[1:], None], strict=False)
        if turn.form in _SPOKEN and turn.text.strip()
        if turn.form != "reply"
        or len(turn.text) > _REMARK_LENGTH
        or following is None
        or following.form in _SPOKEN
    ]


def pieces_of(turns: Sequence[StoredTurn], tokens: int) -> Iterator[list[Shown]]:
    piece: list[Shown] = []
    used = 0
    for turn in turns:
        length = LONGEST_TURN
        while (size := estimate_tokens(text := _ends(turn.text, length)) + _FRAME_TOKENS) > tokens:
            length = length * 3 // 4
        if used + size > tokens:
            yield piece
            piece, used = [], 0
        piece.append(Shown(turn, text))
        used += size
    if piece:
        yield piece


def numbered(piece: Sequence[Shown]) -> list[dict[str, object]]:
    return [
        {"turn": number, "speaker": shown.turn.speaker, "text": shown.text}
        for number, shown in enumerate(piece, 1)
    ]


def _ends(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length * 2 // 3] + GAP + text[-(length // 3) :]
