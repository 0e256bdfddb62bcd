"""The web app: server-rendered pages under /ui, for one person or for a team.

To add a page, put a module in `pages/`, where it is found by itself:

    @page("/notes/{id}")
    def note(visit: Visit) -> Response:
        detail = visit.call("show", Detail, id=visit.path["id"])
        return visit.render("note.html", note=detail.note)

    @action("/notes/{id}/archive")
    def archive(visit: Visit) -> Response:
        visit.call("archive", Note, id=visit.path["id"], version=visit.form.number("version"))
        return visit.redirect(url("/notes"), said="Archived.")

- A page reaches data only through `visit.call`, so that a key's rights hold. A `BackstoryError` that it
  lets out becomes an error page. It erases with `forgetting.forget`, which clears the vaults too.
- Its template extends `base.html` and imports `macros.html`, whose `form` carries the token that an
  action asks for. It is listed in `navigation.py`.
- Its own style and script go in `static/`, named in the template's `head` block. The
  Content-Security-Policy refuses inline scripts, event attributes and `style` attributes.
- Stored text is escaped wherever it is printed. `markup.py` and `wording.py` have the filters.
"""
