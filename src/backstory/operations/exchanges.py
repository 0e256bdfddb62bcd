"""For agents with no hooks and no transcript on disk: context before a task, and the exchange after."""

from collections.abc import Sequence
from dataclasses import replace

from backstory.model import ids
from backstory.model.errors import InputError
from backstory.model.exchanges import TaskContext
from backstory.model.history import ASSISTANT, USER
from backstory.model.projects import Place
from backstory.model.results import Recorded
from backstory.model.validation import Count, Name, Text, Time
from backstory.operations.briefing import brief
from backstory.operations.context import Context, operation
from backstory.operations.recording import API, record_from
from backstory.operations.searching import search
from backstory.operations.upkeep import paused


@operation
def save_exchange(
    context: Context,
    *,
    user: Text,
    assistant: Text,
    session: Name | None = None,
    id: Name | None = None,
    project: Name | Place | None = None,
    client: Name = API,
    time: Time | None = None,
) -> Recorded:
    """Add what was asked and what was answered to history, as two turns of `session`.

    An exchange is saved once: it is known by its `id`, or without one by its words. It is an agent's account,
    so a rule that quotes it still waits for approval. Nothing is saved while capture is paused.
    """
    said = {speaker: text for speaker, text in ((USER, user), (ASSISTANT, assistant)) if text.strip()}
    if not said:
        raise InputError("The exchange is empty. Nothing was saved. Give what was asked and answered.")
    if paused(context):
        return Recorded()
    id = ids.derived_id("", id) if id else ids.derived_id("", user, assistant)
    turns = [
        {"id": f"{id}-{speaker}", "session": session or id, "time": time, "speaker": speaker, "text": text}
        for speaker, text in said.items()
    ]
    return record_from(context.acting_for(replace(context.caller, is_agent=True)), client, turns, project)


@operation
def context_for(
    scene: Context,
    *,
    task: Text,
    project: Name | Place | None = None,
    tokens: Count | None = None,
    cap: Count | None = None,
    limit: Count = 5,
    context: Sequence[tuple[Name, Text]] = (),
) -> TaskContext:
    """Give what an agent needs before a task: the brief, and at most `limit` hits that bear on the task.

    `tokens` and `cap`, in bytes, bound the brief, and `context` is as for `brief`.
    """
    told = brief(scene, project=project, tokens=tokens, cap=cap, task=task, context=context)
    hits = search(scene, query=task, project=project, limit=2 * limit)
    new = [hit for hit in hits if hit.id not in told.reasons or hit.text not in told.text]
    return TaskContext(told, tuple(new[:limit]))
