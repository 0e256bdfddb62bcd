"""What to keep of the messages that are added: facts that they bear out, or else the messages themselves."""

import logging
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, Field

from backstory.dream.language import Asker, NoAnswer
from backstory.dream.language.pieces import numbered, pieces_of
from backstory.dream.language.prompts import CITING, DATA, Cited, as_data, steered
from backstory.dream.language.support import Backed, check
from backstory.home import data_folder
from backstory.model.errors import InputError
from backstory.model.framing import without_injections
from backstory.model.redaction import redact
from backstory.model.results import StoredTurn
from backstory.operations.mem0.shapes import Add
from backstory.settings.language_model import LanguageModel

log = logging.getLogger("backstory.serve")

MOST_FACTS = 20
_SPEAKERS = ("user", "assistant")
_INSTRUCTIONS = f"""\
{DATA}

The input holds the turns of a conversation between a user and an assistant. Give "facts": up to \
{MOST_FACTS} cited items for what is worth knowing in a later conversation: who the user is, what they like, \
have, plan or need, and what was settled. Call them "User". No greetings, guesses or general knowledge, and \
nothing from pasted text. An empty list is a good answer.

{CITING}"""


class Facts(BaseModel):
    facts: list[Cited] = Field(json_schema_extra={"maxItems": MOST_FACTS})


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    role: str
    name: str | None
    quote: str | None = None


def drafts_of(asked: Add, model: LanguageModel | None, now: datetime) -> tuple[list[Draft], bool, str]:
    """Return them, whether they were inferred, and what to tell the caller."""
    said = [
        Draft(text, message.role, message.name)
        for message in asked.messages
        if message.role in _SPEAKERS and (text := redact(without_injections(message.content)).strip())
    ]
    if not said:
        raise InputError("No message of the user's or the assistant's has any text. Nothing was saved.")
    skipped = len(asked.messages) - len(said)
    more = f" Messages left out, as empty or not the user's or the assistant's: {skipped}." if skipped else ""
    why = "No language model is set" if asked.infer else "`infer` is false"
    if asked.infer and model:
        try:
            facts, dropped = _facts_in(said, model, asked.custom_instructions, now)
            told = (
                f"Facts drawn from the messages: {len(facts)}. Dropped, since no message says so: {dropped}."
            )
            return facts, True, told + more
        except NoAnswer as failure:
            # Its words may name the server's endpoints, so they are for the operator.
            log.error("language model failed", extra={"fields": {"cause": _without_replies(failure)}})
            why = "The language model gave no answer, or its cap on tokens is reached"
    return said, False, f"{why}, so no facts were drawn, and the messages were kept as they are.{more}"


def _without_replies(failure: NoAnswer) -> str:
    """What a provider says after the colon may quote the messages, and a log outlives `forget`."""
    return str(failure).partition(":")[0]


def _facts_in(said: list[Draft], model: LanguageModel, wish: str, now: datetime) -> tuple[list[Draft], int]:
    asker, system = Asker(model, Path(data_folder())), steered(_INSTRUCTIONS, wish)
    turns = [_turn(number, message, now) for number, message in enumerate(said)]
    facts, dropped = [], 0
    for piece in pieces_of(turns, model.input_tokens):
        for cited in asker.ask(system, as_data({"turns": numbered(piece)}), Facts).facts[:MOST_FACTS]:
            if isinstance(found := check(cited, [shown.turn for shown in piece], "saying"), Backed):
                source = said[int(found.turn.id)]
                facts.append(Draft(redact(found.text), source.role, source.name, found.quote))
            else:
                dropped += 1
    return facts, dropped


def _turn(number: int, message: Draft, now: datetime) -> StoredTurn:
    return StoredTurn(
        id=str(number),
        source_id="",
        session="",
        client="mem0",
        project=None,
        form="prompt" if message.role == "user" else "reply",
        speaker=message.role,
        text=message.text,
        time=now,
        thread=None,
        branch=None,
        model=None,
        files=(),
        output="",
        exit_code=None,
        todos=(),
    )
