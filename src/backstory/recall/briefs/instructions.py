"""A person's prompts, word for word: which sentences matter most, and which were taken back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from backstory.model.results import StoredTurn
from backstory.recall.briefs.asks import FILLER, is_chore, is_housekeeping, says_something
from backstory.recall.briefs.layout import Line
from backstory.recall.briefs.prose import CUT, lines_of, sentences, word_set, words

WITHDRAWN = "[later withdrawn or changed:"

_FIRM = re.compile(
    r"\b(?:never(?! mind)|always|must(?:n't)?|under no|make sure|ensure|avoid|from now on|remember"
    r"|important|(?<!i )(?<!we )(?<!they )(?<!still )(?<!really )(?:don'?t|do not)"
    r"|should(?:n'?t| not)|not allowed"
    r"|(?:can|could) (?:we|you) not|let'?s not|no need|stick (?:to|with)|leave \S+ (?:alone|as)|i prefer"
    r"|(?:i|we) (?:don'?t|do not) (?:want|need)|nicht|niemals|immer|nunca|siempre|jamais|toujours)\b"
    r"|^(?:\W*|please |(?:ok|and|but|also|yes|yeah),? )(?:use|keep|only|no \w+|stop|prefer)\b"
    r"|不要|必须|禁止|务必|不能|ないで|必ず|하지 마|반드시"
)
_CORRECTS = re.compile(
    r"^(?:no|nope|wait|actually|sorry)\b|\b(?:instead|rather|i meant?|wrong|not what|should|only|without"
    r"|i want|i'd like|keep)\b"
)
_TAKES_BACK = re.compile(
    r"\b(?:never ?mind|(?:forget|scratch|scrap|ignore|disregard|cancel|drop|skip|undo|revert) "
    r"(?:that|it|this|about|what i \w+|the|my)"
    r"|changed my mind|no longer|any ?more|after all|on second thoughts?"
    r"|(?:you can|you may|it's (?:ok|fine) to|feel free to)(?= .*\bnow\b| now))\b"
    r"|算了|取消"
)
_TURNS_ROUND = re.compile(r"^(?:actually|no|wait)\b")
_REPLACES = re.compile(r"\b(?:instead of|rather than) (.{1,60})|, not (.{1,60})")
_NEGATIONS = frozenset(["never", "don't", "dont", "not", "stop", "avoid", "shouldn't", "mustn't"])
_NO_SUBJECT = FILLER | _NEGATIONS | word_set("actually always said earlier idea use wait sorry must may last")
_CHARACTERS = 40_000
_LATEST = 3


@dataclass(slots=True)
class _Sentence:
    text: str
    is_prose: bool
    force: int = 0
    """2 for a constraint or a withdrawal, 1 for a correction or a wish."""
    withdrawn: bool = False
    subject: frozenset[str] = frozenset()
    forbids: bool = False
    cancels: frozenset[str] = frozenset()
    """The subject that it calls off."""


@dataclass(slots=True)
class _Prompt:
    turn: StoredTurn
    sentences: list[_Sentence]


class Instructions:
    def __init__(self, turns: Sequence[StoredTurn], tokens: int) -> None:
        said = [turn for turn in turns if turn.form == "prompt" and not is_housekeeping(turn)]
        self._tokens = tokens
        self._may_all_fit = sum(len(turn.text) for turn in said) <= 4 * tokens
        length = _fair_length([len(turn.text) for turn in said], max(_CHARACTERS, 5 * tokens))
        self._prompts = [
            _read(turn, max(length, 2 * tokens) if turn is said[-1] else length) for turn in said
        ]
        _mark_withdrawn(self._prompts)

    def lines(self) -> list[Line]:
        """Offer the latest prompt and the constraints, then corrections, then the rest, latest first."""
        newest = list(enumerate(self._prompts))[::-1]
        telling = [(n, one) for n, one in newest if says_something(one.turn) and not is_chore(one.turn)]
        offers = [
            (newest[:1], 2, 300),
            (newest, 2, 0),
            (telling[:_LATEST], 1, 300),
            (telling, 1, 0),
            (telling, 1, 300),
            (telling[:_LATEST], 1, 5 * self._tokens),
        ]
        lines: list[Line] = []
        chosen: dict[int, set[int]] = {}
        for group, force, room in offers:
            for number, prompt in group:
                # Each wording holds the earlier ones, so a fuller one never loses a sentence.
                before = chosen.get(number, set())
                if (now := before | _choose(prompt, force, room)) != before:
                    chosen[number] = now
                    lines.append(_line(number, prompt, now))
        # Unless all can be shown, a lone "yes" or a pasted log only takes the room of something better.
        if self._may_all_fit:
            for number, prompt in newest:
                if len(chosen.get(number, ())) < len(prompt.sentences):
                    lines.append(_line(number, prompt, set(range(len(prompt.sentences)))))
        return lines

    def __len__(self) -> int:
        return len(self._prompts)

    def touched(self, turn: StoredTurn) -> bool:
        """Whether any of a prompt was later withdrawn."""
        return any(
            one.withdrawn for prompt in self._prompts if prompt.turn is turn for one in prompt.sentences
        )

    def called_off(self, work: str, since: datetime, *, or_word: str = "") -> bool:
        """Whether the person took this work back after the agent last listed it."""
        subject = _subject(frozenset(words(f"{work} {or_word}")))
        return any(
            one.cancels and one.cancels <= subject
            for prompt in self._prompts
            if prompt.turn.time > since
            for one in prompt.sentences
        )


def _fair_length(lengths: list[int], total: int) -> int:
    """Return the length at which to cut the longest prompts, so that all together are read in time."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := total // (len(lengths) - done)):
            return share
        total -= length
    return max(lengths, default=0)


