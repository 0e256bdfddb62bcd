"""Themes: the list, a theme's page, and the ways to put one right."""

import re

from markupsafe import Markup
from starlette.responses import Response

from backstory.model.browsing import Facets
from backstory.model.shelves import Members, Story, ThemeShelf
from backstory.model.themes import LONGEST_NAME, Page, Theme
from backstory.model.wording import count
from backstory.web.markup import markdown
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit

_THEMES, _MEMBERS = 18, 50
_VAULT_LINK = re.compile(r" \[\[[^][\n]+\]\](?= \(n-)")
# As `markup.linked` writes it. Stored text cannot, since its angle brackets are escaped.
_CITATION = re.compile(r' ?\(<a class="id" href="([^"]+)">(([nst])-\w+)</a>\)')


@page("/themes")
def themes(visit: Visit) -> Response:
    return visit.render(
        "themes.html", status=200, projects=visit.call("facets", Facets).projects, **_shelf(visit)
    )


def _shelf(visit: Visit) -> dict[str, object]:
    offset = visit.offset
    filters = {name: visit.query.text(name) for name in ("project", "containing")}
    return {
        "shelf": visit.call("theme_shelf", ThemeShelf, offset=offset, limit=_THEMES, **filters),
        "previous": visit.page_before(_THEMES),
        "is_narrowed": bool(offset or any(filters.values())),
    }


@page("/themes/{id}")
def theme(visit: Visit) -> Response:
    return _about(visit, "theme.html")


@page("/themes/{id}/members")
def members(visit: Visit) -> Response:
    offset = visit.offset
    found = visit.call("theme_members", Members, id=visit.path["id"], offset=offset, limit=_MEMBERS)
    previous = visit.page_before(_MEMBERS)
    return _about(visit, "theme_members.html", members=found, previous=previous)


@page("/themes/{id}/merge")
def choose_to_merge(visit: Visit) -> Response:
    return _about(visit, "theme_merge.html", **_shelf(visit))


def _about(visit: Visit, template: str, /, **values: object) -> Response:
    story = visit.call("note_story", Story, id=visit.path["id"])
    note = story.note
    if note.kind != "theme" or note.status != "current":
        return visit.redirect(url("/notes", note.id))
    common = {"story": story, "note": note, "theme": Page.read(note.text)}
    return visit.render(template, status=200, cited=cited, longest_name=LONGEST_NAME, **common | values)


def cited(body: str) -> Markup:
    """A page's text, with each id in brackets as a small link. Turns are numbered."""
    numbers: dict[str, int] = {}

    def link(found: re.Match[str]) -> str:
        address, id, kind = found.groups()
        label = {"n": "note", "s": "session"}.get(kind) or numbers.setdefault(id, len(numbers) + 1)
        named = f"Turn {label}" if kind == "t" else f"Open {label}"
        return f' <a class="cite" href="{address}" aria-label="{named}" title="{id}">{label}</a>'

    return Markup(_CITATION.sub(link, str(markdown(_VAULT_LINK.sub("", body)))))


@action("/themes/{id}/rename")
def rename(visit: Visit) -> Response:
    renamed = visit.call("rename_theme", Theme, theme=visit.path["id"], name=visit.form["name"])
    return visit.redirect(url("/themes", renamed.id), said="Renamed. Later dreams keep this name.")


@action("/themes/{id}/merge")
def merge(visit: Visit) -> Response:
    others = visit.form.each("other")
    merged = visit.call("merge_themes", Theme, theme=visit.path["id"], others=others)
    return visit.redirect(
        url("/themes", merged.id), said=f"Merged {count(len(others), 'theme')} into this one."
    )


@action("/themes/{id}/split")
def split(visit: Visit) -> Response:
    chosen, name = visit.form.each("member"), visit.form["name"]
    new = visit.call("split_theme", Theme, theme=visit.path["id"], members=chosen, name=name)
    return visit.redirect(url("/themes", new.id), said="Split off into this new theme.")


@action("/themes/{id}/remove")
def remove(visit: Visit) -> Response:
    chosen = visit.form.each("member")
    left = visit.call("remove_from_theme", Theme, theme=visit.path["id"], members=chosen)
    said = f"Took out {count(len(chosen), 'member')}, which no dream puts back."
    return visit.redirect(url("/themes", left.id, "members"), said=said)
