"""What a job's earlier runs printed, and how they ended."""

from collections.abc import Sequence

from backstory.model.jobs import ENDING, ERRORS, OUTPUT
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.layout import Line, Section
from backstory.recall.briefs.prose import CUT
from backstory.store.samples import Take

RUNS_TOLD = 3
RUN_SAMPLE = (Take(None, 4, 40_000),)
_SHORT = 240
_STREAMS = {OUTPUT: "Printed", ERRORS: "Printed on stderr"}


def runs_section(runs: Sequence[tuple[Session, list[StoredTurn]]], tokens: int) -> Section:
    """Take them latest first. The latest is offered at ever greater length, as far as there is room."""
    lines: list[Line] = []
    fuller: list[Line] = []
    for number, (session, turns) in enumerate(runs):
        by_part = {turn.source_id: turn for turn in turns}
        ending = by_part.get(ENDING)
        verdict = ending.text.removeprefix(session.title) if ending else "was killed, or is still running."
        began = f"{session.started:%Y-%m-%d %H:%M} UTC, {session.key}"
        lines.append(Line(number, f"{began}: {verdict}", {session.key: "an earlier run of this job"}))
        for detail, (part, label) in enumerate(_STREAMS.items(), 1):
            if turn := by_part.get(part):
                reasons = {turn.id: f"printed in {session.key}"}
                lengths = [_SHORT] if number else [_SHORT, *(tokens * n // 2 for n in (1, 2, 3, 4))]
                first, *others = (
                    Line(number, f"{label}: {_ends(turn.text, max(length, _SHORT))}", reasons, detail)
                    for length in lengths
                )
                lines.append(first)
                fuller += others
    fuller.sort(key=lambda line: len(line.text))
    return Section("earlier runs", "Earlier runs of this job, the latest first", lines + fuller, 8)


def _ends(text: str, length: int) -> str:
    """A report begins with its point, and a log ends with it."""
    text = text.replace("\n", " ⏎ ")
    return text if len(text) <= length else f"{text[: length // 3]} {CUT} {text[-(2 * length // 3) :]}"
