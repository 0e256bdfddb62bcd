"""The first prompt of a session that takes over another's work. It is also the link between the two."""

import re

_STATUS_REQUEST = "Say where it stands and what you would do next."
_OPENING = re.compile(
    rf"Pick up session (s-[a-z2-7]{{13}}) from its hand-off\.\s*(?:{re.escape(_STATUS_REQUEST)})?"
)


def opening(session_key: str, prompt: str) -> str:
    return f"Pick up session {session_key} from its hand-off. {prompt or _STATUS_REQUEST}"


def read_opening(text: str) -> tuple[str | None, str]:
    """Return the key of the session that a prompt takes over, and the person's own words in it."""
    found = _OPENING.match(text)
    return (found[1], text[found.end() :]) if found else (None, text)