def _read(turn: StoredTurn, length: int) -> _Prompt:
    text = turn.text
    if len(text) > length:
        text = f"{text[: length * 2 // 3]}\n{CUT}\n{text[-length // 3 :]}"
    found = []
    for line, is_prose in lines_of(text):
        for part in sentences(line) if is_prose else [line]:
            lower = part.lower().replace("’", "'") if is_prose else ""
            force = (
                2 if _FIRM.search(lower) or _TAKES_BACK.search(lower) else int(bool(_CORRECTS.search(lower)))
            )
            found.append(_Sentence(part, is_prose, min(force, 1) if force and _is_musing(lower) else force))
    return _Prompt(turn, found)


def _is_musing(sentence: str) -> bool:
    return sentence.endswith("?") and not sentence.startswith(("can ", "could ", "please", "ok", "and "))


def _mark_withdrawn(prompts: Sequence[_Prompt]) -> None:
    earlier: dict[str, list[_Sentence]] = {}
    previous: list[_Sentence] = []
    for prompt in prompts:
        prose = [sentence for sentence in prompt.sentences if sentence.is_prose]
        for number, sentence in enumerate(prose):
            lower = sentence.text.lower().replace("’", "'")
            its_words = frozenset(words(lower))
            sentence.subject, sentence.forbids = _subject(its_words), bool(its_words & _NEGATIONS)
            if sentence.force:
                for taken in _taken_back(sentence, lower, earlier, previous if number == 0 else []):
                    taken.withdrawn, sentence.force = True, 2
        for sentence in prose:
            for word in sentence.subject:
                earlier.setdefault(word, []).append(sentence)
        previous = prose if says_something(prompt.turn) else previous


def _taken_back(
    sentence: _Sentence, lower: str, earlier: dict[str, list[_Sentence]], previous: list[_Sentence]
) -> list[_Sentence]:
    def about(subject: frozenset[str]) -> list[_Sentence]:
        rarest: list[_Sentence] = min((earlier.get(word, []) for word in subject), key=len, default=[])
        return [old for old in rarest[-20:] if subject <= old.subject]

    if _is_musing(lower):
        return []
    if cue := _TAKES_BACK.search(lower):
        clause = next(part for part in re.split(r"[,;:—]| - ", lower) if cue[0] in part)
        if subject := _subject(frozenset(words(clause.replace(cue[0], " ")))):
            sentence.cancels = subject
            return [old for old in about(subject) if not (old.forbids and sentence.forbids)]
        # "Never mind" takes back the last request, but no constraint that came with it.
        if not sentence.subject - _subject(frozenset(words(cue[0]))) or not about(sentence.subject):
            return [old for old in previous if old.force < 2 or len(previous) == 1]
    if replaced := _REPLACES.search(lower):
        old_way = _subject(frozenset(words(re.split(r"[,.;]| for | in ", replaced[1] or replaced[2])[0])))
        return [old for old in about(old_way) if not old.forbids and not sentence.subject <= old.subject][-1:]
    if sentence.force == 2 or _TURNS_ROUND.match(lower):
        opposite = [old for old in about(sentence.subject) if old.forbids != sentence.forbids]
        return [old for old in opposite if len(old.subject) <= 2 * len(sentence.subject) + 1]
    return []


def _subject(its_words: frozenset[str]) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in its_words - _NO_SUBJECT)


def _choose(prompt: _Prompt, force: int, room: int) -> set[int]:
    """Choose the sentences of some force, and as many others as `room` characters hold."""
    live = [(n, one) for n, one in enumerate(prompt.sentences) if one.is_prose and not one.withdrawn]
    chosen = set([number for number, sentence in live if sentence.force >= force][:6])
    if len(prompt.turn.text) <= 160 and (chosen or room) and live:
        return set(range(len(prompt.sentences)))
    # A request opens or closes its prompt.
    for number, sentence in [*live[:1], *live[-1:], *live[1:-1]] if room else ():
        if (room := room - len(sentence.text)) < 0 and chosen:
            break
        chosen.add(number)
    return chosen


def _line(item: int, prompt: _Prompt, chosen: set[int]) -> Line:
    parts: list[str] = []
    for number, sentence in enumerate(prompt.sentences):
        if number in chosen:
            parts.append(f"{WITHDRAWN} {sentence.text}]" if sentence.withdrawn else sentence.text)
        elif parts[-1:] != [CUT]:
            parts.append(CUT)
    turn = prompt.turn
    source = f"{turn.time:%H:%M}" + (f" {turn.id}" if CUT in parts else "")
    return Line(item, f"{source}: {' '.join(parts)}", {turn.id: "the user's words"})
