"""The memory behind the SDK's authorization server. Any replica may take any step."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from backstory.model.access import Change, Grant
from backstory.model.errors import AccessError
from backstory.server.team.limits import Rates
from backstory.server.team.oauth.clients import Client
from backstory.store import audit, keys, sign_ins
from backstory.store.database import Store
from backstory.store.sign_ins import LIFETIMES, Kind, SignIn, Token

T = TypeVar("T")

REGISTRATIONS = 60
ISSUES = 60
# Two windows of one client may refresh at the same moment, which is no theft.
RACE = timedelta(seconds=30)
_ENDED = "This token has expired or was revoked. Sign in again."


def _now() -> datetime:
    return datetime.now(UTC)


class Issuer(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, home: Store) -> None:
        self._home = home
        self._registrations = Rates(REGISTRATIONS, over="The server takes at most {} registrations a minute.")
        self._issues = Rates(ISSUES, over="A key may sign in or refresh at most {} times a minute.")

    def grant_of(self, secret: str) -> Grant | None:
        if not secret.startswith(Kind.ACCESS):
            return None
        with self._home.read() as connection:
            token = sign_ins.find_token(connection, Kind.ACCESS, secret, _now())
            grant = _living_grant(connection, token.sign_in) if token else None
        if not (token and grant):
            raise AccessError(_ENDED)
        read_only = grant.read_only or token.sign_in.read_only
        return replace(grant, read_only=read_only, expires=min(token.expires, grant.expires or token.expires))

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        registration = Client.admitted(client_info).model_dump(mode="json", exclude_none=True)
        self._registrations.take("")
        # The SDK answers with this object.
        client_info.client_secret = client_info.client_secret_expires_at = None
        client_info.token_endpoint_auth_method = "none"
        await self._write(lambda to: sign_ins.add_client(to, client_info.client_id, registration, _now()))

    async def get_client(self, client_id: str) -> Client | None:
        found = await self._read(lambda connection: sign_ins.find_client(connection, client_id))
        return Client.model_validate(found) if found else None

    async def authorize(self, client: OAuthClientInformationFull, params: AuthorizationParams) -> str:
        """A request is kept nowhere until a person agrees, so `consent.py` asks without a redirect."""
        raise AuthorizeError("access_denied")

    async def consent(
        self, client: Client, params: AuthorizationParams, grant: Grant, read_only: bool
    ) -> str:
        """Return the code."""
        self._issues.take(grant.id)
        sign_in = SignIn(secrets.token_hex(12), client.client_id, grant.id, read_only)
        terms = params.model_dump(mode="json", exclude={"state", "scopes", "resource"})

        def save(connection: Connection) -> str:
            sign_ins.keep_client(connection, client.client_id)
            audit.add_change(
                connection, Change(_now(), grant.id, grant.owner, grant.role, "sign_in", (grant.id,))
            )
            return sign_ins.add_token(connection, Kind.CODE, sign_in, _now(), **terms)

        return await self._write(save)

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        if not (token := await self._find(Kind.CODE, authorization_code)):
            return None
        return AuthorizationCode(code=authorization_code, **_fields(token), **token.terms)

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> RefreshToken | None:
        token = await self._find(Kind.REFRESH, refresh_token)
        return RefreshToken(token=refresh_token, **_fields(token)) if token else None

    async def load_access_token(self, token: str) -> AccessToken | None:
        found = await self._find(Kind.ACCESS, token)
        return AccessToken(token=token, **_fields(found)) if found else None

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        return await self._exchange(Kind.CODE, authorization_code.code, authorization_code.subject)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return await self._exchange(Kind.REFRESH, refresh_token.token, refresh_token.subject)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        if found := await self._find(
            Kind.ACCESS if isinstance(token, AccessToken) else Kind.REFRESH, token.token
        ):
            await self._write(lambda connection: sign_ins.end(connection, found.sign_in))

    async def _exchange(self, kind: Kind, secret: str, key: str | None) -> OAuthToken:
        self._issues.take(key or "")
        if issued := await self._write(lambda connection: _exchanged(connection, kind, secret)):
            return issued
        raise TokenError("invalid_grant", "It was used already, or its key has ended. Sign in again.")

    async def _find(self, kind: Kind, secret: str) -> Token | None:
        return await self._read(lambda connection: sign_ins.find_token(connection, kind, secret, _now()))

    async def _read(self, find: Callable[[Connection], T]) -> T:
        def read() -> T:
            with self._home.read() as connection:
                return find(connection)

        return await run_in_threadpool(read)

    async def _write(self, change: Callable[[Connection], T]) -> T:
        def write() -> T:
            with self._home.write() as connection:
                return change(connection)

        return await run_in_threadpool(write)


def _exchanged(connection: Connection, kind: Kind, secret: str) -> OAuthToken | None:
    """Writes to a store take turns, so only the first replica that gets a secret finds it unspent."""
    now = _now()
    token = sign_ins.find_token(connection, kind, secret, now)
    if not (token and _living_grant(connection, token.sign_in)):
        return None
    if token.spent:
        if kind is Kind.CODE or now - token.spent > RACE:  # somebody has a copy
            sign_ins.end(connection, token.sign_in)
        return None
    sign_ins.spend(connection, secret, now)
    return OAuthToken(
        access_token=sign_ins.add_token(connection, Kind.ACCESS, token.sign_in, now),
        refresh_token=sign_ins.add_token(connection, Kind.REFRESH, token.sign_in, now),
        expires_in=int(LIFETIMES[Kind.ACCESS].total_seconds()),
    )


def _living_grant(connection: Connection, sign_in: SignIn) -> Grant | None:
    key = keys.key_by_id(connection, sign_in.key)
    return key.grant if key.state(_now()) == "active" else None


def _fields(token: Token) -> dict[str, Any]:
    whose = {"client_id": token.sign_in.client, "subject": token.sign_in.key}
    return whose | {"scopes": [], "expires_at": int(token.expires.timestamp())}
