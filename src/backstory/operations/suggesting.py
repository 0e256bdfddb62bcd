"""Recall unasked: what the prompt hook adds to a prompt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from sqlalchemy import Connection

from backstory.model.projects import Place
from backstory.model.results import Brief
from backstory.model.scopes import Caller
from backstory.model.validation import MAX_QUERY, Count, Name, Text, Time
from backstory.operations.context import Context, operation
from backstory.operations.searching import standpoint_in
from backstory.recall import relevance
from backstory.recall.briefs import themes
from backstory.recall.briefs.focus import Quote, deciding_turns, focus_brief
from backstory.recall.filters import Filters
from backstory.recall.hits import Checked, distinct, excerpt
from backstory.recall.searcher import Request
from backstory.recall.traits import CHANGE
from backstory.store import history, schema
from backstory.store.briefing import last_compacted, list_injections, muted_ids, shown_ids
from backstory.store.notes import holds, list_notes
from backstory.store.outcomes import failing_ids
from backstory.store.themes import including, latest_themes

CONSIDERED = 12
# Only a match this high in the ranking can make Backstory speak, and these are quoted before all else.
LEADING = 5
MOST_SESSIONS = 3
# Beside the strongest match, another session may be weaker by this much, and a turn of a chosen one by this.
NEARLY_AS_STRONG, STILL_ON_THE_SUBJECT = 0.4, 0.9
TURNS_BEFORE, TURNS_AFTER = 3, 8
_INJECTIONS_READ = 500


@dataclass(frozen=True, slots=True)
class _Match:
    found: Checked
    strength: float
    elsewhere: bool
    may_amend: bool

    @property
    def source(self) -> str:
        found = self.found
        parts = (found.client, found.session_key) if found.session_key else (found.kind, found.key)
        return ", ".join(filter(None, (*parts, f"OTHER project {found.project}" * self.elsewhere)))

    def quote(self) -> Quote:
        found, reason = self.found, f"matches the prompt (strength {self.strength:.2f})"
        text = "".join(f"(stale: {mark}) " for mark in found.stale[:2]) + excerpt(found)
        return Quote(found.key, self.source, found.speaker or "note", found.time, text, reason)


@operation
def suggest(
    context: Context,
    *,
    prompt: Text,
    project: Name | Place | None = None,
    client: Name | None = None,
    session: Name | None = None,
    cap: Count | None = None,
    now: Time | None = None,
) -> Brief:
    """Quote what was settled before about a prompt's subject, in at most `cap` bytes. Or say nothing."""
    read = relevance.Prompt.read(prompt[:MAX_QUERY])
    if not read.subject:
        return Brief()
    caller, filters, mid_task = context.caller, Filters(), False
    shown: set[str] = set()
    with context.store.read() as connection:
        barred = muted_ids(connection, caller) | failing_ids(connection, caller)
        if client and session:
            shown = shown_ids(connection, caller, client, session)
            named = (schema.sessions.c.source_id == session, schema.sessions.c.client == client)
            for own in history.list_sessions(connection, caller, *named, limit=1):
                filters = Filters(in_sight=(own.key, last_compacted(connection, caller, client, session)))
                mid_task = bool(history.session_turns(connection, own.key, forms=["reply"], limit=1))
    standpoint = standpoint_in(context, project)
    filters = replace(filters, barred=frozenset(barred))
    request = Request(prompt, caller, now or context.clock().astimezone(), standpoint, filters)
    matches = _matches(context, request, has_project=project is not None)
    strong = [
        match
        for match in matches[:LEADING]
        if match.strength >= read.bar(mid_task=mid_task, is_note=match.found.kind != "turn")
    ]
    with context.store.read() as connection:
        theme = _theme(connection, request, strong)
        if (
            theme
            and theme.id in shown
            and client
            and session
            and _has_page(connection, caller, client, session, theme)
        ):
            theme = None
    pages = [theme] if theme else []
    shown -= {page.id for page in pages}
    # With the best of a subject already shown, what is left of it is only noise.
    if 2 * sum(match.found.key not in shown for match in strong) <= len(strong):
        return focus_brief(pages, [page.source for page in pages], cap)
    matches = _with_company(strong, matches)
    amendments = _amendments(context, request, matches[0])
    with context.store.read() as connection:
        quotes = _quotes(connection, caller, matches, amendments, pages)
        order = [match.source for match in (*sorted(amendments, key=_age), *matches)]
        order += [page.source for page in pages]
        return focus_brief((quote for quote in quotes if quote.id not in shown | barred), order, cap)


