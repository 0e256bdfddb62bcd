"""Dreams: start one, read its changes, and accept, reject or undo them."""

import threading
from concurrent.futures import Future, wait

from starlette.responses import Response

from backstory.model.dreams import Dream, DreamProgress, DreamStatus, Proposal
from backstory.model.errors import NotFoundError
from backstory.model.shelves import Shelf
from backstory.routing.policies import project_policies
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

_CHANGES = 20
_PATIENCE_SECONDS = 3
_VERDICTS = {"accept": "apply_dream", "reject": "discard_dream", "undo": "undo_dream"}


@page("/review")
def dreams(visit: Visit) -> Response:
    status = visit.call("dream_status", DreamStatus)
    listed = [
        *visit.call("list_dreams", list[Dream], waiting=True),
        *visit.call("list_dreams", list[Dream], limit=15),
    ]
    return visit.render(
        "review.html",
        state=status,
        dreams={dream.id: dream for dream in listed}.values(),
        pending=visit.call("note_shelf", Shelf, status="pending", limit=1).notes,
    )


@action("/review/dream")
def start(visit: Visit) -> Response:
    if "agreed" not in visit.form and (estimate := visit.call("dream_estimate", object)):
        return visit.render("dream_cost.html", estimate=estimate)
    use_model, dreaming = visit.form["agreed"] != "without", Future[Dream]()

    def run() -> None:
        try:
            dreaming.set_result(visit.call("dream", Dream, use_model=use_model))
        except Exception as error:  # the dream's own log has it too
            dreaming.set_exception(error)

    # A daemon, so that the app can be left. The next dream goes on from what this one has read.
    threading.Thread(target=run, daemon=True).start()
    while not wait([dreaming], _PATIENCE_SECONDS).done:
        if visit.call("dream_status", DreamStatus).running:
            return visit.redirect(url("/review"))
    return visit.redirect(url("/review/dreams", dreaming.result().id))


@action("/review/cancel")
def cancel(visit: Visit) -> Response:
    stopped = visit.call("cancel_dream", DreamProgress | None, id=visit.form.text("id"))  # type: ignore[arg-type]
    said = "Stopping. The next dream goes on from here." if stopped else "That dream has ended already."
    return visit.redirect(url("/review"), said=said)


@page("/review/dreams/{id}")
def dream(visit: Visit) -> Response:
    found, offset = visit.call("show_dream", Dream, id=visit.path["id"]), visit.offset
    step, state = visit.query.text("step"), visit.query.text("state")
    chosen = [one for one in found.changes if step in (None, one.step) and state in (None, one.state)]
    return visit.render(
        "dream.html",
        dream=found,
        changes=chosen[offset : offset + _CHANGES],
        total=len(chosen),
        offset=offset,
        added_lines=_added_lines,
        previous=visit.page_before(_CHANGES),
        next=offset + _CHANGES < len(chosen) and visit.here(offset=offset + _CHANGES),
    )


def _added_lines(proposal: Proposal) -> list[str]:
    """What a change gives its note besides the text."""
    change = proposal.change
    named = {
        "Because": change.reasons,
        "Rejected": change.rejected,
        "Subject": [change.subject],
        "Path": [change.path if change.action == "edit" else None],
    }
    return [f"{name}: {value}" for name, values in named.items() for value in values or () if value]


@action("/review/dreams/{id}/{verdict}")
def settle(visit: Visit) -> Response:
    if (operation := _VERDICTS.get(visit.path["verdict"])) is None:
        raise NotFoundError("There is no page at this address.")
    number = visit.form.number("change")
    given: dict[str, object] = {"changes": [] if number is None else [number]}
    # On a server, a session's folder is a path of another machine's.
    if operation == "apply_dream" and visit.visitor.grant is None:
        given["policies"] = project_policies(visit.visitor.transport, None)
    dream = visit.call(operation, Dream, id=visit.path["id"], **given)
    back = url("/review/dreams", dream.id, **visit.query.but())
    if number is not None:
        return visit.redirect(f"{back}#change-{number}")
    tally = ", ".join(f"{amount:,} {state}" for state, amount in sorted(dream.counts.items()))
    return visit.redirect(back, said=f"Its changes now: {tally or 'none'}.")
