"""What an agent's reply says was done, is left to do, and asks."""

import json
import re
from dataclasses import dataclass

from backstory.recall.briefs.prose import clipped, leading, lines_of, sentences, without_markup

_ANNOUNCES = re.compile(
    r"(?:(?:now|next|first|then|so|but|ok|okay|actually|finally),? )*"
    r"(?:let me(?! know)|let's|i'll|i will|i need to|i'm going to|i'm (?:now )?\w+ing|i am \w+ing)\b"
    r"|now,? (?!\w*thing)\w+ing\b",
    re.IGNORECASE,
)
_EMPTY = re.compile(
    r"(?:(?:all )?done|perfect|great|excellent|good(?: \w+)?|ok(?:ay)?|sure|got it|understood|summary|right"
    r"|you're (?:absolutely )?right|here(?:'s| is| are) (?:a |the |my )?(?:\w+ )?(?:summary|what)\b.{0,50}"
    r"|summary of .{0,30}|(?:key )?changes(?: made)?|what (?:changed|i did)|findings"
    r"|let me know (?:if|when).*"
    r"|you're welcome|session summary|here(?:'s| is| are) (?:the|my|a)(?: \w+){1,2}|applied|sounds good"
    r"|(?:now i|i now) (?:have|see|understand) .{0,40}|i'm now (?:finished|done).{0,30})\W*",
    re.IGNORECASE,
)
_NEXT_HEADING = re.compile(
    r"(?:\w+ )?(?:next steps?|remaining(?: \w+){0,2}|to ?do|follow-?ups?|still (?:open|to do)"
    r"|open (?:items|questions)|what's (?:left|next))\W*",
    re.IGNORECASE,
)
_NEXT_SENTENCE = re.compile(
    r"\b(?:next step|next:|still needs?|still fail|remains? to be|not yet|left to do|you(?:'ll| will| may)"
    r" (?:need|want) to"
    r"|i (?:did not|didn't|haven't|have not|could not|couldn't) (?:run|test|push|commit|verif)"
    r"|not (?:been )?(?:pushed|committed))",
    re.IGNORECASE,
)
_OFFER = re.compile(
    r"if you(?: want| like|['’]d like),? (?:i can|the next)|let me know (?:which|whether)", re.I
)
_COURTESY = re.compile(
    r"anything else|make sense|can i help|would you like (?:me )?to (?:do|work on)\?", re.I
)
_ITEM = re.compile(r"[-*•] |\d{1,2}[.)] ")


@dataclass(frozen=True, slots=True)
class Report:
    gist: str = ""
    next: tuple[str, ...] = ()
    question: str = ""


def announces(text: str) -> bool:
    """Whether a reply ends by saying what its agent is about to do."""
    text = text.rstrip().replace("’", "'")
    last = sentences(text[-400:].rpartition("\n")[2])
    return len(text) < 700 and bool(last) and (text.endswith(":") or bool(_ANNOUNCES.match(last[-1])))


def report_in(text: str, length: int) -> Report:
    said: list[str] = []
    steps: list[str] = []
    under_next = False
    for line, is_prose in lines_of(_spoken(text).replace("\n> ", "\n").removeprefix("> ")):
        plain = without_markup(line)
        is_item = bool(_ITEM.match(line))
        if not (is_prose or (is_item and not line.endswith("{"))):
            if said and said[-1].endswith(":"):  # it led up to code or a table
                said[-1] = f"{said[-1][:-1]}."
        elif _NEXT_HEADING.fullmatch(plain):
            under_next = True
        elif under_next and (is_item or not steps):
            steps.append(clipped(plain, 140))
        elif not line.startswith("#"):
            under_next = False
            parts = [part for part in sentences(plain) if not _EMPTY.fullmatch(part.replace("’", "'"))]
            if parts and parts[-1][-1] not in ".!?:。！？":
                parts[-1] += ";" if is_item else "."
            said += parts
    # A question may be followed by its options.
    closing = [part for part in said[-8:] if not part.endswith(";")][-3:]
    asked = [part for part in closing if part.endswith(("?", "？")) or _OFFER.match(part)]
    steps = steps or [
        clipped(part, 180) for part in said[-8:] if _NEXT_SENTENCE.search(part.replace("’", "'"))
    ]
    told = (part for part in said if part not in asked and not _ANNOUNCES.match(part.replace("’", "'")))
    gist = leading(told, length).rstrip(";:")
    question = leading((part for part in asked if not _COURTESY.search(part)), 200)
    return Report(
        gist, tuple(step for step in steps if step not in gist and step not in question)[:3], question
    )


def _spoken(text: str) -> str:
    """A reviewer run by Codex answers in JSON."""
    if text.startswith(('{"findings"', '{\n  "findings"')):
        try:
            return str(json.loads(text)["overall_explanation"])
        except (ValueError, KeyError, RecursionError):
            return ""
    return text
