"""Write a theme's page, each line with the id of what it quotes."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime

from backstory.dream.themes.accounts import Account, main_files
from backstory.dream.themes.cues import TICKET, WORD
from backstory.dream.themes.deeds import Cited, asked_in
from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.naming import Wording, name_for
from backstory.dream.themes.summary import LONGEST_PART, summary_of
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
    listed = _listed(notes)
    # What a listed note quotes is not told again.
    noted = {one.reference for note in listed if note.author == "dream" for one in note.evidence}
    lines = list(_projects(accounts, worth, by_model, noted))
    if untold := len(sessions) - len(accounts):
        lines.append(f"- {untold} more sessions, which `backstory themes --json` lists")
    added = _added_sections(index, old, keys) if old else []
    body = "\n".join([*added, *lines, *_notes(listed)]).strip()

    count = f"{len(sessions)} session{'s' * (len(sessions) != 1)}"
    places = ", ".join(sorted({session.project for session in sessions if session.project}))
    name = old.name if old else _name(accounts, worth)
    gist, grounds = summary_of(accounts) or _by_files(accounts, worth) or _by_request(accounts)
    summary = f"{gist} ({count}{' in ' * bool(places)}{places})".strip()
    # A summary of another shape is a language model's.
    if old and old.summary and not COUNTED.search(old.summary):
        summary = old.summary
    cited = {*(id for id in ids_in(body) if id.startswith(TURN)), *grounds}
    cited |= {anchor for account in accounts for anchor in account.anchors}
    cited |= {strand.anchor for strand in index.strands_in(keys) if strand.anchor in anchors}
    return Written(
        Page(name, _plain(summary), _keywords(accounts, worth), body),
        tuple(Evidence("turn", id) for id in sorted(cited)),
        max((account.turns[-1].time for account in accounts), default=None),
    )


def _by_files(accounts: Sequence[Account], worth: Mapping[str, float]) -> tuple[str, list[str]] | None:
    files = {path.rpartition("/")[2]: id for path, id in main_files(accounts, worth)[:MOST_FILES]}
    return (f"Changes to {', '.join(files)}", list(files.values())) if files else None


def _by_request(accounts: Sequence[Account]) -> tuple[str, list[str]]:
    """Sessions that only talked or ran commands."""
    for account in accounts:
        if asked := asked_in(account.session, account.turns):
            return f"Began with “{clipped(asked[0], LONGEST_PART)}”", [asked[1]]
    return "", []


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
    accounts: Sequence[Account], worth: Mapping[str, float], by_model: Mapping[str, Cited], noted: Set[str]
) -> Iterator[str]:
    for project in dict.fromkeys(account.session.project for account in accounts):
        its = [account for account in accounts if account.session.project == project]
        yield f"\n## In {_plain(project)}\n" if project else "\n## Sessions\n"
        room = max(MOST_DEEDS // (sum(bool(one.deeds) for one in accounts) or 1), 2)
        silent = []
        for account in its:
            if lines := list(_deeds(account, room, by_model.get(account.session.key), noted)):
                yield from (_heading(account), *lines)
            else:
                silent.append(account.session.key)
        if silent:
            yield f"- Sessions with nothing more to tell: {', '.join(silent)}"
        if main := main_files(its, worth)[:MOST_FILES]:
            yield "- Main files: " + ", ".join(f"`{_plain(path)}` ({id})" for path, id in main)


def _heading(account: Account) -> str:
    session = account.session
    branch = f", branch `{_plain(account.branch)}`" if account.branch else ""
    return f"- {account.turns[0].time:%Y-%m-%d}, {session.client}{branch} ({session.key})"


def _deeds(account: Account, room: int, by_model: Cited | None, noted: Set[str]) -> Iterator[str]:
    if by_model:
        yield _line(DIGEST, by_model)
    largest = sorted(account.main_deeds, key=lambda deed: deed.size)[-room:]
    for deed in account.deeds:
        if deed not in largest or (deed.asked and deed.asked[1] in noted and not deed.commits):
            continue
        lines = [(label, cited) for label, cited in deed.lines if label == "Committed" or not by_model]
        lines = [(label, cited) for label, cited in lines if cited[1] not in noted]
        for number, (label, cited) in enumerate(lines[: MOST_COMMITS + 1]):
            # What came of a request stands under it, so that no other is taken for its outcome.
            yield "  " * bool(number and (lines[0][0] == "Asked" or label == "Reached")) + _line(label, cited)


def _line(label: str, cited: Cited) -> str:
    return f"  - {label}: {_plain(clipped(cited[0], 860))} ({cited[1]})"


def _listed(notes: Sequence[Note]) -> list[Note]:
    order = {kind: at for at, kind in enumerate(_NOTE_HEADINGS)}
    return sorted(notes, key=lambda note: (order.get(note.kind, len(order)), note.id))[:MOST_NOTES]


def _notes(notes: Sequence[Note]) -> Iterator[str]:
    heading = None
    for note in notes:
        if heading != (heading := _NOTE_HEADINGS.get(note.kind, "Other notes")):
            yield f"\n## {heading}\n"
        link = "" if re.search(r"[][#|^]", note.path) else f" [[{note.path.removesuffix('.md')}]]"
        opening = re.split(r"(?<=[^:\n])\n\n", note.text[:600])[0]
        yield f"- {clipped(_plain(opening), 240)}{link} ({note.id})"


def _plain(text: str) -> str:
    """Quoted text can start no section and make no link."""
    return inline(text).replace("[[", "[ [").replace("![", "! [").lstrip("# ")
