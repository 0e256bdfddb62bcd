"""Read, apply, discard and undo what a dream proposed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from backstory.model.dreams import ChangeState, Dream, Proposal, Recall
from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.scopes import Policy
from backstory.model.validation import Count, Name
from backstory.operations.context import Context, operation
from backstory.operations.dream_changes import Approved, Effect, altered_by, make, move
from backstory.operations.writing import Writing, writing
from backstory.store import dreamed, dreams
from backstory.store.database import CHANGES, counter
from backstory.store.notes import find_note

_REFUSALS = (ConflictError, InputError, NotFoundError)
_OPEN: tuple[ChangeState, ...] = ("waiting", "outdated")


@operation
def list_dreams(context: Context, *, waiting: bool = False, limit: Count | None = 20) -> list[Dream]:
    """List the caller's dreams, the latest first; with `waiting`, those with changes that wait."""
    with context.store.read() as connection:
        which = [dreams.has_changes("waiting")] if waiting else []
        return dreams.list_dreams(connection, context.caller, *which, limit=limit)


@operation
def show_dream(context: Context, *, id: Name | None = None, changes: tuple[Count, ...] = ()) -> Dream:
    """Return a dream with its changes, or those numbered; by default the latest that has any."""
    with context.store.read() as connection:
        dream = dreams.require_dream(connection, context.caller, id)
    return replace(dream, changes=tuple(_chosen(dream, changes, get_args(ChangeState))))


@operation
def apply_dream(
    context: Context,
    *,
    id: Name | None = None,
    changes: tuple[Count, ...] = (),
    unattended: bool = False,
    policies: dict[Name, Policy] | None = None,
) -> Dream:
    """Apply a dream's changes in one transaction, skipping notes that were edited since.

    Naming `changes` by number approves them. `unattended` leaves those that alter what a person wrote.
    `policies` are those of projects, by name. If none waits, those that were undone are applied again.
    """
    with writing(context, "dream") as write:
        connection = write.connection
        dream = dreams.require_dream(connection, context.caller, id, "waiting")
        chosen = _chosen(dream, changes, (*_OPEN, "undone", "discarded") if changes else _OPEN)
        if not (chosen or unattended):
            chosen = _chosen(dream, (), ["undone"])
        reach = dreams.take_reach(connection, dream.id)
        is_alone = (
            reach and reach.notes is not None and not dreamed.notes_written_since(connection, reach.notes)
        )
        _apply(
            write,
            dream.id,
            chosen,
            policies or {},
            is_approved=bool(changes) and not context.caller.is_agent,
            unattended=unattended,
        )
        if reach:
            # What the dream itself has just written is no news for the next.
            reach = replace(reach, notes=counter(connection, CHANGES)) if is_alone else reach
            dreamed.mark_dreamed(connection, context.caller, reach)
        return dreams.require_dream(connection, context.caller, dream.id)


@operation
def discard_dream(context: Context, *, id: Name | None = None, changes: tuple[Count, ...] = ()) -> Dream:
    """Turn down a dream's waiting changes, or those numbered. No later dream proposes them again."""
    with context.store.write() as connection:
        dream = dreams.require_dream(connection, context.caller, id, "waiting")
        chosen = _chosen(dream, changes, _OPEN)
        for proposal in chosen:
            dreams.settle(connection, dream.id, replace(proposal, state="discarded", why=""))
        dreams.refuse(connection, context.caller, (one.change for one in chosen), context.clock())
        dream = dreams.require_dream(connection, context.caller, dream.id)
        if dream.counts.keys().isdisjoint(_OPEN) and (reach := dreams.take_reach(connection, dream.id)):
            dreamed.mark_dreamed(connection, context.caller, reach)
        return dream


