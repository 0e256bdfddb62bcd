"""Telling what was said from what a client or a hook put around it."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from backstory.model.framing import without_injections
from backstory.model.history import ASSISTANT, USER, Form, Turn

_INJECTED = re.compile(
    r"<(system[-_]reminder|hook_context|session_context|user-prompt-submit-hook|session-start-hook"
    r"|ide_opened_file|ide_selection|ide_diagnostics|local-command-caveat)>"
)
_SUMMARY_REQUEST = re.compile(
    r"(?:summari[sz]e|(?:write|generate|create) an? [\w -]{0,30}(?:summary|title) (?:of|for))"
    r" (?:this|the following) (?:\w+ ){0,3}(?:conversation|session|transcript)"
    r"|<observed_from_primary_session>|you are an? [\w -]{0,30}memory (?:agent|observer)",
    re.IGNORECASE,
)


def without_wrappers(text: str) -> str:
    text = without_injections(text)
    kept, unclosed, position = [], set(), 0
    for opening in _INJECTED.finditer(text):
        tag = opening[1]
        if opening.start() < position or tag in unclosed:
            continue
        end = text.find(f"</{tag}>", opening.end())
        if end < 0:
            unclosed.add(tag)  # someone is only mentioning the tag
            continue
        kept.append(text[position : opening.start()])
        position = end + len(f"</{tag}>")
    return "".join([*kept, text[position:]]).strip()


def inside(tag: str, text: str) -> str:
    rest = text.partition(f"<{tag}>")[2]
    body, closed, _ = rest.rpartition(f"</{tag}>")
    return (body if closed else rest).strip()


def asks_for_a_summary(prompt: str) -> bool:
    """Whether the first prompt of an unattended run is a program having another session summarised."""
    return bool(_SUMMARY_REQUEST.search(prompt, 0, 500))


@dataclass(slots=True)
class Origin:
    """Where in a source something was said, which all turns made from it share."""

    source_id: str
    time: datetime | None = None
    copy_id: str | None = None
    agent: str = ASSISTANT
    thread: str | None = None
    branch: str | None = None
    model: str | None = None

    def turn(
        self, form: Form, text: str, *, speaker: str | None = None, part: str = "", **details: Any
    ) -> Turn:
        """`part` tells apart further turns from the same place."""
        return Turn(
            self.source_id + part,
            form,
            speaker or self.agent,
            text,
            self.time,
            self.thread,
            self.copy_id and self.copy_id + part,
            self.branch,
            None if speaker else self.model,
            **details,
        )

    def said(self, form: Form, text: str, *, speaker: str | None = None, part: str = "") -> list[Turn]:
        """Return the turn, unless nothing is left once injected text is gone."""
        text = without_wrappers(text)
        return [self.turn(form, text, speaker=speaker, part=part)] if text else []

    def asked(self, text: str, other: str | None) -> list[Turn]:
        """A prompt counts as the person's own words, so what any `other` speaker asks is never one."""
        return self.said("delegation" if other else "prompt", text, speaker=other or USER)
