"""Write a theme's page, each line with the id of what it quotes."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from backstory.dream.themes.accounts import Account, main_files
from backstory.dream.themes.cues import TICKET, WORD
from backstory.dream.themes.deeds import Cited
from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.naming import Wording, name_for
from backstory.dream.themes.summary import summary_of
from backstory.model.ids import TURN
from backstory.model.notes import Evidence, Note
from backstory.model.themes import COUNTED, Page, ids_in
from backstory.recall.briefs.layout import inline
from backstory.recall.briefs.prose import clipped
from backstory.store import history, observations, schema
from backstory.store.observations import observed
from backstory.store.themes import sessions_of_turns

MOST_SESSIONS, MOST_NOTES, MOST_FILES, MOST_KEYWORDS = 8, 8, 4, 8
MOST_DEEDS, MOST_COMMITS = 10, 5
DIGEST = "Digest"
_ADVERB = re.compile(r"\w{2,}(?:al|ar|ct|nt|ous|ive|te|ab|ck|ed|ful)ly", re.IGNORECASE)
_OUR_SECTIONS = re.compile(r"^## (?:In .*|Sessions|Decisions|Lessons|Tasks|Other notes)$", re.MULTILINE)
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
    gist, grounds = summary_of(accounts) or _by_files(accounts, worth)
    summary = f"{gist} ({count}{' in ' * bool(places)}{places})".strip()
    # A summary of another shape is a language model's.
    if old and old.summary and not COUNTED.search(old.summary):
        summary = old.summary
    cited = {*(id for id in ids_in(body) if id.startswith(TURN)), *grounds}
    cited |= {anchor for account in accounts for anchor in account.anchors}
    cited |= {strand.anchor for key in keys for strand in index.strands(key) if strand.anchor in anchors}
    return Written(
        Page(name, _plain(summary), _keywords(accounts, worth), body),
        tuple(Evidence("turn", id) for id in sorted(cited)),
        max((account.turns[-1].time for account in accounts), default=None),
    )


def _by_files(accounts: Sequence[Account], worth: Mapping[str, float]) -> tuple[str, list[str]]:
    files = {path.rpartition("/")[2]: id for path, id in main_files(accounts, worth)[:MOST_FILES]}
    return f"Changes to {', '.join(files)}" if files else "", list(files.values())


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
    rarities = index.rarity(weights)
    return {
        key.removeprefix(WORD): sum(its) * len(its) * rarities[key][1] for key, its in sorted(weights.items())
    }


def _name(accounts: Sequence[Account], worth: Mapping[str, float]) -> str:
    wordings = [
        Wording(
            account.branches,
            _headlines(account),
            list(account.files)[:12] if len(accounts) > 1 else [],
            account.talk,
            [text for deed in account.deeds for _, (text, _) in deed.lines],
            len(account.turns),
            account.session.project,
        )
        for account in accounts
    ]
    name = name_for(wordings, worth)
    projects = {account.session.project for account in accounts}
    return (
        f"{name} in {only}" if " " not in name and len(projects) == 1 and (only := projects.pop()) else name
    )


def _headlines(account: Account) -> list[str]:
    """What somebody wrote to sum up the larger changes."""
    largest = max((deed.size for deed in account.deeds), default=0)
    said = [text for deed in account.deeds if 3 * deed.size >= largest for text, _ in deed.headlines]
    return [*said, *filter(None, [account.title])]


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


def _projects(
    accounts: Sequence[Account], worth: Mapping[str, float], by_model: Mapping[str, Cited]
) -> Iterator[str]:
    for project in dict.fromkeys(account.session.project for account in accounts):
        its = [account for account in accounts if account.session.project == project]
        yield f"\n## In {_plain(project)}\n" if project else "\n## Sessions\n"
        for account in its:
            yield from _session(
                account,
                max(MOST_DEEDS // (sum(bool(one.deeds) for one in accounts) or 1), 2),
                by_model.get(account.session.key),
            )
        if main := main_files(its, worth)[:MOST_FILES]:
            yield "- Main files: " + ", ".join(f"`{_plain(path)}` ({id})" for path, id in main)


def _session(account: Account, room: int, by_model: Cited | None) -> Iterator[str]:
    session = account.session
    branch = f", branch `{_plain(account.branch)}`" if account.branch else ""
    yield f"- {account.turns[0].time:%Y-%m-%d}, {session.client}{branch} ({session.key})"
    if by_model:
        yield _line(DIGEST, by_model)
    largest = sorted(account.main_deeds, key=lambda deed: deed.size)[-room:]
    for deed in account.deeds:
        lines = [line for line in deed.lines if line[0] == "Committed" or not by_model]
        for number, (label, cited) in enumerate(lines[: MOST_COMMITS + 1] if deed in largest else ()):
            # What came of a request stands under it, so that no other is taken for its outcome.
            yield "  " * bool(number and lines[0][0] in ("Asked", "Planned")) + _line(label, cited)


def _line(label: str, cited: Cited) -> str:
    return f"  - {label}: {_plain(clipped(cited[0], 480))} ({cited[1]})"


def _notes(notes: Sequence[Note]) -> Iterator[str]:
    order = [*_NOTE_HEADINGS, ""]
    kinds = {note.id: note.kind if note.kind in _NOTE_HEADINGS else "" for note in notes}
    heading = None
    for note in sorted(notes, key=lambda note: (order.index(kinds[note.id]), note.id))[:MOST_NOTES]:
        if heading != (heading := _NOTE_HEADINGS.get(note.kind, "Other notes")):
            yield f"\n## {heading}\n"
        link = "" if re.search(r"[][#|^]", note.path) else f" [[{note.path.removesuffix('.md')}]]"
        opening = re.split(r"(?<=[^:\n])\n\n", note.text[:600])[0]
        yield f"- {clipped(_plain(opening), 240)}{link} ({note.id})"


def _plain(text: str) -> str:
    """Quoted text can start no section and make no link."""
    return inline(text).replace("[[", "[ [").replace("![", "! [").lstrip("# ")
