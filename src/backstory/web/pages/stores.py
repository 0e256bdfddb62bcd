"""Stores, what they cost in tokens, and their export."""

from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from backstory.model.errors import BackstoryError
from backstory.model.notes import slug
from backstory.model.results import Status
from backstory.model.shelves import Spend
from backstory.web.routes import action, page
from backstory.web.visits import Visit


@page("/stores")
def stores(visit: Visit) -> Response:
    states: dict[str, Status | str] = {}
    for name in visit.visitor.stores:
        try:
            states[name] = visit.visitor.transport_to(name).call("status", Status)
        except BackstoryError as error:  # one that is broken must not hide the others
            states[name] = str(error)
    return visit.render("stores.html", states=states)


@page("/stores/spend")
def spend(visit: Visit) -> Response:
    spent = visit.call("spend", Spend, utc_offset_minutes=visit.utc_offset_minutes)
    return visit.render("spend.html", spend=spent)


@action("/stores/export")
def export(visit: Visit) -> Response:
    # If the download breaks off, the folder goes with this object.
    folder = TemporaryDirectory(prefix="backstory-export-")
    name = f"backstory-{slug(visit.visitor.store)}-{visit.now.astimezone(visit.zone):%Y-%m-%d}.jsonl.gz"
    try:
        visit.visitor.export(file := Path(folder.name, name))
    except BaseException:
        folder.cleanup()
        raise
    removal = BackgroundTask(folder.cleanup)
    return FileResponse(file, media_type="application/gzip", filename=name, background=removal)
