"""Results as plain text for a model, within the frame that keeps capture from storing them again."""

from collections.abc import Sequence

from backstory.model.framing import framed
from backstory.model.notes import Note
from backstory.model.results import Detail, Digest, Hit, Session, StoredTurn

# In characters. Clients cut a tool's result at 25,000 tokens, and Codex sooner.
PAGE = 8000
PAGE_TURNS = 40
_NEIGHBOUR = 400
_IN_SESSION = 700


def hit_list(hits: Sequence[Hit]) -> str:
    if not hits:
        return "Nothing was found. Try other words, or fewer filters."
    entries = [
        _line(hit.id, f"{hit.time:%Y-%m-%d}", hit.speaker or hit.kind, hit.client, hit.project)
        + _quoted(" ".join(hit.text.split()))
        for hit in hits
    ]
    return framed("\n".join(entries))


def saved(note: Note) -> str:
    if note.status == "pending":
        return f"Proposed as {note.id}. A rule or profile takes effect only when the user approves it."
    replaced = f" It supersedes {', '.join(note.supersedes)}." if note.supersedes else ""
    return f"Saved as {note.id} in {note.path}.{replaced}"


def detail_page(detail: Detail, offset: int) -> str:
    """`offset` counts turns in a session, and characters in a note or a turn."""
    if detail.note:
        body, more = _slice(detail.note.text, offset, PAGE)
        body = _note_heading(detail.note) + _quoted(body)
    elif detail.session:
        body, more = _session_page(detail.session, detail, offset)
    else:
        body, more = _turn_page(detail, offset)
    return framed(body + (f"\nThere is more: call show again with offset={more}." if more else ""))


def _note_heading(note: Note) -> str:
    return _line(
        note.id,
        f"{note.time:%Y-%m-%d}",
        f"{note.status} {note.kind} by {note.author}",
        note.project,
        note.superseded_by and f"superseded by {note.superseded_by}",
        f"supersedes {', '.join(note.supersedes[:10])}" if note.supersedes else None,
    )


def _turn_page(detail: Detail, offset: int) -> tuple[str, int | None]:
    [wanted] = [turn for turn in detail.turns if turn.id == detail.id]
    around = {turn.id: _short_turn(turn, _NEIGHBOUR) for turn in detail.turns if turn is not wanted}
    text, more = _slice(_content(wanted), offset, PAGE - len(around) * (_NEIGHBOUR + 100))
    whole = _turn_heading(wanted) + _quoted(text)
    entries = [whole] if offset else [around.get(turn.id, whole) for turn in detail.turns]
    heading = _line(f"In session {wanted.session}", wanted.client, wanted.project, wanted.branch)
    return "\n".join([heading, *entries]), more


def _session_page(session: Session, detail: Detail, offset: int) -> tuple[str, int | None]:
    entries = [
        _line(f"Session {session.id}", session.client, session.project, session.branch, session.title),
        f"{session.turns} turns, {session.started:%Y-%m-%d %H:%M} to {session.ended:%Y-%m-%d %H:%M} UTC",
    ]
    if detail.digest and not offset:
        entries += _digest_lines(detail.digest)
    size = sum(map(len, entries))
    for number, turn in enumerate(detail.turns):
        entry = _short_turn(turn, _IN_SESSION)
        size += len(entry) + 1
        if size > PAGE and number:
            return "\n".join(entries), offset + number
        entries.append(entry)
    return "\n".join(entries), detail.more


def _digest_lines(digest: Digest) -> list[str]:
    parts = {
        "Asked": digest.asked,
        "Changed": ", ".join(digest.changed),
        "Completed": "; ".join(digest.completed),
        "Outcome": digest.outcome,
        "Next": "; ".join(digest.next),
    }
    return [f"{name}: {_cut(' '.join(text.split()), _NEIGHBOUR)}" for name, text in parts.items() if text]


def _short_turn(turn: StoredTurn, length: int) -> str:
    return _turn_heading(turn) + _cut(_quoted(_content(turn)[: length + 1]), length)


def _turn_heading(turn: StoredTurn) -> str:
    status = None if turn.exit_code is None else f"exit {turn.exit_code}"
    return _line(turn.id, f"{turn.time:%Y-%m-%d %H:%M}", f"{turn.speaker} {turn.form}", status)


def _content(turn: StoredTurn) -> str:
    todos = [f"[{todo.status}] {todo.text}" for todo in turn.todos]
    files = [path for path in turn.files if path not in turn.text]
    return "\n".join(filter(None, [turn.text, *todos, *files, turn.output]))


def _slice(text: str, offset: int, length: int) -> tuple[str, int | None]:
    end = offset + length
    return text[offset:end], end if end < len(text) else None


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def _line(*fields: str | None) -> str:
    return " | ".join(_cut(" ".join(field.split()), 160) for field in fields if field)


def _quoted(text: str) -> str:
    """Indented, so that stored text cannot pass for the heading of another record."""
    return "".join(f"\n  {line}" for line in text.splitlines())
