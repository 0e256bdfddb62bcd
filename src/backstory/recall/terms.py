"""Cut text into the terms that it is found by. Every database gets the same terms, so all rank alike."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

LONGEST_TERM = 80

_STOP_WORDS = """
a about above after again against all also am an and any are as at be because been before being below
between both but by can could did do does doing down during each few for from further had has have having he
her here hers herself him himself his how i if in into is it its itself just me more most my myself no nor
not of off on once only or other our ours ourselves out over own same she should so some such than that the
their theirs them themselves then there these they this those through to too under until up very was we were
what when where which while who whom why will with would you your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Scripts that put no space between words: Thai and Lao, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# `\w` leaves out the vowel signs of Indic scripts, which would break their words apart.
_WORD = f"(?:[^\\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+"
_TOKEN = re.compile(f"[{_UNSPACED}]+|{_WORD}(?:[-./\\\\'’]{_WORD})*")
_ASCII_TOKEN = re.compile(r"\w+(?:[-./\\']\w+)*", re.ASCII)
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_BARE_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_CONTRACTION = re.compile(r"(?:n['’]t|['’](?:s|m|d|re|ve|ll))$", re.IGNORECASE)
_IRREGULAR_CONTRACTIONS = frozenset({"can't", "won't", "ain't", "shan't"})
_PART_BOUNDARY = re.compile(r"[-./\\_'’]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

stem = Stemmer.Stemmer("english", 0).stemWord


def tokens(text: str) -> list[str]:
    """Return words, and identifiers and paths whole."""
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    return _TOKEN.findall(unicodedata.normalize("NFKC", text))


def terms_of(text: str) -> list[str]:
    return [term for token in tokens(text) for term in token_terms(token)]


@lru_cache(maxsize=50_000)
def token_terms(token: str) -> tuple[str, ...]:
    """Return a word's stem, or an identifier whole and then by part."""
    if _IS_UNSPACED.match(token):
        return (*token, *(token[at : at + 2] for at in range(len(token) - 1)))
    if token.lower().replace("’", "'") in _IRREGULAR_CONTRACTIONS:
        return ()
    token = _CONTRACTION.sub("", token)
    parts = [folded(part) for part in _PART_BOUNDARY.split(token) if part]
    stems = [stem(part) for part in parts if part and part not in STOP_WORDS]
    wholes = _wholes(token) if len(parts) > 1 else []
    return tuple(term for term in (*wholes, *stems) if len(term) <= LONGEST_TERM)


def _wholes(token: str) -> list[str]:
    """`src/auth/loginForm.py` is also found as `loginForm.py` and as `login_form`."""
    path = token.replace("\\", "/")
    names = [name for name in re.split(r"[/.]", path) if _PART_BOUNDARY.search(name.strip("_"))]
    dotted = [whole for whole in (path, path.rpartition("/")[2]) if "." in whole or "/" in whole]
    joined = (re.sub(r"[-_'’]", "", folded(whole)) for whole in (*dotted, *names))
    return list(dict.fromkeys(stem(whole) if whole.isalpha() else whole for whole in joined if whole))


def folded(text: str) -> str:
    """Without letter case or accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_BARE_LETTERS)
