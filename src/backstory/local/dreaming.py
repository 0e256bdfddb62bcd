"""Run a dream that can be stopped, and the one that nobody watches."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from backstory.clients.base import Machine
from backstory.dream.watch import CancelledError
from backstory.home import expanded
from backstory.local import doctor
from backstory.local.dream_trial import recall_with
from backstory.local.evaluation.questions import Question, read_questions
from backstory.model.checks import Check
from backstory.model.dreams import CheckUp, Dream, DreamProgress, DreamStatus
from backstory.model.errors import ConflictError, InputError, StoreError
from backstory.operations.context import Context
from backstory.routing.policies import project_policies
from backstory.routing.router import Router
from backstory.transport import Transport
from backstory.transport.in_process import InProcess

_POLL_SECONDS = 0.1


def watched_dream(transport: Transport, wants_on: Callable[[DreamProgress], bool], **arguments: Any) -> Dream:
    """Dream, and cancel when `wants_on` says no or the person interrupts."""
    with ThreadPoolExecutor(1) as pool:
        dreaming, is_stopping = pool.submit(transport.call, "dream", Dream, **arguments), False
        while True:
            try:
                if wait([dreaming], _POLL_SECONDS).done:
                    return dreaming.result()
                if progress := transport.call("dream_progress", DreamProgress | None):  # type: ignore[arg-type]
                    is_stopping |= not wants_on(progress)
                    if is_stopping:
                        transport.call("cancel_dream", object, id=progress.id)
            except KeyboardInterrupt:
                is_stopping = True


@dataclass(frozen=True, slots=True)
class Unattended:
    dream: Dream
    faults: Sequence[Check]


def is_due(router: Router) -> bool:
    last = router.call("dream_status", DreamStatus).check_up
    every = timedelta(hours=router.settings.dream.every_hours)
    return last is None or abs(datetime.now(UTC) - last.time) >= every  # the clock may have gone back


def dream_unattended(router: Router, machine: Machine, should_stop: Callable[[], bool] = bool) -> Unattended:
    """Check, dream, and apply if recall is no worse. A run that is stopped does not count as one."""
    faults = doctor.faults(machine, router)
    names = [f"{check.part} {check.subject}" for check in faults]
    try:
        if unsound := next((check for check in faults if check.subject in doctor.VITAL), None):
            raise StoreError(f"Nothing was dreamed. {unsound.message} {unsound.cure}")
        context = router.stores.context(router.name, router.caller)
        dream = dream_and_try(context, router.stores.folder, router, should_stop)
    except ConflictError:
        raise  # another dream runs, which is no fault
    except Exception:
        router.call("keep_check_up", CheckUp, faults=[*names, "dream"])
        raise
    if dream.ending == "finished" and not should_stop():
        router.call("keep_check_up", CheckUp, faults=names)
    return Unattended(dream, faults)


def dream_and_try(
    context: Context, data: Path, applying: Transport, should_stop: Callable[[], bool]
) -> Dream:
    """Dream, try the changes on a copy, and apply them through `applying` if recall is no worse."""

    def between_questions() -> None:
        if should_stop():
            raise CancelledError

    transport, settings = InProcess(context), context.settings.dream
    questions = _questions(data, settings.questions)
    dream = watched_dream(transport, lambda _: not should_stop(), use_model=settings.use_model)
    if not dream.changes:
        return dream
    policies = project_policies(transport, context.caller.agent)
    try:
        recall = recall_with(context, dream, questions, policies, between_questions)
    except CancelledError:
        return dream
    dream = transport.call("keep_recall", Dream, id=dream.id, recall=recall)
    if not recall.is_no_worse:
        return dream
    return applying.call("apply_dream", Dream, id=dream.id, unattended=True, policies=policies)


def _questions(data: Path, named: str | None) -> list[Question]:
    if not named:
        return []
    try:
        return read_questions(data / expanded(named))
    except InputError as error:
        raise InputError(f"Nothing was dreamed, for lack of the `questions` under [dream]. {error}") from None
