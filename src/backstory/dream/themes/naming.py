"""Name a piece of work with a phrase that its people used."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from backstory.recall.briefs.prose import word_set
from backstory.recall.relevance import subject_words
from backstory.recall.terms import STOP_WORDS, stem

_LONGEST_PHRASE = 4
_BY_LENGTH = (0.4, 1.0, 1.2, 1.1, 1.0, 0.9)
_SAID_AGAIN, _FRAGMENT, _NOT_BORNE_OUT = 0.5, 0.7, 0.15
# Below this many turns, one session has as much say as another.
_SHORT = 20
# These make an adjective of the next word, which then needs a noun.
_PREFIXES = word_set("multi cross non pre semi inter")
# A branch has them in small letters.
_INITIALS = word_set("ui ux api cli ci db sdk sql sso pdf csv url")
_NAME_PART = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])")
_TICKET = re.compile(r"(?:[A-Za-z]{2,10}[-_])?\d+[-_](?=[A-Za-z])|[-_](?=[a-z]*[A-Z\d])[A-Za-z\d]{5,}$")
_HUMP = re.compile(r"(?<=[a-z]{3})(?=[A-Z][a-z]{3})")
# What follows "via" is the means, and not the work.
_CLAUSE = re.compile(r" via [^,;]*|\S{0,300}\w[./_]\w\S*|[^\w '’-]+| - ")
_VERBS = word_set(
    """
    across add adds added allow allows bugfix cut debug drop explore fix fixes fixed get gets give go goes
    implement improve investigate keep let lets make makes move need needs now per put reduce remove return
    returns review say says see show shows take takes update use uses used via want wants
    """
)
_NO_PART_OF_A_NAME = STOP_WORDS | _VERBS


@dataclass(frozen=True, slots=True)
class Wording:
    """What one session called its work."""

    branches: Sequence[str]
    headlines: Sequence[str]
    files: Sequence[str]
    said: Sequence[str]
    done: Sequence[str]
    turns: int
    project: str | None


def name_for(sessions: Sequence[Wording], worth: Mapping[str, float]) -> str:
    """`worth` scores the stems of the work's words."""
    best = max(worth.values(), default=1)

    def merit(words: Sequence[str]) -> float:
        shares = [worth.get(one, 0) / best for one in subject_words(" ".join(words))] or [0]
        if not all(shares):  # such as the project's own name
            shares = [share / 2 for share in shares]
        if _lacks_its_noun(words):
            return 0
        return (max(shares) + sum(shares) / len(shares)) * _BY_LENGTH[min(len(words), len(_BY_LENGTH)) - 1]

    support: dict[tuple[str, ...], float] = defaultdict(float)
    worded: dict[tuple[str, ...], list[str]] = {}
    texts = (text for one in sessions for text in (*one.headlines, *one.files, *one.done))
    spoken = subject_words(" ".join(texts)).keys()
    for session in sessions:
        found: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for words, weight in _offers(session, spoken):
            stems = tuple(map(stem, words))
            found[stems].append(weight)
            worded.setdefault(stems, words)
        for stems, weights in found.items():
            said_again = _SAID_AGAIN * math.log(len(weights))
            support[stems] += (max(weights) + said_again) * math.sqrt(max(session.turns, _SHORT))
    stems = max(support, key=lambda one: merit(worded[one]) * support[one] ** 0.8, default=())
    spelt = _spellings([text for session in sessions for text in (*session.headlines, *session.said)])
    name = " ".join(
        spelt.get(word, word) if word not in _INITIALS else word.upper()
        for word in worded.get(stems, ["untitled"])
    )
    return name[0].upper() + name[1:] if name.split()[0].islower() else name


def _offers(session: Wording, spoken: Set[str]) -> Iterator[tuple[list[str], float]]:
    """A phrase counts by how surely somebody chose it as a name."""
    begun = []
    opening = subject_words("".join(session.said[:1])).keys()
    for branch in session.branches:
        name = _HUMP.sub("-", _TICKET.sub("", branch.rpartition("/")[2]))
        words = re.findall(r"(?:\b(?:de|re|un)-)?[^\W_]+", name.lower())
        # "Move tokens to the agent" needs its verb.
        while len(words) > 2 and words[0] in _NO_PART_OF_A_NAME and not {"to", "into"} & {*words[1:]}:
            words.pop(0)
        if words and words[0] == session.project:  # how some trackers number their tickets
            continue
        begun += ["-".join(words) + "-"] * _lacks_its_noun(words)
        whole = [(words, 3.0)] if subject_words(" ".join(words)) and len(words) <= len(_BY_LENGTH) else []
        for part, weight in (*whole, *((part, 1.5) for part, _ in _phrases(" ".join(words)))):
            # A branch may be named for other work than these sessions did on it.
            stems = subject_words(" ".join(set(part) - _VERBS)).keys()
            is_borne_out = 2 * len(stems & spoken) >= len(stems) or stems <= opening
            yield part, weight if is_borne_out else weight * _NOT_BORNE_OUT
    for path in session.files:
        words = _NAME_PART.findall(path.rpartition("/")[2].partition(".")[0])
        if 1 < len(words) <= _LONGEST_PHRASE and subject_words(words[0]) and subject_words(words[-1]):
            yield [word.lower() for word in words], 0.8
    for texts, weight in ((session.headlines, 1.5), (session.said, 0.6)):
        for words, is_whole in (phrase for text in texts for phrase in _phrases(text)):
            completes = "-".join(words).startswith(tuple(begun))
            is_of_it = completes or not session.done or subject_words(" ".join(words)).keys() <= spoken
            yield (
                words,
                (3.0 if completes else weight)
                * (1 if is_whole else _FRAGMENT)
                * (1 if is_of_it else _NOT_BORNE_OUT),
            )


def _lacks_its_noun(words: Sequence[str]) -> bool:
    return bool(_PREFIXES & {*"-".join(words).split("-")[-2:]})


def _phrases(text: str) -> Iterator[tuple[list[str], bool]]:
    """Runs of words with no small word or common verb among them, and whether each is all of its run."""
    for clause in _CLAUSE.split(text):
        words = clause.lower().split()
        plain = [
            word.replace("-", "").isalnum() and not word[0].isdigit() and word not in _NO_PART_OF_A_NAME
            for word in words
        ]
        for start in range(len(words)):
            for stop in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1):
                if not plain[stop - 1]:
                    break
                if subject_words(words[start]) and subject_words(words[stop - 1]):
                    yield words[start:stop], not any([*plain[:start][-1:], *plain[stop : stop + 1]])


def _spellings(texts: Sequence[str]) -> dict[str, str]:
    """Such as SSH and OpenSearch. A capital that only starts a sentence does not count."""
    inside = Counter(re.findall(r"(?<=[\w,] )[\w-]+|\b[A-Z]\w*[A-Z]\w*", "\n".join(texts)))
    return {word.lower(): word for word, _ in reversed(inside.most_common())}
