"""What a client may register as."""

from typing import Self

from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import DEFAULT_GRANT_TYPES, OAuthClientInformationFull
from pydantic import AnyUrl

from backstory.transport.over_http import is_loopback

_LONGEST_NAME = 80
_MOST_REDIRECTS = 10
# Any other scheme belongs to an app, such as cursor://.
_NO_APPS = (
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "http",
    "javascript",
    "vbscript",
    "ws",
    "wss",
)


class Client(OAuthClientInformationFull):
    @classmethod
    def admitted(cls, asked: OAuthClientInformationFull) -> Self:
        """Keep only what is used. A secret that anybody can get proves nothing, so PKCE stands for it."""
        redirects = asked.redirect_uris or []
        if len(redirects) > _MOST_REDIRECTS or not all(map(_may_redirect_to, redirects)):
            raise RegistrationError(
                "invalid_redirect_uri",
                f"Give at most {_MOST_REDIRECTS} redirect URIs: https, http on loopback or an app's own "
                "scheme, without a fragment or a user.",
            )
        name = "".join(letter if letter.isprintable() else " " for letter in asked.client_name or "")
        return cls(
            client_id=asked.client_id,
            client_name=" ".join(name.split())[:_LONGEST_NAME],
            redirect_uris=redirects,
            grant_types=[kind for kind in DEFAULT_GRANT_TYPES if kind in asked.grant_types],
            token_endpoint_auth_method="none",
        )

    def validate_scope(self, requested_scope: str | None) -> None:
        """The key says what a token may do, whichever scopes a client is used to asking for."""

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        # A program on the person's machine listens on whichever port is free (RFC 8252, 7.3).
        registered = map(_but_port, self.redirect_uris or [])
        if redirect_uri and is_local(redirect_uri) and _but_port(redirect_uri) in registered:
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


def is_local(uri: AnyUrl) -> bool:
    return uri.scheme == "http" and is_loopback((uri.host or "").strip("[]"))


def _may_redirect_to(uri: AnyUrl) -> bool:
    is_plain = uri.fragment is None and not uri.username and not uri.password
    return is_plain and (is_local(uri) or uri.scheme not in _NO_APPS)


def _but_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return uri.scheme, uri.username, uri.password, uri.host, uri.path, uri.query, uri.fragment
