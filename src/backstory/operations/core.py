"""The core: rules and the profile, which every session loads. It is small, and it needs the person's word."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, select

from backstory.model.errors import InputError
from backstory.model.history import USER
from backstory.model.notes import CORE_KINDS, Evidence
from backstory.model.quoting import is_quoted, overlap
from backstory.model.scopes import Caller
from backstory.operations.context import Context
from backstory.operations.placing import Scope
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.store.notes import holds
from backstory.store.owners import accountable
from backstory.store.schema import note_versions, notes, sessions, turns
from backstory.store.visibility import visible

CORE_SHARE = 0.5
_LABEL_TOKENS = 20
_PROMPTS_READ = 200


def core_tokens(text: str) -> int:
    """With the date and the id that a brief puts before it."""
    return estimate_tokens(" ".join(text.split())) + _LABEL_TOKENS


def require_room(
    context: Context, connection: Connection, scope: Scope, text: str, leaving: Collection[str], now: datetime
) -> None:
    """A session loads what is common, one project's part and one role's. The fullest such mix must fit."""
    caller, cap = context.caller, int(context.settings.brief_tokens * CORE_SHARE)
    own = ("project", scope.project.id) if scope.project else (scope.layer, caller.agent)
    parts: Counter[tuple[str, object]] = Counter()
    common, freed = 0, 0
    loaded = accountable(notes, caller)
    for row in connection.execute(select(notes).where(notes.c.kind.in_(CORE_KINDS), holds(now), loaded)):
        size = core_tokens(row.text)
        if row.key in leaving:
            freed += size
        elif row.project_id:
            parts["project", row.project_id] += size
        elif row.audience == "agent":
            parts["agent", row.agent] += size
        else:
            common += size
    used = common
    for layer in ("project", "agent"):
        fullest = max((size for part, size in parts.items() if part[0] == layer), default=0)
        used += parts[own] if scope.layer == layer else fullest
    # After `brief_tokens` was lowered, the core can be too full, and shortening a note must still work.
    if (needed := core_tokens(text)) > max(cap - used, freed):
        raise InputError(
            f"The core is full: rules and the profile take {used:,} of {cap:,} tokens, and this one needs "
            f"{needed:,}. Nothing was saved. Save it as a fact, shorten or archive another (see `backstory "
            "notes --kind rule` and `--kind profile`), or raise brief_tokens in settings.toml."
        )


def said_by_person(connection: Connection, caller: Caller, scope: Scope, text: str) -> Evidence | None:
    """Find a prompt with these very sentences. A subagent's or a headless run's is not the person's."""
    longest = sorted(text.rstrip(".!。！").split(), key=len)[-3:]
    prompts = (
        select(turns.c.key, turns.c.text)
        .join_from(turns, sessions)
        .where(turns.c.form == "prompt", turns.c.speaker == USER, turns.c.thread.is_(None))
        .where(sessions.c.owner == caller.owner, sessions.c.parent.is_(None))
        .where(sessions.c.interactive.is_not(False))
        .where(*(turns.c.text.icontains(word, autoescape=True) for word in longest))
        .where(*([sessions.c.project_id == scope.project.id] if scope.project else []))
    )
    # Words that the person has since retired, changed or turned down must be said anew.
    settled = select(note_versions.c.text, notes.c.recorded).join_from(note_versions, notes)
    settled = settled.where(note_versions.c.kind.in_(CORE_KINDS), notes.c.version > 1, visible(notes, caller))
    times = [time for was, time in connection.execute(settled) if overlap(text, was)]
    if times:
        prompts = prompts.where(turns.c.time > max(times))
    found = connection.execute(prompts.order_by(turns.c.id.desc()).limit(_PROMPTS_READ)).all()
    return next((Evidence("turn", key) for key, prompt in found if is_quoted(text, prompt)), None)
