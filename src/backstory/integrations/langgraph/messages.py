"""Find what a user and a model said among a graph's values."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from backstory.model.ids import derived_id
from backstory.model.states import Message

_ROLES = {"user": HumanMessage, "human": HumanMessage, "assistant": AIMessage, "ai": AIMessage}


def messages_in(values: Mapping[str, Any], time: datetime | None = None) -> Iterator[Message]:
    """Each value may be a message or a list of them. One with no id is known by its place and words."""
    for channel, value in values.items():
        if channel.startswith("__"):  # the input, before a reducer has given its messages their ids
            continue
        for place, part in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(message := _message(part), HumanMessage | AIMessage) and (
                text := str(message.text)
            ):
                speaker: Literal["user", "assistant"] = (
                    "user" if isinstance(message, HumanMessage) else "assistant"
                )
                id = message.id or derived_id(f"{place}-", channel, speaker, text)
                yield Message(id, speaker, text, time, is_unique=bool(message.id))


def _message(part: Any) -> BaseMessage | None:
    if isinstance(part, dict) and isinstance(part.get("role"), str) and isinstance(part.get("content"), str):
        kind, id = _ROLES.get(part["role"]), part.get("id")
        return kind(part["content"], id=id if isinstance(id, str) else None) if kind else None
    return part if isinstance(part, BaseMessage) else None
