"""Stored text as HTML. It never becomes a tag of its own, and nothing in it is fetched."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from difflib import unified_diff
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from backstory.recall.terms import stem
from backstory.web.routes import url

# Control codes but tab and line ends, and what reorders or hides text. Joiners stay: scripts need them.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_ID = re.compile(r"(?<![\w/-])([nst]-[a-z2-7]{13})(?![\w-])")
# Some lexers take quadratic time, and so does some markdown. Past these, text is shown plain.
_MOST_COLOURED, _LONGEST_COLOURED_LINE, _MOST_MARKDOWN = 8_000, 500, 40_000
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="c-")
_HUNK = re.compile(r"^(?:@@ -\d|diff --git |\*\*\* Begin Patch)", re.MULTILINE)
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk", "\\": "remark"}


def harmless(text: str) -> str:
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)


def _text(text: str) -> Markup:
    return escape(harmless(text))


def code(text: str, language: str = "") -> Markup:
    if language in ("diff", "patch"):
        return diff(text)
    text = harmless(text).rstrip("\n")
    is_small = len(text) <= _MOST_COLOURED and max(map(len, text.split("\n"))) <= _LONGEST_COLOURED_LINE
    lexer = _lexer(language.lower()[:30]) if language and is_small else None
    inner = Markup(highlight(text, lexer, _FORMATTER).rstrip("\n")) if lexer else text
    return Markup('<pre class="code"><code>{}</code></pre>').format(inner)


@lru_cache(256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


def diff(text: str, *, headed: bool = True) -> Markup:
    """Colour a unified diff. Unless it is `headed` by files' names, `--- x` is a removed line."""
    headers = ("+++ ", "--- ", "*** ") if headed else ()
    lines = (
        Markup('<span class="{}">{}\n</span>').format(
            "hunk" if line.startswith(headers) else _DIFF_LINES.get(line[:1], "kept"),
            _text(line),
        )
        for line in text.rstrip("\n").split("\n")
    )
    return Markup('<pre class="code diff"><code>{}</code></pre>').format(Markup().join(lines))


def output(text: str) -> Markup:
    """What a program printed, which may be a diff."""
    return diff(text) if _HUNK.search(text) else code(text)


def compared(old: str, new: str, context: int = 3) -> Markup:
    lines = list(unified_diff(old.splitlines(), new.splitlines(), n=context, lineterm=""))[3:]
    return diff("\n".join(lines), headed=False) if lines else Markup()


def linked(text: str) -> Markup:
    """Plain text, in which the id of a note, a turn or a session leads to it."""
    return _around(
        _ID.split(text), lambda id: Markup('<a class="id" href="{}">{}</a>').format(url("/go", id), id)
    )


def marked(text: str, words: Collection[str]) -> Markup:
    """Plain text, with each form of these lower-case words marked, and what begins with a longer one."""
    stems = set(map(stem, words))
    beginnings = tuple(word for word in words if len(word) > 3 or not word.isascii())
    roots = {*words, *(one.removesuffix("i") or one for one in stems)}  # "policy" has the stem "polici"
    starts = "|".join(map(re.escape, sorted(roots, key=len, reverse=True)))
    parts = re.split(rf"(?<![a-z0-9])((?:{starts})[a-z]*)", text, flags=re.IGNORECASE) if starts else [text]

    def dressed(found: str) -> Markup:
        is_like = found.lower().startswith(beginnings) or stem(found.lower()) in stems
        return Markup("<mark>{}</mark>").format(_text(found)) if is_like else _text(found)

    return _around(parts, dressed)


def advice(text: str, words: Collection[str] = ()) -> Markup:
    """Plain text, with what stands in backticks as code, and with `words` marked."""
    return Markup().join(
        Markup("<code>{}</code>").format(marked(part, words)) if index % 2 else marked(part, words)
        for index, part in enumerate(re.split(r"`([^`\n]+)`", text))
    )


def _around(parts: list[str], dress: Callable[[str], Markup]) -> Markup:
    return Markup().join(dress(part) if index % 2 else _text(part) for index, part in enumerate(parts))


def markdown(text: str) -> Markup:
    if len(text) > _MOST_MARKDOWN:
        return Markup('<div class="prose plain">{}</div>').format(_text(text))
    # Once more afterwards, for what was written as an entity.
    return Markup(f'<div class="prose" dir="auto">{harmless(_MARKDOWN.render(harmless(text)))}</div>')


def reply(text: str) -> Markup:
    """Markdown, or the JSON that a model was asked for, which is indented if that changes nothing else."""
    if text.startswith(("{", "[")) and len(text) <= _MOST_COLOURED:
        with suppress(ValueError, RecursionError):
            indented = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
            return code(indented if "".join(indented.split()) == "".join(text.split()) else text, "json")
    return markdown(text)


def _tame(state: StateCore) -> None:
    for block in state.tokens:
        if block.type in ("fence", "code_block"):
            _replace(block, "html_block", code(block.content, (block.info.split() or [""])[0]))
        elif block.type.startswith("heading"):  # the page keeps its own outline
            block.tag, block.attrs = "p", {"class": "heading"} if block.nesting == 1 else {}
        elif block.type == "table_open":
            block.attrs = {"tabindex": "0"}
        elif block.type in ("th_open", "td_open"):
            block.attrs = {}
        _tame_inline(block.children or [])


def _tame_inline(tokens: list[Token]) -> None:
    link: Token | None = None
    for token in tokens:
        if token.type == "image":
            _replace(token, "text", f"![{token.content}]({token.attrs['src']})")
        elif token.type == "link_open":
            link, address = token, str(token.attrs["href"])
            if address.lower().startswith(("http://", "https://")):
                token.attrs = {"href": address, "title": address, "rel": "noreferrer", "target": "_blank"}
            else:
                token.tag, token.attrs = "span", {"class": "path", "title": address}
        elif token.type == "link_close" and link:
            token.tag, link = link.tag, None
        elif token.type == "text" and not link:
            _replace(token, "html_inline", linked(token.content))


def _replace(token: Token, type: str, content: str) -> None:
    token.type, token.content, token.children = type, str(content), None


_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_MARKDOWN.core.ruler.push("tame", _tame)
