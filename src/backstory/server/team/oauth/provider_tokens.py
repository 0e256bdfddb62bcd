"""Tokens that the team's own provider has signed."""

import time
from datetime import UTC, datetime
from typing import Any

import jwt

from backstory.model.access import Grant
from backstory.model.errors import AccessError, StoreError
from backstory.model.scopes import LOCAL_OWNER
from backstory.server.team.faults import Refusal, log
from backstory.settings.serving import Provider
from backstory.store.keys import hashed
from backstory.version import __version__

# The provider is asked no more often, whether for a key that a token names or after a failure.
PAUSE_SECONDS = 5
_LEEWAY_SECONDS = 30
_LONGEST_OWNER = 100
# None with a shared secret: the provider's keys are public.
_ALGORITHMS = ["EdDSA", *(kind + bits for kind in ("RS", "PS", "ES") for bits in ("256", "384", "512"))]
_DOWN = "The server cannot get the keys of the team's sign-in provider just now. Try again shortly."
_FAULTS = {
    jwt.ExpiredSignatureError: "This token has expired. Sign in again.",
    jwt.InvalidAudienceError: "This token is for another audience than server.provider.audience.",
    jwt.InvalidIssuerError: "This token is from another issuer than server.provider.issuer.",
    jwt.MissingRequiredClaimError: "This token lacks one of the claims exp, iss and aud.",
}


class _SigningKeys(jwt.PyJWKClient):
    """Tells a provider that is down from a token that is bad, and does not make each request wait for it."""

    _failed_at = float("-inf")

    def fetch_data(self) -> Any:
        if time.monotonic() - self._failed_at > PAUSE_SECONDS:
            try:
                return super().fetch_data()
            except (jwt.PyJWTError, OSError, ValueError) as error:
                self._failed_at = time.monotonic()
                log.error("provider failed", extra={"fields": {"cause": type(error).__name__}})
        raise Refusal(503, StoreError(_DOWN), {"Retry-After": str(PAUSE_SECONDS)})


class ProviderTokens:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._keys = _SigningKeys(
            provider.jwks_url,
            headers={"User-Agent": f"backstory/{__version__}"},
            lifespan=300,
            timeout=3,
            cooldown_duration=PAUSE_SECONDS,
        )

    def grant_of(self, token: str) -> Grant | None:
        if token.count(".") != 2:
            return None
        claims, provider = self._claims(token), self._provider
        owner, groups = self._owner(claims), claims.get(provider.groups_claim)
        groups = groups if isinstance(groups, list) else [groups]
        members = next((one for one in provider.members if one.group in (None, *groups)), None)
        if not members:
            why = "You are signed in, but in no group that has access here (server.provider.members)."
            raise Refusal(403, AccessError(why))
        return Grant(
            f"p-{hashed(f'{owner} {members.role}')[:12]}",
            owner,
            owner,
            members.stores,
            members.role,
            read_only=members.read_only,
            admin=members.admin,
            expires=_expiry(claims),
        )

    def _claims(self, token: str) -> dict[str, Any]:
        try:
            return jwt.decode(
                token,
                self._keys.get_signing_key_from_jwt(token),
                _ALGORITHMS,
                {"require": ["exp", "iss", "aud"]},
                audience=self._provider.audience,
                issuer=self._provider.issuer,
                leeway=_LEEWAY_SECONDS,
            )
        except jwt.PyJWTError as error:  # its own words may quote the token
            raise AccessError(
                _FAULTS.get(type(error), "This is no valid token of the team's provider.")
            ) from None

    def _owner(self, claims: dict[str, Any]) -> str:
        claim = self._provider.owner_claim
        owner = claims.get(claim)
        if not (
            isinstance(owner, str) and owner.strip() and len(owner) <= _LONGEST_OWNER and owner.isprintable()
        ):
            why = f"The token's `{claim}` must be a name of 1 to {_LONGEST_OWNER} characters."
        elif owner.strip() == LOCAL_OWNER:
            why = f"The owner `{LOCAL_OWNER}` is the server's own user, and no provider can name it."
        elif claim == "email" and claims.get("email_verified") in (False, "false"):
            why = "The provider has not verified this email address."
        else:
            return owner
        raise Refusal(403, AccessError(why))


def _expiry(claims: dict[str, Any]) -> datetime:
    try:
        return datetime.fromtimestamp(int(claims["exp"]), UTC)
    except (ValueError, OverflowError, OSError):
        raise AccessError("This token's `exp` is no date. The provider must give it in seconds.") from None
