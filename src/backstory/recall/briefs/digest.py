"""A session in a few lines, made by rules from its turns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from backstory.model.history import USER
from backstory.model.results import Digest, Session, StoredTurn
from backstory.recall.briefs.activity import commits_of, files_of, relative
from backstory.recall.briefs.asks import ask_in, is_chore, is_housekeeping, is_paste, says_something
from backstory.recall.briefs.prose import clipped, leading, lines_of, sentences, without_markup
from backstory.recall.briefs.replies import Report, announces, report_in

ASK_LENGTH = 220
OUTCOME_LENGTH = 320
_CHECKS = ("Run ", "Verify ", "Read ")
OPEN = ("in_progress", "pending")


def digest_of(session: Session, turns: Sequence[StoredTurn]) -> Digest:
    main = [turn for turn in turns if turn.thread is None and not is_housekeeping(turn)]
    first, latest = first_and_latest_ask(main)
    unfinished = stopped_mid_turn(main)
    changed = files_of(session, turns, "edit")
    read = {path: id for path, id in files_of(session, turns, "read").items() if path not in changed}

    answers = _answers(main)
    # A reply from before the latest request would pass for its outcome.
    answer = answers[-1] if answers and not (latest and answers[-1].time < latest.time) else None
    outcome = _report(session, answer, OUTCOME_LENGTH)
    last_edit = next((turn for turn in reversed(turns) if turn.form == "edit"), None)
    on_change = next((turn for turn in answers if last_edit and turn.time >= last_edit.time), None)
    reported = _report(session, on_change if on_change is not answer else None, OUTCOME_LENGTH * 2 // 3)
    replies = (turn for turn in reversed(main) if turn.form == "reply" and turn is not answer)
    remark = next(replies, None) if unfinished else None
    if remark and any(turn.time > remark.time and turn.form in ("prompt", "reply") for turn in main):
        remark = None
    is_last_word = bool(main) and answer is main[-1]

    todo = next((turn for turn in reversed(main) if turn.form == "todo"), None)
    todos = [(clipped(item.text, 120), item.status, todo.id) for item in todo.todos] if todo else []
    completed = commits_of(main) or {
        text: id
        for text, status, id in reversed(todos)
        if status == "completed" and not text.startswith(_CHECKS)
    }
    steps = {text: id for text, status, id in todos if status in OPEN}
    if answer and is_last_word:
        steps = steps or dict.fromkeys(outcome.next, answer.id)

    quoted = {
        "asked": first,
        "last_asked": latest,
        "reported": on_change,
        "outcome": answer,
        "question": answer,
        "last_words": remark,
    }
    lists = {"investigated": read, "changed": changed, "completed": completed, "next": steps}
    return Digest(
        asked=relative(ask_in(first, ASK_LENGTH), session) if first else "",
        last_asked=relative(ask_in(latest, ASK_LENGTH), session) if latest else "",
        investigated=tuple(read),
        changed=tuple(changed),
        completed=tuple(completed),
        reported=reported.gist,
        outcome=outcome.gist,
        next=tuple(steps),
        last_words=last_words(session, remark) if remark else "",
        question=outcome.question if is_last_word else "",
        unfinished=unfinished,
        evidence={name: (turn.id,) for name, turn in quoted.items() if turn}
        | {name: tuple(found.values()) for name, found in lists.items() if found},
    )


def with_wrap_up(digest: Digest, done: Sequence[str], tasks: Mapping[str, str], *, went_on: bool) -> Digest:
    """Put a session's own account, latest first, in place of the guessed one. `tasks` are texts by id."""
    said = {"completed": dict.fromkeys(done, ""), "next": {text: id for id, text in tasks.items()}}
    evidence = dict(digest.evidence)
    lists: dict[str, tuple[str, ...]] = {}
    for name, items in said.items():
        guessed = getattr(digest, name) if went_on or not (items or name == "next") else ()
        lists[name] = (*(clipped(text, ASK_LENGTH) for text in items), *guessed)
        evidence[name] = (*filter(None, items.values()), *(evidence.get(name, ()) if guessed else ()))
    return replace(
        digest,
        completed=lists["completed"],
        next=lists["next"],
        # A session that holds only its wrap-up would say it twice.
        outcome=digest.outcome if digest.asked else "",
        unfinished=digest.unfinished and went_on,
        last_words=digest.last_words if went_on else "",
        evidence=evidence,
    )


def is_trivial(digest: Digest) -> bool:
    """Nothing was asked or changed, as in a greeting."""
    return not (digest.asked or digest.changed or digest.completed)


def first_and_latest_ask(turns: Sequence[StoredTurn]) -> tuple[StoredTurn | None, StoredTurn | None]:
    """The second is None where the person asked for one thing only."""
    asks = [
        turn
        for number, turn in enumerate(turns)
        if turn.form == "prompt" or (number == 0 and turn.form in ("plan", "delegation"))
    ]
    first = next(filter(says_something, asks), None)
    telling = (ask for ask in reversed(asks) if says_something(ask) and not is_chore(ask))
    latest = next((ask for ask in telling if not is_paste(ask)), None)
    return first, latest if first and latest and latest.text != first.text else None


def stopped_mid_turn(turns: Sequence[StoredTurn]) -> bool:
    for turn in reversed(turns):
        by_hand = turn.form == "command" and turn.speaker == USER
        if turn.thread or turn.form == "compaction" or by_hand or is_housekeeping(turn):
            continue
        if turn.form == "prompt":
            return says_something(turn) or not turn.text.lower().startswith(("thank", "bye", "exit"))
        return announces(turn.text) if turn.form == "reply" else turn.form not in ("plan", "commit")
    return False


def last_words(session: Session, reply: StoredTurn) -> str:
    text = relative(reply.text, session)
    if len(text) <= OUTCOME_LENGTH or announces(text):
        prose = (without_markup(line) for line, is_prose in lines_of(text) if is_prose)
        return leading((part for line in prose for part in sentences(line)), OUTCOME_LENGTH).rstrip(":")
    report = report_in(text, OUTCOME_LENGTH)
    return " ".join([report.gist, *report.next, report.question]).strip()


def _answers(turns: Sequence[StoredTurn]) -> list[StoredTurn]:
    """The replies that ended an exchange, unlike the commentary between tool calls."""
    spoken = [turn for turn in turns if turn.form not in ("todo", "compaction")]
    return [
        turn
        for turn, following in zip(spoken, [*spoken[1:], None], strict=False)
        if turn.form == "reply"
        and (following is None or following.speaker == USER or following.form == "prompt")
        if not announces(turn.text)
    ]


def _report(session: Session, reply: StoredTurn | None, length: int) -> Report:
    return report_in(relative(reply.text, session), length) if reply else Report()
