"""Write a theme's page, each line with the id of what it quotes."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from backstory.dream.themes.accounts import Account, Cited, most_telling, telling
from backstory.dream.themes.cues import TICKET, WORD
from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.naming import Wording, name_for
from backstory.model.ids import TURN
from backstory.model.notes import Evidence, Note
from backstory.model.themes import Page, ids_in
from backstory.recall.briefs.layout import inline
from backstory.recall.briefs.prose import clipped, sentences
from backstory.recall.relevance import subject_words
from backstory.store import history, observations, schema
from backstory.store.observations import observed
from backstory.store.themes import sessions_of_turns

MOST_SESSIONS, MOST_NOTES, MOST_FILES, MOST_KEYWORDS = 8, 8, 4, 8
DIGEST = "Digest"
_SUMMARY_LENGTH = 130
_ADVERB = re.compile(r"\w{2,}(?:al|ar|ct|nt|ous|ive|te|ab|ck|ed|ful)ly", re.IGNORECASE)
_COUNTED = re.compile(r"\(\d+ sessions?(?: in .*)?\)$")
_OUR_SECTIONS = re.compile(r"^## (?:In .*|Sessions|Decisions|Lessons|Tasks|Other notes)$", re.MULTILINE)
_POLITE = re.compile(
    r"^\(a plan\) |^(?:(?:ok|now|please|(?:can|could) (?:you|we)|i'd like (?:us )?to)\b\W*)+", re.I
)
_REPORTING = re.compile(r"^I(?:'ve| have)? (?=\w+ed\b)")
# A line that speaks to somebody, or leans on the one before, does not stand alone in an index.
_TALK = re.compile(
    r"[?:]$|\b(?:i|me|my|you|this|these)\b|^(?:also|and|but|especially|here|it|no|so|that|then|yes)\b",
    re.IGNORECASE,
)
_ONLY_TALK, _BESIDE_THE_NAME = 0.2, 0.7
_NOTE_HEADINGS = {"decision": "Decisions", "lesson": "Lessons", "task": "Tasks"}


@dataclass(frozen=True, slots=True)
class Written:
    page: Page
    evidence: tuple[Evidence, ...]
    time: datetime | None
    """When it was last worked on."""


def write_page(
    index: CueIndex, keys: Collection[str], notes: Sequence[Note], anchors: Collection[str], old: Page | None
) -> Written:
    """`keys` are its sessions. `anchors` are first turns, and choose among a session's strands."""
    sessions = history.list_sessions(index.connection, index.caller, schema.sessions.c.key.in_(keys))
    sessions.sort(key=lambda session: (session.started, session.key))
    # How it began, and where it stands.
    told = [*sessions[:2], *sessions[2:][2 - MOST_SESSIONS :]]
    accounts = [Account.read(index.connection, session, anchors) for session in told if session.turns]
    worth = _worth(index, accounts)
    digests = observed(
        index.connection, index.caller, observations.DIGEST, keys=[session.key for session in told]
    )
    by_model = {digest.key: (digest.data["text"], digest.turn) for digest in digests if digest.data["text"]}
    lines = list(_projects(accounts, worth, by_model))
    if untold := len(sessions) - len(accounts):
        lines.append(f"- {untold} more sessions, which `backstory themes --json` lists")
    added = _added_sections(index, old, keys) if old else []
    body = "\n".join([*added, *lines, *_notes(notes)]).strip()

    count = f"{len(sessions)} session{'s' * (len(sessions) != 1)}"
    places = ", ".join(sorted({session.project for session in sessions if session.project}))
    name = old.name if old else _name(accounts, worth)
    gist = _gist(accounts, worth, name)
    summary = f"{'; '.join(text for text, _ in gist)} ({count}{' in ' * bool(places)}{places})".strip()
    # A summary of another shape is a language model's.
    if old and old.summary and not _COUNTED.search(old.summary):
        summary = old.summary
    cited = {*(id for id in ids_in(body) if id.startswith(TURN)), *(id for _, id in gist)}
    cited |= {anchor for account in accounts for anchor in account.anchors}
    cited |= {strand.anchor for key in keys for strand in index.strands(key) if strand.anchor in anchors}
    return Written(
        Page(name, _plain(summary), _keywords(accounts, worth), body),
        tuple(Evidence("turn", id) for id in sorted(cited)),
        max((account.turns[-1].time for account in accounts), default=None),
    )


def _added_sections(index: CueIndex, old: Page, keys: Collection[str]) -> list[str]:
    """What a language model put before the sessions stays, as far as it cites sessions that do."""
    added = _OUR_SECTIONS.split(old.body, maxsplit=1)[0].strip().splitlines()
    points = [
        line for line in added if ids_in(line) and sessions_of_turns(index.connection, ids_in(line)) & {*keys}
    ]
    return [added[0], "", *points] if points else []


def _worth(index: CueIndex, accounts: Sequence[Account]) -> dict[str, float]:
    """Score the words that these sessions share and others lack, by their stems."""
    weights: dict[str, list[float]] = {}
    for account in accounts:
        for key, cue in account.cues.items():
            if key.startswith(WORD):
                weights.setdefault(key, []).append(min(cue.weight, 2.5))
    return {
        key.removeprefix(WORD): sum(its) * len(its) * index.rarity(key)[1]
        for key, its in sorted(weights.items())
    }


