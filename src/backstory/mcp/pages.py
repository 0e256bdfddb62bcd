"""Results as plain text for a model, within the frame that keeps capture from storing them again."""

from collections.abc import Sequence
from itertools import accumulate

from backstory.model.framing import framed
from backstory.model.graph import Touches
from backstory.model.notes import Note, Task, grounds
from backstory.model.origins import Why
from backstory.model.results import Conflict, Detail, Digest, Hit, Session, StoredTurn
from backstory.model.work import Standing, WrapUp
from backstory.routing.outside import OUTSIDE

# In characters. Clients cut a tool's result at 25,000 tokens, and Codex sooner.
PAGE = 8000
PAGE_TURNS = 40
_NEIGHBOUR = 400
_IN_SESSION = 700


def hit_list(hits: Sequence[Hit]) -> str:
    if not hits:
        return "Nothing was found. Try other words, or fewer filters."
    entries = [
        _outside_hit(hit)
        if hit.kind == OUTSIDE
        else _line(
            hit.id,
            f"{hit.time:%Y-%m-%d}",
            hit.speaker or hit.kind,
            hit.client,
            hit.project,
            hit.store and f"store {hit.store}",
            f"may conflict with {', '.join(hit.conflicts_with)}" if hit.conflicts_with else None,
            _stale(hit.stale),
        )
        + _quoted(" ".join(hit.text.split()))
        for hit in hits
    ]
    return framed("\n".join(entries))


def _outside_hit(hit: Hit) -> str:
    heading = _line(hit.id, f"from the outside source {hit.store}, which show cannot open")
    return heading + _quoted(hit.text) + _quoted(hit.source_id or "")


def saved(note: Note) -> str:
    if note.status == "pending":
        return f"Proposed as {note.id}. It takes effect only when the user approves it in `backstory review`."
    replaced = f" It supersedes {', '.join(note.supersedes)}." if note.supersedes else ""
    said = f"Saved as {note.id} in {note.path}: version {note.version}, {note.status}.{replaced}"
    if not note.close:
        return said
    close = "\n".join(one.id + _short(one.text) for one in note.close)
    advice = "If it replaces one of these close notes, repeat the call with supersedes set to that id."
    return f"{said}\n{advice}\n{framed(close)}"


def wrapped_up(wrap_up: WrapUp) -> str:
    notes = ", ".join(f"{note.id} ({note.status} {note.kind})" for note in wrap_up.notes)
    return "Wrapped up." + (f" Notes: {notes}." if notes else "")


def standing(record: Standing) -> str:
    silenced = " It keeps failing, and is no longer offered unasked." * record.failing
    return f"Recorded. {record.id} stands at {record.standing:+.1f}.{silenced}"


def board(tasks: Sequence[Note], holder: str, offset: int = 0) -> str:
    entries = [_note_heading(note, holder) + _short(note.text) + _task_lines(note) for note in tasks]
    return _paged(entries, offset, "task")


def history_page(versions: Sequence[Note], offset: int) -> str:
    return _paged([_note_heading(note) + _short(note.text) for note in reversed(versions)], offset)


def review_page(pending: Sequence[Note], conflicts: Sequence[Conflict], offset: int) -> str:
    entries = [_note_heading(note) + _quoted(_cut(note.text, PAGE)) for note in pending]
    entries += [
        f"{pair.newer.id} may replace {pair.older.id}" + _short(pair.newer.text) + _short(pair.older.text)
        for pair in conflicts
    ]
    return _paged(entries, offset, "waiting") or "Nothing waits."


def diff_page(text: str, offset: int) -> str:
    body, more = _slice(text, offset, PAGE)
    return framed(_quoted(body).lstrip("\n") + _more(more)) if body else "There is no difference."


def why_page(why: Why, offset: int) -> str:
    entries = [
        _line(one.id, f"{one.time:%Y-%m-%d}", one.kind, one.status, one.client, (one.commit or "")[:10])
        + _short(one.text)
        + (_short(f"The agent said: {one.said.text}") if one.said else "")
        for one in why.origins
    ]
    return _paged(entries, offset) or "No session, commit or note is on record for that file."


