"""Whether two sentences say the same. Nearness of meaning cannot tell: "port 80" is nearest to "port 81".

So a sentence is reduced to its words in order, less those that carry no fact, and only changes of order
that keep its sense are allowed. The lists are English; other text must match word for word.
"""

import re
from functools import lru_cache

from backstory.dream.prose import LITERAL
from backstory.recall.periods import NUMBERS
from backstory.recall.terms import stem

Claim = tuple[str, ...]

_FILLER = frozenset(("the", "a", "an", "we", "our", "you", "please", "do", "does", "currently", "also", ","))
_SAME = {
    r"^(?:[-*+] +|(?:note|reminder|remember|important|fyi|decision|fact|lesson)(?::| that) +)+": "",
    r"^(?:we(?: have|'ve)? )?(?:decided|agreed) (?:to|that) |^(?:make sure|be sure|remember) to ": "",
    r"\b(?:in|for) this (?:project|repo|repository)\b|^th(?:is|e) (?:project|repo|repository) (?=uses)": "",
    r"\b(?:can't|cannot)\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b": " not",
    r"\bnever\b|\bmust not\b": "not",
    r"\b(?:are|am|gets?(?= \w+ed\b))\b|(?<=[a-z]):(?= )|(?<=\bit)'s\b|'re\b": " is",
    r"\buses\b": "use",
    r"\b(?:needs?|requires?)\b(?! to\b)": "needs",
    r"\b(?:ha(?:s|ve) to|needs? to)\b": "must",
    r"\b(?:using|via|through)\b": "with",
    r"\b(?:instead of|rather than)\b": "not",
    r"\b(?:lives?|is (?:located|kept|stored)) (?=in\b|at\b|under\b)": "is ",
    r"\b(?:each|every)\b": "per",
    r"(?<=s )an? (?=(?:second|minute|hour|day)\b)": "per ",
    r"\ba (?=few|little)": "some ",
    r"\bprior to\b": "before",
    r"\bup to\b": "at most",
    rf"\b(?:{'|'.join(word for word in NUMBERS if word not in ('a', 'an', 'few', 'couple'))})\b": None,
    r"(?<=\d) ?(?:mins?|minutes?)\b": " minutes",
    r"(?<=\d) ?(?:secs?|seconds?)\b": " seconds",
    r"(?<=\d) ?(?:hrs?|hours?)\b": " hours",
}
# A word that touches one of these marks is part of a path or a flag.
_REWRITES = [
    (re.compile(rf"(?<![/\\._=-])(?:{pattern})(?![/\\_=-]|\.\w)"), same) for pattern, same in _SAME.items()
]
_WORD = re.compile(r"[^\s,;()]+|[,;()]")
_FRONTED = ("in", "on", "at", "for", "before", "after", "during", "when", "if", "to", "with")
_PARTICIPLES = {
    "written": "write",
    "built": "build",
    "sent": "send",
    "rebuilt": "rebuild",
    "kept": "keep",
    "run": "run",
}
_HOST = re.compile(r"(?<![^\s(])[A-Za-z][A-Za-z.-]{0,60}\.(?:com|org|net|io|dev|ai)(?=[.,:;)]?(?:\s|$))")
_REASON = re.compile(r",? because |, since ")


@lru_cache(maxsize=20_000)
def claim_of(sentence: str) -> Claim:
    """Equal for two sentences that say the same."""
    words = _words(sentence)
    if words and words[0] in _FRONTED and words.count(",") == 1:
        comma = words.index(",")
        words = words[comma + 1 :] + words[:comma]
    words = [word for word in words if word not in _FILLER]
    if words.count("is") == 1 and 0 < (at := words.index("is")) < len(words) - 1:
        subject, verb, rest = words[:at], words[at + 1], words[at + 2 :]
        if rest and (verb.endswith("ed") or verb in _PARTICIPLES):
            # "Code is formatted with ruff" as "format code with ruff".
            return (stem(_PARTICIPLES.get(verb, verb)), *subject, *rest)
        if re.search(" is (?:the|our) ", sentence) and not re.match("(?i)the |our ", sentence):
            # "Vitest is the runner" as "the runner is Vitest".
            words = [verb, *rest, "is", *subject]
    # Only a word that could be a verb's plain form meets the participle above.
    if words and words[0].isalpha() and stem(words[0]) == stem(f"{words[0]}ed"):
        words[0] = stem(words[0])
    return tuple(words)


def without_reason(sentence: str) -> str:
    """ "Not because" denies the reason, and the statement before it may go either way."""
    statement = _REASON.split(sentence, 1)[0]
    return sentence if statement.count("`") % 2 or statement.endswith((" not", " only")) else statement


def _words(sentence: str) -> list[str]:
    """Code, quotations, paths and identifiers keep every character. Plain words lose their capitals."""
    literals: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        literals.append(found[0].strip("`"))
        return f" \0{len(literals) - 1} "

    text = LITERAL.sub(set_aside, sentence.replace("\0", "")).replace("’", "'").replace("**", "")
    # A lone capital is a name, as in "plan A".
    text = re.sub(r"(?<=\w )A\b", set_aside, text).strip().rstrip(".!。")
    text = re.sub(r"(?<=\d)(?=[KMGT]B\b)", " ", text)
    text = re.sub(r"(?<![^\s(])[^\W\d_]+(?:'\w+)?(?=[.,:;)]?(?:\s|$))", _plain, text)
    text = _HOST.sub(lambda found: found[0].lower(), text)
    for pattern, same in _REWRITES:
        text = pattern.sub((lambda found: str(NUMBERS[found[0]])) if same is None else same, text)
    words: list[str] = []
    for word in _WORD.findall(text):
        parts = literals[int(word[1:])].split(" ") if word[0] == "\0" else None
        words += [f"`{part}`" if part in _FILLER else part for part in parts] if parts else [word]
    return words


def _plain(found: re.Match[str]) -> str:
    """Capitals inside a word tell "Mb" from "MB"."""
    return found[0] if re.fullmatch("[KMGT][bB]|[a-z]+[A-Z].*", found[0]) else found[0].lower()
