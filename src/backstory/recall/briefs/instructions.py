"""A person's prompts, word for word: which sentences matter most, and which were taken back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import groupby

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
    r"|changed my mind|(?:i|we|you) no longer|no longer (?:needed|applies|required|necessary)"
    r"|on second thoughts?"
    r"|(?:don't|do not|no need)(?= .{0,200}(?:any ?more|after all))"
    r"|(?P<allows>you can|you may|it's (?:ok|fine) to|feel free to)(?= (?:.{0,200} )?now\b))\b"
    r"|算了|取消"
)
_POLITE_ORDER = re.compile(
    r"\b(?:(?:can|could|would) (?:you|we)(?! (?:explain|tell|show|print))|please|let'?s)\b"
)
_POINTS_BACK = re.compile(r"mind|thought|算了|(?:forget|scratch|scrap|ignore|disregard|cancel|undo|revert) ")
_CALLS_OFF = re.compile(r"\b(?:never ?mind|forget|scra|cancel|drop|skip|no longer|don't|do not)|取消")
_CLAUSES = re.compile(r"[,;:—，]| - | and | but ")
_TURNS_ROUND = re.compile(r"^(?:actually|no|wait)\b")
_REPLACES = re.compile(r"\b(?:instead of|rather than) (.{1,60})|, not (.{1,60})")
_NEGATIONS = frozenset(["never", "don't", "dont", "not", "stop", "avoid", "shouldn't", "mustn't"])
_NO_SUBJECT = (
    FILLER
    | _NEGATIONS
    | word_set("actually always said earlier idea use wait sorry must may last message rule anymore after")
)
_CHARACTERS = 24_000
_LATEST = 3
_CHECKED = 200


@dataclass
class _Sentence:
    text: str
    lower: str
    """Empty for a line of code or of a log."""
    force: int
    """2 for a constraint or a withdrawal, 1 for a correction or a wish."""
    withdrawn: bool = False
    cancels: frozenset[str] = frozenset()
    """The subject that it calls off."""

    @property
    def is_prose(self) -> bool:
        return bool(self.lower)

    @cached_property
    def subject(self) -> frozenset[str]:
        return _subject(self.lower)

    @cached_property
    def forbids(self) -> bool:
        return not _NEGATIONS.isdisjoint(words(self.lower))


@dataclass
class _Prompt:
    turn: StoredTurn
    sentences: list[_Sentence]

    @cached_property
    def force(self) -> int:
        return max((sentence.force for sentence in self.sentences), default=0)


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

    def lines(self, today: date) -> list[Line]:
        """Offer the latest prompt and the constraints, then corrections, then the rest, latest first."""
        newest = list(enumerate(self._prompts))[::-1]
        telling = [(n, one) for n, one in newest if says_something(one.turn) and not is_chore(one.turn)]
        # Prompts, the least force of the sentences to take, how many of those, and characters of others.
        offers = [
            (newest[:1], 2, 3, 300),
            (newest, 2, 4, 0),
            (newest, 2, 12, 0),
            (newest, 2, 100, 0),
            (telling[:_LATEST], 1, 6, 300),
            (telling, 1, 6, 0),
            (telling[-1:], 1, 6, 600),
            ([(n, one) for n, one in telling if not _only_asks(one)], 1, 6, 300),
            (telling[:_LATEST], 1, 6, 5 * self._tokens),
        ]
        lines: list[Line] = []
        chosen: dict[int, set[int]] = {}
        for group, force, count, room in offers:
            for number, prompt in group:
                if not room and prompt.force < force:
                    continue
                # Each wording holds the earlier ones, so a fuller one never loses a sentence.
                before = chosen.get(number, set())
                if (now := before | _choose(prompt, force, count, room)) != before:
                    chosen[number] = now
                    lines.append(_line(number, prompt, now, today))
        # Unless all can be shown, a lone "yes" or a pasted log only takes the room of something better.
        if self._may_all_fit:
            for number, prompt in newest:
                if len(chosen.get(number, ())) < len(prompt.sentences):
                    lines.append(_line(number, prompt, set(range(len(prompt.sentences))), today))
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
        subject = _subject(f"{work} {or_word}")
        return any(
            one.cancels and one.cancels <= subject
            for prompt in self._prompts
            if prompt.turn.time > since
            for one in prompt.sentences
        )


def _only_asks(prompt: _Prompt) -> bool:
    """An old question has had its answer."""
    return all(_is_musing(one.lower) for one in prompt.sentences if one.is_prose)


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
    is_one_line = len(text) < 300 and "\n" not in text
    for line, is_prose in [(text, True)] if is_one_line else lines_of(text):
        for part in sentences(line) if is_prose else [line]:
            lower = part.lower().replace("’", "'") if is_prose else ""
            force = (
                2 if _FIRM.search(lower) or _TAKES_BACK.search(lower) else int(bool(_CORRECTS.search(lower)))
            )
            found.append(_Sentence(part, lower, force - bool(force and _is_musing(lower))))
    return _Prompt(turn, found)


def _is_musing(sentence: str) -> bool:
    return sentence.endswith("?") and not _POLITE_ORDER.search(sentence)


def _mark_withdrawn(prompts: Sequence[_Prompt]) -> None:
    earlier: list[_Sentence] = []
    previous: list[_Sentence] = []
    # Each check looks through all that was said before, so their number is bounded.
    waiting = sum(bool(sentence.force) for prompt in prompts for sentence in prompt.sentences)
    for prompt in prompts:
        prose = [sentence for sentence in prompt.sentences if sentence.is_prose]
        for number, sentence in enumerate(prose):
            waiting -= bool(sentence.force)
            if sentence.force and waiting < _CHECKED and not _is_musing(sentence.lower):
                for taken in _taken_back(sentence, earlier, previous if number == 0 else []):
                    taken.withdrawn, sentence.force = True, 2
        earlier += prose
        previous = prose if says_something(prompt.turn) else previous


def _taken_back(sentence: _Sentence, earlier: list[_Sentence], previous: list[_Sentence]) -> list[_Sentence]:
    def about(subject: frozenset[str]) -> list[_Sentence]:
        word = max(subject, key=len, default="")
        alike = [old for old in earlier if word in old.lower] if word else []
        return [old for old in alike[-_CHECKED:] if subject <= old.subject]

    lower = sentence.lower
    cue = _TAKES_BACK.search(lower)
    before = _CLAUSES.split(lower[: cue.start()])[-1] if cue else ""
    if cue and _NEGATIONS.isdisjoint(words(before)):  # "never skip the tests" takes nothing back
        after = _CLAUSES.split(lower[cue.end() :])[0]
        if cue["allows"]:
            return [old for old in about(_subject(after)) if old.forbids]
        if subject := _subject(f"{before} {after}"):
            sentence.cancels = subject if _CALLS_OFF.search(lower) else frozenset()
            return [old for old in about(subject) if not (old.forbids and sentence.forbids)]
        if _POINTS_BACK.search(cue[0]):
            # "Never mind" takes back the last request, but no constraint that came with it.
            wholly = len(previous) == 1 or "message" in after
            return [old for old in previous if wholly or old.force < 2]
    if replaced := _REPLACES.search(lower):
        old_way = _subject(re.split(r"[,.;]| for | in ", replaced[1] or replaced[2])[0])
        # Only a short order is wholly replaced; a longer sentence has parts that still hold.
        orders = [old for old in about(old_way) if len(old.subject) <= len(old_way) + 3 and not old.forbids]
        return [old for old in orders if not sentence.subject - {"instead", "rather", "than"} <= old.subject]
    if sentence.force == 2 or _TURNS_ROUND.match(lower):
        if sentence.forbids:
            sentence.cancels = sentence.subject
        alike = [old for old in about(sentence.subject) if len(old.subject) <= 2 * len(sentence.subject) + 1]
        return [old for old in alike if old.forbids != sentence.forbids]
    return []


def _subject(text: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in set(words(text)) - _NO_SUBJECT)


def _choose(prompt: _Prompt, force: int, count: int, room: int) -> set[int]:
    """Choose the sentences of some force, and as many others as `room` characters hold."""
    live = [(n, one) for n, one in enumerate(prompt.sentences) if one.is_prose and not one.withdrawn]
    chosen = set([number for number, sentence in live if sentence.force >= force][:count])
    if len(prompt.turn.text) <= 160 and (chosen or room) and live:
        return set(range(len(prompt.sentences)))
    # A request opens or closes its prompt.
    for number, sentence in [*live[:1], *live[-1:], *live[1:-1]] if room else ():
        if (room := room - len(sentence.text)) < 0 and chosen:
            break
        chosen.add(number)
    # A lead-in is nothing without what follows.
    return chosen | {n for n, _ in live if n - 1 in chosen and prompt.sentences[n - 1].text.endswith(":")}


def _line(item: int, prompt: _Prompt, chosen: set[int], today: date) -> Line:
    parts: list[str] = []
    runs = groupby(enumerate(prompt.sentences), lambda pair: pair[1].withdrawn if pair[0] in chosen else None)
    for withdrawn, run in runs:
        text = " ".join(sentence.text for _, sentence in run)
        parts.append(CUT if withdrawn is None else f"{WITHDRAWN} {text}]" if withdrawn else text)
    turn = prompt.turn
    when = turn.time.strftime("%H:%M" if turn.time.date() == today else "%m-%d %H:%M")
    source = f"{when} {turn.id}" if CUT in parts else when
    return Line(item, f"{source}: {' '.join(parts)}", {turn.id: "the user's words"})
