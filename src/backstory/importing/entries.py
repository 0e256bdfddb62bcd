"""Cutting markdown into entries of a note's size, and telling their kinds and dates."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from markdown_it import MarkdownIt

from backstory.model.dates import spelled_time
from backstory.model.errors import InputError
from backstory.model.markdown import LineError
from backstory.model.note_files import Entry, tidy
from backstory.model.notes import NoteKind, Task, TaskState

NOTE_SIZE = 4000

_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:\s+|$)")
_CHECKBOX = re.compile(r"\[([ xX/~-]?)\]\s+")
_TABLE_RULE = re.compile(r"[ :-]*\|[ |:-]*")
_CELL_END = re.compile(r"(?<!\\)\|")
_BOXES: dict[str, TaskState] = {"x": "done", "/": "doing", "~": "doing", "-": "cancelled"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    r"(?<![\w.])(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)?"
    r"|\d\d?[/.-]\d\d?[/.-](?:19|20)\d\d"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d\d?(?:st|nd|rd|th)?[ -]{_MONTH},?[ -]\d{{4}})(?!\d)",
    re.IGNORECASE,
)
_DATE_LEAD = re.compile(r"[\W_]*(?:(?:date|logged)[\W_]+)?", re.IGNORECASE)
_FIELD = re.compile(r"[*_]{0,4}[\w ]{1,24}(?::[*_]*|[*_]{1,4}:)\s")
_KINDS: dict[NoteKind, re.Pattern[str]] = {
    "decision": re.compile(r"\b(?:decisions?|decided|adrs?)\b"),
    "lesson": re.compile(r"\b(?:lessons?|learnings?|learned|gotchas?|pitfalls?|mistakes?|feedback)\b"),
}
_STATES: dict[TaskState, re.Pattern[str]] = {
    "done": re.compile("done|completed?|finished"),
    "doing": re.compile("doing|in.progress|active"),
    "blocked": re.compile("blocked"),
    "cancelled": re.compile("cancell?ed|dropped"),
    "open": re.compile("to.?do|open|backlog|next(?: up| steps)?|pending"),
}


@dataclass(frozen=True, slots=True)
class Block:
    line: int
    text: str
    is_item: bool = False


@dataclass(frozen=True, slots=True)
class Section:
    line: int
    headings: tuple[str, ...]
    """From the outermost to its own."""
    blocks: list[Block]


def sections(text: str) -> list[Section]:
    lines, tokens = text.split("\n"), _BLOCKS.parse(text)
    found = [Section(1, (), [])]
    above: dict[int, str] = {}
    for index, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or token.type.endswith("list_open") or (token.level and not is_item):
            continue
        start, end = token.map
        source = "\n".join(lines[start:end]).rstrip()
        if token.type == "heading_open":
            depth = int(token.tag[1])
            above = {level: title for level, title in above.items() if level < depth}
            above[depth] = tokens[index + 1].content
            found.append(Section(start + 1, tuple(above.values()), []))
        elif token.type != "hr" and not (source.startswith("<!--") and source.endswith("-->")):
            found[-1].blocks.append(Block(start + 1, source, is_item))
    return [section for section in found if section.blocks]


def _joined(blocks: list[Block]) -> str:
    text = ""
    for before, block in zip([None, *blocks], blocks, strict=False):
        text += ("\n" if before and before.is_item and block.is_item else "\n\n") + block.text
    return tidy(text)


def pieces(text: str) -> Iterator[str]:
    """Cut a long text between paragraphs, or else between lines or words."""
    start = 0
    while len(text) - start > NOTE_SIZE:
        ends = (text.rfind(gap, start + NOTE_SIZE // 4, start + NOTE_SIZE) for gap in ("\n\n", "\n", " "))
        end = next((end for end in ends if end > 0), start + NOTE_SIZE)
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()


def kind_named(words: str, otherwise: NoteKind) -> NoteKind:
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(words.lower())), otherwise)


def date_in(words: str) -> datetime | None:
    """A number that is no sure date, as in a file's name, is left alone."""
    with suppress(InputError):
        return spelled_time(found[0]) if (found := _DATE.search(words)) else None
    return None


def _stated(found: re.Match[str] | None, line: int) -> datetime | None:
    try:
        return spelled_time(found[0]) if found else None
    except InputError as error:
        raise LineError(line, str(error)) from None


def _heading_date(section: Section) -> datetime | None:
    return _stated(next(filter(None, map(_DATE.search, reversed(section.headings))), None), section.line)


def _leading_date(text: str, line: int) -> datetime | None:
    lead = _DATE_LEAD.match(text)
    return _stated(_DATE.match(text, lead.end() if lead else 0), line)


def _topic(section: Section) -> str:
    """The nearest heading that says more than a date."""
    titles = (_DATE.sub("", title).strip(" :-–—|()[]*") for title in reversed(section.headings))
    return next(filter(None, titles), "")[:200]