def _theme(connection: Connection, request: Request, strong: list[_Match]) -> Quote | None:
    latest, _ = latest_themes(connection, request.caller, request.now, themes.CONSIDERED)
    found = including(connection, request.caller, [one.found.session_key or one.found.key for one in strong])
    recalled = {id for ids in found.values() for id in ids}
    older = schema.notes.c.key.in_(recalled - {theme.id for theme in latest})
    latest += list_notes(connection, request.caller, older, holds(request.now)) if recalled else []
    heard = [theme for theme in latest if theme.id not in request.filters.barred]
    if theme := themes.theme_for(heard, request.text, recalled):
        return Quote(
            theme.id, f"theme, {theme.path}", "page", theme.time, themes.outline(theme), "the prompt's theme"
        )
    return None


def _has_page(connection: Connection, caller: Caller, client: str, session: str, theme: Quote) -> bool:
    """A line of the index is not the page."""
    compacted = last_compacted(connection, caller, client, session)
    return any(
        told.brief.reasons.get(theme.id, themes.IN_THE_INDEX) != themes.IN_THE_INDEX
        for told in list_injections(connection, caller, session, _INJECTIONS_READ)
        if told.client == client and not (compacted and told.time < compacted)
    )


def _age(match: _Match) -> float:
    return -match.found.time.timestamp()


def _matches(context: Context, request: Request, *, has_project: bool) -> list[_Match]:
    with context.store.read() as connection:
        if (ranked := context.searcher.rank(connection, request)) is None:
            return []
        best = distinct(connection, ranked, CONSIDERED)
    strengths, signals = relevance.strengths(ranked), ranked.candidates.signals
    matches = []
    for place, found in best:
        elsewhere = has_project and found.project is not None and not signals["project"][place]
        doubt = relevance.OTHER_PROJECT * elsewhere + relevance.COMMAND * signals["action"][place]
        may_amend = bool(ranked.candidates.is_statement[place] or CHANGE.search(found.text))
        matches.append(_Match(found, float(strengths[place] - doubt), elsewhere, may_amend))
    # A superseded note leads to its successor, which the filters have not seen.
    # A theme names too many things to be judged as a note is.
    return [
        one for one in matches if one.found.key not in request.filters.barred and one.found.kind != "theme"
    ]


def _amendments(context: Context, request: Request, lead: _Match) -> list[_Match]:
    """A later chat that changes a decision speaks of that decision, in words that the prompt may lack."""
    found, filters = lead.found, request.filters
    later = replace(filters, since=found.time, barred=filters.barred | {found.session_key or found.key})
    matches = _matches(context, replace(request, text=excerpt(found), filters=later), has_project=False)
    near = [
        match for match in matches[:LEADING] if match.may_amend and match.strength >= relevance.WORTH_SAYING
    ]
    return [
        replace(match, elsewhere=lead.elsewhere) for match in near if match.found.project == found.project
    ][:2]


def _with_company(strong: list[_Match], matches: list[_Match]) -> list[_Match]:
    """Keep the strongest few sessions and notes, with those of their other matches that are not far off."""
    strongest = max(match.strength for match in strong)
    near = (match.source for match in strong if match.strength >= strongest - NEARLY_AS_STRONG)
    notes = [match.source for match in strong if match.found.kind != "turn"]
    sources = {*list(dict.fromkeys(near))[:MOST_SESSIONS], *notes}
    least = strongest - STILL_ON_THE_SUBJECT
    return [
        match for match in matches if match.source in sources and (match in strong or match.strength >= least)
    ]


def _quotes(
    connection: Connection,
    caller: Caller,
    matches: list[_Match],
    amendments: list[_Match],
    pages: list[Quote],
) -> Iterator[Quote]:
    """The most wanted first."""
    firsts: dict[str, _Match] = {}
    for match in (*amendments, *matches):
        firsts.setdefault(match.source, match)
    yield from (match.quote() for match in (*matches[:LEADING], *amendments, *firsts.values()))
    yield from pages
    deciding = [_deciding(connection, caller, match) for match in firsts.values() if match.found.session_key]
    for rank in zip_longest(*deciding, (match.quote() for match in matches[LEADING:])):
        yield from filter(None, rank)


def _deciding(connection: Connection, caller: Caller, match: _Match) -> Iterator[Quote]:
    key = match.found.key
    around = history.turn_among_neighbours(
        connection, caller, key, before=TURNS_BEFORE, after=TURNS_AFTER, forms=("prompt", "reply", "plan")
    )
    for turn in deciding_turns(around, key):
        yield Quote(turn.id, match.source, turn.speaker, turn.time, turn.text, f"settles what {key} raised")
