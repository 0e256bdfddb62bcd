"""A session's digest and last turns."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from backstory.clients.registry import title_of
from backstory.local.launching.browsing import Match
from backstory.model.history import USER
from backstory.model.results import Detail, Digest, StoredTurn
from backstory.model.wording import count, unmarked
from backstory.tui.text import ACCENT, QUIET, WARNING, line, shown

_TURNS = 6
_TURN_LENGTH = 700
_FILES = 6


def preview(match: Match, detail: Detail, query: str) -> RenderableType:
    session = match.session
    about = [title_of(session.client), session.model, session.branch, count(session.turns, "turn")]
    title = line(session.title or "(untitled)", "bold", longest=160)
    facts = line(" · ".join(filter(None, [*about, session.key])), QUIET)
    excerpt = line(unmarked(match.excerpt), longest=300)
    excerpt.highlight_words([word for word in query.split() if len(word) > 2], WARNING, case_sensitive=False)
    summary = [("Found", excerpt), *_digest(detail.digest or Digest(), session.title)]
    talk = [turn for turn in detail.turns if turn.form in ("prompt", "reply") and not turn.thread]
    turns = [row for turn in (talk or detail.turns)[-_TURNS:] for row in _turn(turn)]
    return Group(
        title,
        facts,
        _labelled(
            [*(row for row in summary if row[1]), ("Folder", line(session.folder or "unknown", QUIET))]
        ),
        Text("\nLast turns", "bold") if turns else Text("\nNothing was said in it.", QUIET),
        _labelled(turns[:-1]),
    )


def _digest(digest: Digest, title: str) -> Iterator[tuple[str, Text]]:
    more = f" and {len(digest.changed) - _FILES} more" * (len(digest.changed) > _FILES)
    yield "Asked", line("" if digest.asked == title else digest.asked)
    yield "Latest", line(digest.last_asked)
    yield "Outcome", line(digest.outcome or digest.reported or digest.last_words)
    yield "State", line("It stopped in the middle of a turn, or still runs." * digest.unfinished, WARNING)
    yield "Question", line(digest.question)
    yield "Done", line("; ".join(digest.completed))
    yield "Next", line("; ".join(digest.next))
    yield "Changed", line(", ".join(digest.changed[:_FILES]) + more)


def _turn(turn: StoredTurn) -> Iterator[tuple[str | Text, Text]]:
    text = unmarked(turn.text[: 2 * _TURN_LENGTH]) if turn.form == "reply" else turn.text
    text = text or ", ".join(turn.files)
    text = text[:_TURN_LENGTH].strip() + " …" * (len(text) > _TURN_LENGTH)
    is_persons = turn.speaker == USER
    label = Text("You", ACCENT) if is_persons else "Agent" if turn.form == "reply" else turn.form.capitalize()
    yield label, shown(text.replace("\n\n", "\n"), ACCENT if is_persons else "")
    yield "", Text()


def _labelled(rows: list[tuple[str | Text, Text]]) -> Table:
    grid = Table.grid(
        Column(style=QUIET, width=9, no_wrap=True), Column(overflow="fold", ratio=1), expand=True
    )
    for row in rows:
        grid.add_row(*row)
    return grid