def _name(accounts: Sequence[Account], worth: Mapping[str, float]) -> str:
    wordings = [
        Wording(
            account.branches,
            [text for text, _ in account.headlines],
            list(account.files)[:12],
            [text for text, _ in (*account.asks, *account.outcomes)],
        )
        for account in accounts
    ]
    name = name_for(wordings, worth)
    projects = {account.session.project for account in accounts}
    return (
        f"{name} in {only}" if " " not in name and len(projects) == 1 and (only := projects.pop()) else name
    )


def _keywords(accounts: Sequence[Account], worth: Mapping[str, float]) -> tuple[str, ...]:
    cues = {key: cue for account in reversed(accounts) for key, cue in account.cues.items()}
    tickets = sorted(key.removeprefix(TICKET) for key in cues if key.startswith(TICKET) and "#" not in key)

    def rank(stem: str) -> tuple[bool, float]:
        return sum(WORD + stem in account.cues for account in accounts) < 2, -worth[stem]

    words = [cues[WORD + stem].word for stem in sorted(worth, key=rank)]
    words = [word for word in words if not _ADVERB.fullmatch(word)]
    spelt = dict.fromkeys(
        word.lower() if word.istitle() else word for word in words if len(word) > 2 or word.isupper()
    )
    return (*tickets[:3], *list(spelt)[:MOST_KEYWORDS])


def _gist(accounts: Sequence[Account], worth: Mapping[str, float], name: str) -> list[Cited]:
    """The one or two lines that say the most of the work: commit subjects and titles, or else requests."""
    named, offers = subject_words(name).keys(), []

    def fitness(text: str) -> float:
        is_of_it = bool(named & subject_words(text).keys())
        return (1 if is_of_it else _BESIDE_THE_NAME) * (_ONLY_TALK if _TALK.search(text) else 1)

    for account in accounts:
        offers += [(2.0, *cited) for cited in account.headlines]
        for number, (text, id) in enumerate(account.asks[:3]):
            offers += [
                ((0.6 if number else 1.2) / (1 + at / 2), _POLITE.sub("", part), id)
                for at, part in enumerate(sentences(text)[:2])
            ]
        offers += [(0.5, _REPORTING.sub("", sentences(text)[0]), id) for text, id in account.outcomes]
    scored = sorted(
        (
            -bonus * fitness(text) * telling(text, worth) / max(len(text), 50) ** 0.7,
            text[0].upper() + text[1:].rstrip(".:"),
            id,
        )
        for bonus, text, id in offers
        if len(text) > 12 and "[" not in text and not text.endswith("…")
    )
    chosen = [(clipped(text, _SUMMARY_LENGTH), id) for _, text, id in scored[:1]]
    for score, text, id in scored[1:4]:
        is_news = len(subject_words(text).keys() - subject_words(chosen[0][0]).keys()) > 1
        if is_news and score < 0.6 * scored[0][0] and len(chosen[0][0] + text) < _SUMMARY_LENGTH:
            return [*chosen, (text, id)]
    return chosen


def _projects(
    accounts: Sequence[Account], worth: Mapping[str, float], by_model: Mapping[str, Cited]
) -> Iterator[str]:
    for project in dict.fromkeys(account.session.project for account in accounts):
        its = [account for account in accounts if account.session.project == project]
        yield f"\n## In {_plain(project)}\n" if project else "\n## Sessions\n"
        for account in its:
            yield from _session(account, worth, by_model.get(account.session.key))
        turns = {path: id for account in its for path, id in account.files.items() if path[0] not in "/~"}
        times = Counter(path for account in its for path in account.files if path in turns)
        main = sorted(times, key=lambda path: (-times[path], "test" in path, -telling(path, worth), path))
        if main:
            yield "- Main files: " + ", ".join(
                f"`{_plain(path)}` ({turns[path]})" for path in main[:MOST_FILES]
            )


def _session(account: Account, worth: Mapping[str, float], by_model: Cited | None) -> Iterator[str]:
    session = account.session
    branch = f", branch `{_plain(account.branch)}`" if account.branch else ""
    yield f"- {account.turns[0].time:%Y-%m-%d}, {session.client}{branch} ({session.key})"
    commits = sorted(account.commits, key=lambda commit: -telling(commit[0], worth))[:2]
    parts = (
        [(DIGEST, by_model)]
        if by_model
        else [
            ("Asked", most_telling(account.asks, worth, 0.2)),
            ("Reached", most_telling(account.outcomes[::-1], worth, 0.85)),
        ]
    )
    for label, cited in [*parts, *(("Committed", commit) for commit in account.commits if commit in commits)]:
        if cited:
            yield f"  - {label}: {_plain(clipped(cited[0], 480))} ({cited[1]})"


def _notes(notes: Sequence[Note]) -> Iterator[str]:
    order = [*_NOTE_HEADINGS, ""]
    kinds = {note.id: note.kind if note.kind in _NOTE_HEADINGS else "" for note in notes}
    heading = None
    for note in sorted(notes, key=lambda note: (order.index(kinds[note.id]), note.id))[:MOST_NOTES]:
        if heading != (heading := _NOTE_HEADINGS.get(note.kind, "Other notes")):
            yield f"\n## {heading}\n"
        link = "" if re.search(r"[][#|^]", note.path) else f" [[{note.path.removesuffix('.md')}]]"
        yield f"- {clipped(_plain(note.text[:600]), 240)}{link} ({note.id})"


def _plain(text: str) -> str:
    """Quoted text can start no section and make no link."""
    return inline(text).replace("[[", "[ [").replace("![", "! [").lstrip("# ")