def touches_page(found: Touches, offset: int) -> str:
    entries = [
        _line(one.turn or one.id, f"{one.last:%Y-%m-%d}", one.kind, one.how, one.client, one.project)
        + _short(one.text)
        for one in (*found.themes, *found.notes, *found.sessions)
    ]
    if found.related:
        entries.insert(0, "Comes up with" + _short(", ".join(one.name for one in found.related)))
    return _paged(entries, offset) or "Nothing on record touches that. Search also looks by meaning."


def _paged(entries: Sequence[str], offset: int, tool: str = "show") -> str:
    sizes = accumulate(len(entry) + 1 for entry in entries[offset:])
    end = offset + max(sum(size <= PAGE for size in sizes), 1)
    body = "\n".join(entries[offset:end])
    return body and framed(body + _more(end if end < len(entries) else None, tool))


def _more(offset: int | None, tool: str = "show") -> str:
    return f"\nThere is more: call {tool} again with offset={offset}." if offset else ""


def detail_page(detail: Detail, offset: int) -> str:
    """`offset` counts turns in a session, and characters in a note or a turn."""
    if detail.note:
        body, more = _slice(detail.note.text + grounds(detail.note), offset, PAGE)
        body = _note_heading(detail.note) + _quoted(body) + _task_lines(detail.note)
    elif detail.session:
        body, more = _session_page(detail.session, detail, offset)
    else:
        body, more = _turn_page(detail, offset)
    return framed(body + _more(more))


def _note_heading(note: Note, holder: str | None = None) -> str:
    task = note.task
    return _line(
        note.id,
        f"{note.time:%Y-%m-%d}",
        f"{note.status} {note.kind} by {note.author}",
        f"version {note.version}",
        note.project,
        task.state if task else None,
        f"held by {'you' if task.holder == holder else task.holder}" if task and task.holder else None,
        note.subject and f"subject {note.subject}",
        f"expires {note.expires:%Y-%m-%d}" if note.expires else None,
        f"standing {note.standing:+.1f}" if note.standing else None,
        note.superseded_by and f"superseded by {note.superseded_by}",
        f"supersedes {', '.join(note.supersedes[:10])}" if note.supersedes else None,
        _stale(note.stale),
    )


def _stale(marks: Sequence[str]) -> str | None:
    return f"stale: {'; '.join(marks)}" if marks else None


def _task_lines(note: Note) -> str:
    task = note.task or Task()
    parts = {"Next": task.next_step, "Blocked by": "; ".join(task.blockers)}
    return "".join(_short(f"{label}: {text}") for label, text in parts.items() if text)


def _turn_page(detail: Detail, offset: int) -> tuple[str, int | None]:
    [wanted] = [turn for turn in detail.turns if turn.id == detail.id]
    around = {turn.id: _short_turn(turn, _NEIGHBOUR) for turn in detail.turns if turn is not wanted}
    # A diff is long, so only the turn that was asked for by its id has it.
    content = "\n".join(filter(None, [_content(wanted), wanted.diff]))
    text, more = _slice(content, offset, PAGE - len(around) * (_NEIGHBOUR + 100))
    whole = _turn_heading(wanted) + _quoted(text)
    entries = [whole] if offset else [around.get(turn.id, whole) for turn in detail.turns]
    heading = _line(
        f"In session {wanted.session}", wanted.client, wanted.project, wanted.branch, _stale(detail.stale)
    )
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


def _short(text: str) -> str:
    return _quoted(_cut(" ".join(text[: 2 * _NEIGHBOUR].split()), _NEIGHBOUR))


def _line(*fields: str | None) -> str:
    return " | ".join(_cut(" ".join(field.split()), 160) for field in fields if field)


def _quoted(text: str) -> str:
    """Indented, so that stored text cannot pass for the heading of another record."""
    return "".join(f"\n  {line}" for line in text.splitlines())
