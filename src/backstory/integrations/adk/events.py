"""Events as the messages of history. Both services give an event one id, so it is recorded once."""

from collections.abc import Iterable
from datetime import UTC, datetime

from google.adk.events import Event
from google.genai.types import Content

from backstory.model.states import Message

CLIENT = "adk"


def text_of(content: Content | None) -> str:
    return "\n".join(
        part.text for part in (content and content.parts) or () if part.text and not part.thought
    )


def messages_of(events: Iterable[Event]) -> list[Message]:
    return [
        Message(
            event.id,
            "user" if event.author == "user" else "assistant",
            text,
            datetime.fromtimestamp(event.timestamp, UTC),
        )
        for event in events
        if not event.partial and (text := text_of(event.content))
    ]