@operation
def undo_dream(context: Context, *, id: Name | None = None, changes: tuple[Count, ...] = ()) -> Dream:
    """Take back a dream's applied changes, or those numbered, skipping notes that were edited since."""
    with writing(context, "dream") as write:
        connection = write.connection
        dream = dreams.require_dream(connection, context.caller, id, "applied")
        for proposal in reversed(_chosen(dream, changes, ["applied"])):
            try:
                move(write, dreams.effects_of(connection, dream.id, proposal.number, Effect), back=True)
            except _REFUSALS as error:
                dreams.settle(connection, dream.id, replace(proposal, why=f"Not undone: {_gist(error)}"))
            else:
                dreams.settle(connection, dream.id, replace(proposal, state="undone", why=""))
                dreams.refuse(connection, context.caller, [proposal.change], write.now)
        return dreams.require_dream(connection, context.caller, dream.id)


@operation
def keep_recall(context: Context, *, id: Name, recall: Recall) -> Dream:
    """Log how a dream's changes did when they were tried on a copy of the store."""
    with context.store.write() as connection:
        dream = replace(dreams.require_dream(connection, context.caller, id), recall=recall)
        dreams.keep_log(connection, dream)
        return dream


def _chosen(dream: Dream, numbers: Sequence[int], states: Sequence[str]) -> list[Proposal]:
    by_number = {one.number: one for one in dream.changes}
    for number in numbers:
        if number not in by_number:
            raise InputError(
                f"{dream.id} has no change {number}. Nothing was changed. See `backstory dream show`."
            )
        if by_number[number].state not in states:
            raise ConflictError(
                f"Change {number} of {dream.id} is {by_number[number].state}. Nothing was changed."
            )
    wanted = set(numbers) or by_number.keys()
    return [one for one in dream.changes if one.state in states and one.number in wanted]


def _apply(
    write: Writing,
    id: str,
    chosen: Sequence[Proposal],
    policies: Mapping[str, Policy],
    *,
    is_approved: bool,
    unattended: bool,
) -> None:
    connection = write.connection
    # Read first, since one change of the set must not make the next look stale.
    found = {one.change.note: find_note(connection, write.caller, one.change.note) for one in chosen}
    coming = {one.change.note for one in chosen if one.change.action == "add"}
    for proposal in chosen:
        change, note = proposal.change, found[proposal.change.note]
        policy = policies.get((note.project if note else change.project) or "", "open")
        is_add = change.action == "add"
        if why := _hindrance(write, proposal, policy, is_approved=is_approved, unattended=unattended):
            dreams.settle(connection, id, replace(proposal, why=why))
            continue
        try:
            if policy == "read-only":
                raise InputError("Its project's memory is read-only.")
            if proposal.state == "undone":
                move(write, effects := dreams.effects_of(connection, id, proposal.number, Effect), back=False)
            elif note and change.version not in (None, note.version):
                raise ConflictError(f"{note.path} was edited since.")
            else:
                writer = Approved(write.context, connection) if is_approved and not is_add else write
                effects = make(writer, replace(change, waits=change.waits or policy == "review"), coming)
        except _REFUSALS as error:
            state: ChangeState = "undone" if proposal.state == "undone" else "skipped"
            dreams.settle(connection, id, replace(proposal, state=state, why=_gist(error)))
        else:
            if is_add and write.note(change.note).status == "pending":  # a policy may have made it so
                proposal = replace(proposal, change=replace(change, waits=True))
            dreams.settle(connection, id, replace(proposal, state="applied", why=""), effects)


def _hindrance(
    write: Writing, proposal: Proposal, policy: Policy, *, is_approved: bool, unattended: bool
) -> str:
    """Why a change must go on waiting, or ""."""
    from backstory.dream import duplicates  # no other operation should pay for it

    is_merge = proposal.step == duplicates.STEP.name and proposal.change.action == "supersede"
    if is_merge and duplicates.would_lose_facts(write.connection, write.caller, proposal.change):
        return "The note that takes over does not have all its facts."
    if is_approved or policy == "read-only":
        return ""
    altered = [note for note in altered_by(write, proposal.change) if note.status == "current"]
    if proposal.change.action != "add" and altered and (policy == "review" or write.needs_approval(*altered)):
        return "It needs your approval: apply it by its number."
    if unattended and any(note.author == "person" for note in altered):
        return "It changes what a person wrote."
    return ""


def _gist(error: Exception) -> str:
    """The rest of such a message tells a writer what to do."""
    return str(error).partition(" Nothing was ")[0]
