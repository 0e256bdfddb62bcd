"""What tells one piece of work from another: its words, files, branch and tickets."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backstory.dream.step import Observation
from backstory.dream.themes.strands import branch_of, strands_of
from backstory.model.history import GIT
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.activity import commits_of, files_of, relative
from backstory.recall.briefs.asks import ask_in
from backstory.recall.briefs.prose import lines_of, without_links, words
from backstory.recall.entities import tickets_in
from backstory.recall.relevance import subject_words

KIND = "theme-cue"
WORD, FILE, BRANCH, TICKET, OPENING = "w:", "f:", "b:", "t:", "o:"

_MOST_WORDS, _MOST_FILES, _OPENING_WORDS = 40, 12, 9
# A text that names more is a changelog or a backlog, and about none of them.
_MOST_TICKETS = 3
_ISSUE = re.compile(r"(?:/(?:issues|pull)/|\b(?:issue|pr|bug)[ -]#?)(\d{1,6})\b", re.IGNORECASE)
_TICKET_IN_BRANCH = re.compile(r"(?:^|/)(?!issue|bug|pr\b)([a-z]{2,8}-\d{2,6})(?=-[a-z]|$)")
_PATH = re.compile(r"(?<!\S)\S*[/\\](?=[\w.-]+\.\w)|https?://\S+|(?<=\w)\.(?:[a-z]{1,4})\b")


@dataclass(frozen=True, slots=True)
class Cue:
    weight: float
    word: str = ""
    """How a word was spelt, where the key has its stem."""
    turn: str = ""


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    """Each cue hangs on a turn that holds it, and so goes when that turn is forgotten."""
    if session.client == GIT:  # a day's commits, whatever they were about
        return
    for strand in strands_of(turns):
        for key, cue in cues_of(session, strand).items():
            yield Observation(
                KIND, key, cue.turn, {"of": strand[0].id, "weight": cue.weight, "word": cue.word}
            )


def cues_of(session: Session, turns: Sequence[StoredTurn]) -> dict[str, Cue]:
    files = list(files_of(session, turns, "edit").items())
    commits = list(commits_of(turns).items())
    asks = [turn for turn in turns if turn.thread is None and turn.form in ("prompt", "plan")]
    texts = [(ask_in(turn, 500), turn.id, 1 if number else 2.0) for number, turn in enumerate(asks)]
    texts += [(subject, turn, 1.5) for subject, turn in commits]
    texts += [(_prose(turn), turn.id, 1.0) for turn in closing_replies(turns)]
    texts += [(path.rpartition("/")[2], turn, 0.7) for path, turn in files[:_MOST_FILES]]
    named = [*((turn.text[:1500], turn.id) for turn in asks), *commits]
    cues = {f"{FILE}{session.project}:{path}": Cue(1, turn=turn) for path, turn in files[:_MOST_FILES]}
    if len(opening := words(turns[0].text[:200])) >= _OPENING_WORDS:
        cues[OPENING + " ".join(opening[:_OPENING_WORDS])] = Cue(0, turn=turns[0].id)
    if branch := branch_of(turns):
        name, turn = branch.rpartition("/")[2], next(turn.id for turn in turns if turn.branch == branch)
        # Two repositories may each have a branch "fixes" by chance.
        cues[BRANCH + (name if subject_words(name) else f"{session.project}:{name}")] = Cue(1, turn=turn)
        texts.append((name, turn, 2.0))
        named.append((" ".join([branch, *map(str.upper, _TICKET_IN_BRANCH.findall(branch))]), turn))
    for text, turn in named:
        cues |= {key: Cue(1, turn=turn) for key in ticket_cues(text, session.project)}
    return cues | word_cues(
        [(relative(text, session), turn, weight) for text, turn, weight in texts], session.project
    )


def ticket_cues(text: str, project: str | None) -> list[str]:
    found = {*tickets_in(text), *(f"{project}#{number}" for number in _ISSUE.findall(text))}
    return [TICKET + ticket for ticket in sorted(found)] if len(found) <= _MOST_TICKETS else []


def word_cues(texts: Sequence[tuple[str, str, float]], project: str | None) -> dict[str, Cue]:
    """`texts` come with their turn and their weight. A project's own name says nothing within it."""
    weights: Counter[str] = Counter()
    first: dict[str, tuple[str, str]] = {}
    own = subject_words(project or "")
    for text, turn, weight in texts:
        for stem, word in subject_words(_PATH.sub(" ", text)).items():
            if stem not in own:
                weights[stem] += weight  # type: ignore[assignment]
                first.setdefault(stem, (word, turn))
    return {
        WORD + stem: Cue(round(math.sqrt(weight), 2), *first[stem])
        for stem, weight in weights.most_common(_MOST_WORDS)
    }


def closing_replies(turns: Sequence[StoredTurn]) -> list[StoredTurn]:
    main = [turn for turn in turns if turn.thread is None and turn.form in ("prompt", "reply")]
    following = [*(turn.form for turn in main[1:]), "prompt"]
    return [
        turn for turn, form in zip(main, following, strict=False) if (turn.form, form) == ("reply", "prompt")
    ]


def _prose(reply: StoredTurn) -> str:
    return without_links(" ".join(line for line, is_prose in lines_of(reply.text[:900]) if is_prose))
