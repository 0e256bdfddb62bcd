"""Read the stores that are attached to one, under a deadline."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from backstory.failures import unexpected
from backstory.model.errors import BackstoryError, NotFoundError
from backstory.model.results import Hit
from backstory.routing.interleaving import by_rank
from backstory.routing.stores import Stores

DEADLINE_SECONDS = 3.0


def ask_all(stores: Stores, own: str, attached: Sequence[str], ask: Callable[[str], Any]) -> dict[str, Any]:
    """Return each store's answer, the own one's first. Raises if none knows what was asked for."""
    answers: dict[str, Any] = {}

    def ask_attached(name: str) -> None:
        try:
            if stores.is_remote(name) or stores.exists(name):
                answers[name] = ask(name)
            elif stores.settings.store(name).path:
                answers[name] = BackstoryError(f"There is no store in {stores.folder_of(name)}.")
        except BackstoryError as error:
            answers[name] = error
        except Exception as error:  # a fault in one store must not cost the others
            answers[name] = BackstoryError(unexpected(error))

    threads = {}
    for name in attached:
        # Threads must not pile up behind a disk that hangs, nor keep the process from ending.
        if not ((earlier := stores.overdue.get(name)) and earlier.is_alive()):
            threads[name] = threading.Thread(target=ask_attached, args=[name], daemon=True)
            threads[name].start()
    found, unknown = {}, None
    try:
        found[own] = ask(own)
    except NotFoundError as error:
        unknown = error
    deadline = time.monotonic() + DEADLINE_SECONDS
    for name in attached:
        if thread := threads.get(name):
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                stores.overdue[name] = thread
        late = thread is None or thread.is_alive()
        answer = (
            BackstoryError(f"It did not answer in {DEADLINE_SECONDS:g} seconds.")
            if late
            else answers.get(name)
        )
        stores.unreached.pop(name, None)
        if isinstance(answer, BackstoryError):
            if not isinstance(answer, NotFoundError):
                stores.unreached[name] = f"The attached store {name!r} was left out. {answer}"
        elif answer is not None:
            found[name] = answer
    if unknown and not found:
        raise NotFoundError(" ".join([str(unknown), *unreached(stores, own)]))
    return found


def unreached(stores: Stores, own: str) -> list[str]:
    return [why for name in stores.settings.attached_to(own) if (why := stores.unreached.get(name))]


def interleaved(hits: dict[str, list[Hit]], limit: int) -> list[Hit]:
    return by_rank(([replace(hit, store=name) for hit in its] for name, its in hits.items()), limit)
