"""Carry out a write once, however often it is sent. A receipt holds ids and counts, and never text."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from pydantic_core import to_json

from backstory.model.dreams import Dream
from backstory.model.errors import BackstoryError, ConflictError, InputError, NotFoundError, StoreError
from backstory.model.note_files import Imported, Taken
from backstory.model.notes import Note
from backstory.model.results import Forgotten, Recorded
from backstory.model.themes import Theme
from backstory.model.work import Standing
from backstory.operations.change_sets import show_dream
from backstory.operations.context import OPERATIONS, Context
from backstory.operations.reading import show
from backstory.operations.themes import themes
from backstory.server.team.offers import OFFERS
from backstory.server.team.witness import AlreadyDone, Attempt, Witness, witnessed_by
from backstory.store import receipts

AWAIT_REPLY_SECONDS = 2

_KEPT_WHOLE = (Recorded, Imported, Forgotten, Standing, Taken)
# Of these only the id is kept, so a retry gets them as they now stand.
_READ_AGAIN: dict[Any, Callable[[Context, str], object]] = {
    Note: lambda context, id: show(context, id=id).note,
    Dream: lambda context, id: show_dream(context, id=id),
    Theme: lambda context, id: next((theme for theme in themes(context) if theme.id == id), None),
}


def once(context: Context, operation: str, attempt: Attempt, witness: Witness, run: Callable[[], Any]) -> Any:
    is_resumable, returns = OFFERS[operation].resumable, _result_type(operation)
    witness.replies_with_note = returns is Note
    receipt = _receipt(context, attempt)
    if receipt and (receipt.reply or not is_resumable):
        return _replayed(context, operation, attempt)
    try:
        with witnessed_by(witness):
            result = run()
    except AlreadyDone:
        return _replayed(context, operation, attempt)
    except BackstoryError:
        # Before its write it may have tripped over what a simultaneous attempt has just done.
        if witness.has_receipt or is_resumable or not _receipt(context, attempt):
            raise
        return _replayed(context, operation, attempt)
    if witness.has_receipt and (returns in _READ_AGAIN or returns in _KEPT_WHOLE):
        reply = to_json(result.id if returns in _READ_AGAIN else result).decode()
        if reply != witness.reply:
            # The change is committed, and the caller must hear that.
            with suppress(StoreError), context.store.write(repeatable=True) as connection:
                receipts.keep_reply(connection, attempt.key, reply)
    return result


def _receipt(context: Context, attempt: Attempt) -> receipts.Receipt | None:
    with context.store.read() as connection:
        receipt = receipts.find_receipt(connection, attempt.key)
    if receipt and receipt.fingerprint != attempt.fingerprint:
        raise InputError(
            "That Idempotency-Key was used for another request. Nothing was done. Use a new one."
        )
    return receipt


def _replayed(context: Context, operation: str, attempt: Attempt) -> Any:
    returns, done = _result_type(operation), f"This `{operation}` was carried out already"
    # The first attempt may be between its commit and its reply.
    end = time.monotonic() + AWAIT_REPLY_SECONDS * (returns in _READ_AGAIN or returns in _KEPT_WHOLE)
    while not ((receipt := _receipt(context, attempt)) and receipt.reply):
        if returns is type(None):
            return None
        if time.monotonic() >= end:
            raise ConflictError(f"{done}, and its reply was not kept. Nothing more was done.")
        time.sleep(0.05)
    if returns in _KEPT_WHOLE:
        return TypeAdapter(returns).validate_json(receipt.reply)
    with suppress(NotFoundError):
        if found := _READ_AGAIN[returns](context, json.loads(receipt.reply)):
            return found
    raise NotFoundError(f"{done}, and what it saved is gone since. Nothing more was done.")


@cache
def _result_type(operation: str) -> Any:
    return get_type_hints(OPERATIONS[operation])["return"]
