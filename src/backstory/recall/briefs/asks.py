"""What a person asked for, in their words."""

import re

from backstory.model.results import StoredTurn
from backstory.recall.briefs.prose import (
    CUT,
    clipped,
    leading,
    lines_of,
    sentences,
    without_links,
    without_markup,
    word_set,
    words,
)

# Words that name no subject. A prompt made only of these means nothing without the reply before it.
FILLER = word_set(
    """
    a about again agreed ahead all alright also am an and any anyway are as at awesome be both but by bye
    can can't carry claude codex continue cool could did do does doing don't done excellent exit fine first
    for from gemini go going good got great had has have hello hey hi hmm how i i'd i'll i'm if in is it
    it's its job just keep let let's lets lgtm like look looks maybe me more morning much my need next nice
    no nope not now of oh ok okay on one option or perfect ping please pls proceed quit really resume retry
    right same second see should so some sorry sounds still sure take test thank thanks that that's the them
    then there these they thing things think this those thx to too try up us very want was we we're well
    what when which will with work worked works would y yeah yep yes yet you you're your
    """
)
_CHORES = word_set(
    "add branch change changes commit commits create draft everything git make meaningful open pr push pushed"
)
_HOUSEKEEPING = re.compile(r"/(?:clear|compact|config|effort|exit|login|mcp|model|plugin|rename|resume)\b")
_TROUBLE = re.compile(r"\berror\b|Error\b|fatal|panic|FAIL|failed")
_REQUEST = re.compile(r"\b(?:(?:can|could|would) (?:you|we)|please|let'?s|i want|i'd like)\b", re.IGNORECASE)


def is_housekeeping(turn: StoredTurn) -> bool:
    """A command to the client, which the agent never answers."""
    return turn.form == "prompt" and bool(_HOUSEKEEPING.match(turn.text))


def says_something(turn: StoredTurn) -> bool:
    if is_housekeeping(turn):
        return False
    if len(turn.text) > 100:
        return True
    named = set(words(turn.text)) - FILLER
    # One letter picks an option, and two Chinese characters say "go on".
    return len(named) > 2 or any(len(word) > 1 for word in named)


def is_chore(turn: StoredTurn) -> bool:
    """Such as "commit and push", which tells nothing of what the work was."""
    return len(turn.text) < 80 and not set(words(turn.text)) - FILLER - _CHORES


def is_paste(turn: StoredTurn) -> bool:
    return not any(is_prose for _, is_prose in lines_of(turn.text)) and "\n" in turn.text


def ask_in(turn: StoredTurn, length: int) -> str:
    """Return the request in a prompt, with […] where something was pasted."""
    if turn.form == "plan":
        return f"(a plan) {plan_title(turn)}"
    text = without_links(turn.text)
    if len(text) <= length and "\n" not in text:
        return text
    lines = lines_of(text)
    parts: list[str] = []
    for line, is_prose in lines:
        if is_prose:
            parts += sentences(line.lstrip("# "))
        elif parts[-1:] != [CUT]:
            parts.append(CUT)
    pasted = [line for line, is_prose in lines if not is_prose and len(line) > 15]
    if pasted and sum(map(len, parts)) < length / 2:
        telling = next(filter(_TROUBLE.search, pasted), pasted[0])
        parts[parts.index(CUT)] = f"[pasted: {clipped(' '.join(telling.split()), length // 2)}]"
    opening = leading(parts or [text], length)
    # After a long preamble or a quoted review, the request comes last.
    request = next((part for part in reversed(parts[-3:]) if _REQUEST.search(part)), None)
    if request and not _REQUEST.search(opening) and request[:40] not in opening:
        return f"{leading(parts, length // 2)} {clipped(request, length * 2 // 3)}"
    return opening


def plan_title(plan: StoredTurn) -> str:
    first = next((line for line, is_prose in lines_of(plan.text[:1000]) if is_prose), "")
    return clipped(without_markup(first).removeprefix("Plan: "), 140)
