"""Whether a text is whole sentences of a prompt. In doubt it is not: then it only waits for review."""

import re

_ENDS = ".!。！"
# From any of these on, the words may be pasted, or hang on a lead-in such as "Never do these:".
_NOT_OWN_WORDS = re.compile(r"```|~~~|[:：]\s|：|^[^\S\n]*(?:[>#<$]|[-*+•] |\d+[.)] )", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?:[.!?]\s|[。！？])\s*")
_ABBREVIATION = re.compile(r"(?:\b\w|\.|\b(?:vs|etc|eg|ie|cf|incl|esp|approx))\.\s+$")
_PAIRS = {"(": ")", "“": "”", "«": "»", "「": "」"}


def is_quoted(text: str, prompt: str) -> bool:
    wanted = _plain(text).rstrip(_ENDS)
    if not wanted or wanted.endswith(("?", "？")):
        return False
    foreign = _NOT_OWN_WORDS.search(prompt)
    own, whole = _plain(prompt[: foreign.start()] if foreign else prompt), _plain(prompt)
    for start in (0, *(end.end() for end in _SENTENCE_END.finditer(own))):
        if whole.startswith(wanted, start) and _opens(whole[:start]) and _closes(wanted, whole, start):
            return True
    return False


def overlap(one: str, other: str) -> bool:
    """Whether two texts have a sentence in common."""
    first, second = (
        {part.strip(_ENDS) for part in _SENTENCE_END.split(_plain(text))} for text in (one, other)
    )
    return bool((first & second) - {""})


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").lower().split())


def _opens(before: str) -> bool:
    inside = any(before.count(left) > before.count(right) for left, right in _PAIRS.items())
    inside = inside or bool(before.count('"') % 2 or before.count("`") % 2)
    return not inside and not _ABBREVIATION.search(before[-12:])


def _closes(wanted: str, whole: str, start: int) -> bool:
    after = whole[start + len(wanted) :]
    ends = bool(re.match(r"[.!]*$|[.!] |!+ |[。！]", after))
    return ends and not _ABBREVIATION.search(wanted[-12:] + after[:2])
