"""What an imported event must hold. Hooks, briefs and `forget` read its details without another check."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from backstory.model.export import EventRecord
from backstory.model.validation import MAX_TOKENS


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Brief(_Strict, extra="forbid"):
    text: str = ""
    reasons: dict[str, str] = {}
    left_out: dict[str, int] = {}
    tokens: Annotated[int, Field(ge=0, le=MAX_TOKENS)] = 0


class _Injected(_Strict):
    client: str
    moment: str
    brief: _Brief


class _Pause(_Strict):
    paused: bool


class _Mute(_Strict):
    id: str
    muted: bool


class _WrapUp(_Strict):
    mark: str
    done: list[str]
    notes: list[str]
    next: list[str]


class _Export(_Strict):
    path: str


class _Refusal(_Strict):
    change: str


class _CheckUp(_Strict):
    faults: list[str] = []


_DETAILS: dict[str, type[_Strict]] = {
    "injected": _Injected,
    "pause": _Pause,
    "mute": _Mute,
    "wrap-up": _WrapUp,
    "export": _Export,
    "refusal": _Refusal,
    "check-up": _CheckUp,
}


def checked_event(event: EventRecord) -> EventRecord:
    """Raises `ValueError`. A kind that this version does not know is carried as it is."""
    if event.kind == "outcome" and event.amount is None:
        raise ValueError("An outcome needs an amount")
    if event.kind in _DETAILS:
        _DETAILS[event.kind].model_validate(event.details)
    return event
