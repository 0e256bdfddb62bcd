"""The keys to a server."""

from starlette.responses import Response

from backstory.model.errors import AccessError, BackstoryError
from backstory.web.keyring import Keyring
from backstory.web.routes import action, page, url
from backstory.web.visits import Visit


@page("/stores/keys")
def keys(visit: Visit) -> Response:
    return _keys(visit)


def _keys(visit: Visit, secret: str = "", error: BackstoryError | None = None) -> Response:
    keyring = _keyring(visit)
    return visit.render_form(
        "keys.html",
        error,
        keyring=keyring,
        keys=sorted(
            keyring.listed(), key=lambda key: (key.state(visit.now) == "active", key.created), reverse=True
        ),
        secret=secret,
    )


@action("/stores/keys")
def create(visit: Visit) -> Response:
    keyring, form = _keyring(visit), visit.form
    try:
        secret = keyring.create(
            form["name"].strip(),
            stores=tuple(dict.fromkeys(form.each("store"))),
            owner=form.text("owner"),
            role=form.text("role"),
            read_only=form["access"] == "read",
            admin=form["access"] == "admin",
            expires=form.day("expires", end=True),
        )
    except BackstoryError as error:
        return _keys(visit, error=error)
    # No redirect, which would have to carry the secret in an address or a cookie.
    return _keys(visit, secret)


@action("/stores/keys/{id}/revoke")
def revoke(visit: Visit) -> Response:
    key = _keyring(visit).revoke(visit.path["id"])
    return visit.redirect(url("/stores/keys"), said=f"Revoked the key {key.grant.name}.")


def _keyring(visit: Visit) -> Keyring:
    if visit.visitor.keys is None:
        raise AccessError("Keys are managed with an admin's key, or with `backstory keys` on the server.")
    return visit.visitor.keys
