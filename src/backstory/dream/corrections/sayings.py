"""The sentences of a prompt in which the person says how things are to be done."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from backstory.dream.runs import GUESS
from backstory.recall.briefs.asks import FILLER
from backstory.recall.briefs.prose import lines_of, sentences, word_set
from backstory.recall.terms import terms_of

LONGEST_PROMPT, LONGEST_SAYING = 1500, 220

_SET_APART = re.compile(
    r"(?::\s{0,4})?(?:```.*?(?:```|\Z)|<([\w-]+)[^<>]*>.*?</\1>)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE
)
_QUOTED = re.compile(r"\"[^\"]{25,}\"|“[^“”]{25,}”|(?<!\w)'[^']{25,}'(?!\w)")
# What follows a lead-in, a heading or a link on its own line may be anybody's.
_FOREIGN = re.compile(
    r"[:：](?:\s|$)|^[ \t]*(?:#+ |---|https?://\S+$)"
    r"|\b(?:says?|said|wrote|writes|reads|states?|according to|pasted?)\b",
    re.MULTILINE | re.IGNORECASE,
)
_VERDICT = (
    r"correction|(?:that's |that is |this is )?(?:wrong|incorrect|not right)(?: again)?|for the \w+ time"
)
_REBUKE = re.compile(rf"(?:no|nope|again|{_VERDICT})\s*[,:.!—–-]", re.IGNORECASE)
_INTERJECTION = (
    r"(?:(?:no|nope|wait|stop|ugh|hey|hi|ok(?:ay)?|yes|yeah|sorry|thanks|actually|remember|reminder|note"
    r"|important|rule|(?:once )?again|one more (?:time|thing)|how many times[^,:?]*"
    rf"|{_VERDICT})\s*[,:.!?—–-]+"
    r"|(?:(?:as|like) )?i(?:'ve| have)? (?:already |just )?(?:said|told you|keep (?:telling you|saying))"
    r"(?: (?:before|already|earlier|this|again))*(?: to\b|\s*[,:.—–-]+)?|remember(?: to| that)?\b"
    r"|(?:and|but|also|please|pls|just|oh|btw)\b,?)\s*"
)
_OPENING = re.compile(rf"(?:^|(?<=[.!?] ))(?:{_INTERJECTION})+", re.IGNORECASE | re.MULTILINE)
_ASKING = re.compile(r"^(?:can|could|would) (?:you|we) (?:please )?", re.IGNORECASE)
_STANDING = re.compile(
    r"\b(?:always|never(?! mind)|from now on|going forward|in (?:the )?future|every time|whenever"
    r"|immer|niemals|siempre|nunca|toujours|jamais)\b|总是|永远|务必|必ず|항상"
)
_REMINDS = re.compile(r"\b(?:told you|keep (?:telling|saying)|(?:as|like) i said|how many times)\b", re.I)
_SUBJECT = r"(?:(?:we|you|i) (?:should |must |need to |have to )?)?"
_DIRECTS = re.compile(
    rf"{_SUBJECT}(?:always|never(?! mind| \w+[^e]ed\b)|only use|use|prefer|avoid|stick (?:to|with))\b"
    r"|(?:(?:we|you) )?(?:don'?t|do not|must(?:n't)?|should(?:n'?t| not)|stop \w+ing|quit \w+ing)\b"
    r"|i (?:don'?t|do not) (?:want|like)|no (?!need|problem|idea|worries|luck|that|this|it|i\b|the\b)\w+"
    r"|(?:make sure|keep|leave out|from now on|going forward|in (?:the )?future)\b"
    r"|(?:this|our) (?:repo|project|codebase|team)\w* (?:uses|is on)\b"
    r"|(?:[\w`-]+ ){1,3}(?:must|should (?:always|never)|(?:go|goes|belongs?) (?:in|under))\b"
    r"|(?:\S+ ){0,6}\S+(?:, not| instead of| rather than) \S|(?:\S+ ){1,3}not \S+$"
    r"|(?:run|write|ask|check|update|add) .* before \w+"
    r"|.*(?:\b(?:immer|niemals|siempre|nunca|toujours|jamais)\b"
    r"|不要|总是|永远|务必|禁止|ないで|必ず|하지 마|항상)"
)
# "Write small commits" tells how to work, as "make a new branch" does not.
_MANNER = re.compile(
    r"(?:do|make|write) (?!(?:the|an?|this|these|those|some|all|it|my|your|more)\b)\w+ \w+s$"
)
# After a rebuke, an order that says where or with what is a correction. Steering the task in hand is none.
_CORRECTS = re.compile(
    r"(?:put|place|keep|store|write|name|log|import|install|format|indent|call|raise|return|prefix|define"
    r"|declare|validate|handle|run|test|build|deploy|commit) (?!(?:it|that|this|them|these|those)\b)"
    r"(?:\S+ ){0,4}(?:in|under|with|without|through|via|as|from) (?!(?:it|that|this|them)\b)\S"
    r"|(?!(?:it|that|this|they|there|the|i)\b)(?:[\w`-]+ ){1,3}(?:should|(?:need|have|has) to) "
)
_CONDITION = re.compile(r"(?:if|when(?:ever)?|for|in|on|before|after|unless|every time|here)\b")
_CLAUSE_END = re.compile(r"(?:[,;]| [-—–]) (?:and |but )?(?!not\b)| (?:and|but) (?=\w)")
_FOR_NOW = re.compile(
    r"\b(?:for now|this time|right now|yet|today|for the moment|this once|for this (?:one|task|pr|change)"
    r"|keep (?:going|in mind)|use the .*(?:skill|agents?|attached)"
    r"|make sure \w+ (?:runs|works)|don'?t (?:know|worry|understand|see|bother|care)|never (?:seen|heard))\b"
    r"|\b(?:do|use|change|touch|like|want|commit|push|keep|fix|sure|that's|it's) (?:it|that|this|them|not)\b"
    r"(?! (?:repo|project))|\b(?:is|was|are|were|it's|that's|still) not\b"
)
_TOKEN = re.compile(r"[\w'.+#/-]*[\w+#]|[,;—]")
_NEGATION = word_set("not no never don't dont stop quit avoid shouldn't mustn't instead rather out over")
_CIRCUMSTANCE = word_set("in on to for before after when whenever if unless into from at under")
_NO_SUBJECT = (
    FILLER
    | word_set("always use using used uses prefer must make sure stick ever only than here our repo project")
    | word_set(
        "add adding put putting write writing leave include including run running directly future forward"
    )
) - {"test"}


@dataclass(frozen=True, slots=True)
class Saying:
    text: str
    standing: bool
    """It says itself that it holds beyond the task in hand."""
    wanted: list[str]
    avoided: list[str]
    about: list[str]
    """All its telling terms."""

    def opposes(self, other: "Saying") -> bool:
        if set(self.wanted) & set(other.avoided) or set(self.avoided) & set(other.wanted):
            return not set(self.avoided) & set(other.avoided)
        # "Use yarn, not npm" is not "use pnpm, not npm".
        one_each = len(self.wanted) == len(other.wanted) == 1 and self.wanted[0][:3] != other.wanted[0][:3]
        return one_each and bool(set(self.about) & set(other.about))


def sayings_in(prompt: str) -> Iterator[Saying]:
    # A slash command's text and a long page are not what somebody typed in passing.
    if prompt.lstrip().startswith("/"):
        return
    own = _QUOTED.sub("\0", _SET_APART.sub("\n", prompt[:20_000].replace("’", "'")))
    rebukes = bool(_REBUKE.match(own := own.strip()))
    own = _OPENING.sub("", own)
    if foreign := _FOREIGN.search(own):
        own = own[: foreign.start()] + "\0"
    if len(own) > LONGEST_PROMPT:
        return
    for line, is_prose in lines_of(own) if "\n" in own else [(own, True)]:
        for sentence in sentences(line.lstrip("-*• ")) if is_prose else ():
            if "\0" not in sentence and (text := _instruction(sentence, rebukes)):
                saying = saying_of(text, reminds=bool(_REMINDS.search(prompt)))
                if saying.wanted or saying.avoided:
                    yield saying


def saying_of(text: str, *, reminds: bool = False) -> Saying:
    return Saying(text, reminds or bool(_STANDING.search(text.lower())), *_stance(text))


def _instruction(sentence: str, rebukes: bool) -> str | None:
    """Return the sentence from the clause on which directs, with any condition that leads to it."""
    asked = _ASKING.sub("", sentence)
    if GUESS.search(sentence) or (sentence.endswith("?") and asked == sentence):
        return None
    if asked != sentence and asked.lower().startswith("not "):
        return None if _FOR_NOW.search(asked.lower()) else sentence
    sentence = asked.rstrip("?")
    breaks = list(_CLAUSE_END.finditer(sentence))
    starts, ends = [0, *(one.end() for one in breaks)], [*(one.start() for one in breaks), len(sentence)]
    for start, end in zip(starts, ends, strict=True):
        clause = _OPENING.sub("", sentence[start:end]).lower().rstrip(".!")
        if _DIRECTS.match(clause) or (
            _CONDITION.match(clause) and re.search(r" (?:always|never|use) ", clause)
        ):
            text = sentence if _CONDITION.match(sentence.lower()) else _OPENING.sub("", sentence[start:])
        elif _MANNER.match(clause) or (rebukes and _CORRECTS.match(clause)):
            text = _OPENING.sub("", sentence[start:end])
        else:
            continue
        return text if len(text) <= LONGEST_SAYING and not _FOR_NOW.search(text.lower()) else None
    return None


def _stance(text: str) -> tuple[list[str], list[str], list[str]]:
    """Return the terms of what is asked for, of what is ruled out, and of the whole."""
    wanted: set[str] = set()
    avoided: set[str] = set()
    circumstances: set[str] = set()
    side = wanted
    for word in _TOKEN.findall(text.lower().replace("don't forget", "")):
        if word in _NEGATION:
            side = avoided
        elif word == "without":
            side = wanted if side is avoided else avoided
        elif word in (",", ";", "—", "but", "always", "use"):
            side = side if word == "use" and side is avoided and not avoided else wanted
        elif word in _CIRCUMSTANCE:
            side = circumstances if wanted or avoided else side
        elif word not in _NO_SUBJECT:
            side.update(terms_of(word))
    return sorted(wanted - avoided), sorted(avoided - wanted), sorted(wanted | avoided | circumstances)
