"""The paths and the names of code in a text."""

import re

MOST = 40

_WORD = re.compile(r"[\w$@~./\\:#+-]+")
_LINE_NUMBER = re.compile(r"(?::\d+(?:-\d+)?)+$|#L\d.*$")
_DOTTED = re.compile(r"[^\W\d][\w$]*(?:\.[^\W\d][\w$]*)*")
_CODE_LIKE = re.compile(r"_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|\w\w\.\w\w")


def mentions(text: str) -> tuple[list[str], list[str]]:
    """Return what may be paths, and what may be symbols. A plain word is neither, unless set as code."""
    paths, names = [], []
    for found in _WORD.finditer(text):
        if len(found[0]) > 600 or "://" in found[0]:
            continue
        word = _LINE_NUMBER.sub("", found[0].rstrip(".:-"))
        is_set_as_code = text[found.start() - 1 : found.start()] == "`" or text.startswith("(", found.end())
        path, _, member = word.removeprefix("@").partition("::")
        if is_set_as_code or any(mark in path for mark in "./\\") or path.endswith("file"):
            paths.append(path)
        # As in `tests/test_cart.py::test_total`, `Cart::total` and `Cart#total`.
        name = (member if member and "." in path else word).replace("::", ".").replace("#", ".")
        if _DOTTED.fullmatch(name) and (is_set_as_code or member or _CODE_LIKE.search(name)):
            names.append(name)
    return list(dict.fromkeys(filter(None, paths)))[:MOST], list(dict.fromkeys(names))[:MOST]