def _state_named(words: str) -> TaskState | None:
    words = re.sub(r"^[\W_]+|[\W_]+$", "", words.lower())
    return next((state for state, pattern in _STATES.items() if pattern.fullmatch(words)), None)


def by_section(text: str, kind: NoteKind) -> Iterator[Entry]:
    for section in sections(text):
        heading = " › ".join(section.headings[-2:])[:200]
        time = date_in(heading)
        yield Entry(_joined(section.blocks), kind_named(_topic(section), kind), heading=heading, time=time)


def by_item(text: str, kind: NoteKind) -> Iterator[Entry]:
    """An entry for each bullet, or for a section where that is one story."""
    found = sections(text)
    titles = {section.headings[0] for section in found if section.headings}
    for section in found:
        time, topic = _heading_date(section), _topic(section)
        own_kind = kind if kind == "rule" else kind_named(topic, kind)
        state = _state_named(topic) if kind != "rule" else None
        is_title = (
            len(titles) == 1 and topic in titles and (len(found) > 1 or kind_named(topic, "fact") == kind)
        )
        entry = Entry("", own_kind, heading="" if is_title or state else topic, time=time)
        texts = [_unmarked(block) for block in section.blocks]
        labels = [label[0] for text in texts if (label := _FIELD.match(text))]
        is_record = len(texts) > 1 and len(set(labels)) == len(texts)
        is_prose = not any(block.is_item for block in section.blocks)
        has_tasks = kind != "rule" and any(_task_rows(block, entry) for block in section.blocks)
        if entry.heading and (is_record or is_prose) and not has_tasks:
            yield _story(section, entry, texts)
            continue
        for block in _with_their_code(section.blocks):
            if kind != "rule" and (rows := _task_rows(block, entry)):
                yield from rows
                continue
            words = _unmarked(block)
            box = _CHECKBOX.match(words)
            words = words[box.end() :] if box else words
            task = Task(_BOXES.get(box[1].lower(), state or "open")) if box else state and Task(state)
            yield replace(
                entry,
                text=words,
                kind="task" if task else kind_named(words[:12], own_kind) if kind != "rule" else kind,
                task=task or None,
                time=_leading_date(words, block.line) or time,
            )


def _task_rows(block: Block, entry: Entry) -> list[Entry]:
    """A table with a column of statuses is a list of tasks. A status that is none of ours stays as words."""
    lines = block.text.split("\n")
    if len(lines) < 3 or not _TABLE_RULE.fullmatch(lines[1]):
        return []
    names, _, *rows = ([cell.strip() for cell in _CELL_END.split(line.strip().strip("|"))] for line in lines)
    column = next(
        (n for n, name in enumerate(names) if name.strip("*_").lower() in ("status", "state")), None
    )
    if column is None:
        return []
    tasks, is_board = [], False
    for line, cells in enumerate(rows, block.line + 2):
        state = _state_named("".join(cells[column : column + 1]))
        is_board |= bool(state)
        said = [cell for n, cell in enumerate(cells) if cell and not (state and n == column)]
        time = _stated(next(filter(None, map(_DATE.fullmatch, cells)), None), line) or entry.time
        tasks.append(
            replace(entry, text=" · ".join(said), kind="task", task=Task(state or "open"), time=time)
        )
    return tasks if is_board else []


def _story(section: Section, entry: Entry, texts: list[str]) -> Entry:
    dates = (_leading_date(text, block.line) for text, block in zip(texts, section.blocks, strict=True))
    statuses = (text.partition(":")[2] for text in texts if text.lower().lstrip("*_").startswith("status"))
    state = next(filter(None, map(_state_named, statuses)), None) if entry.kind != "lesson" else None
    entry = replace(entry, text=_joined(section.blocks), time=entry.time or next(filter(None, dates), None))
    return replace(entry, kind="task", task=Task(state)) if state else entry


def _with_their_code(blocks: list[Block]) -> Iterator[Block]:
    """Code stays with the words before it, and a lead-in with the list that it opens."""
    groups: list[list[Block]] = []
    for block in blocks:
        lead = groups[-1][0] if groups else None
        opens_list = lead and not lead.is_item and lead.text.endswith(":") and block.is_item
        is_task = _CHECKBOX.match(_unmarked(block))
        if lead and (block.text.startswith(("```", "~~~", "    ")) or (opens_list and not is_task)):
            groups[-1].append(block)
        else:
            groups.append([block])
    return (replace(group[0], text=_joined(group)) for group in groups)


def _unmarked(block: Block) -> str:
    marker = _MARKER.match(block.text) if block.is_item else None
    if not marker:
        return block.text
    first, _, rest = block.text[marker.end() :].partition("\n")
    return f"{first}\n{textwrap.dedent(rest)}".strip()
