"""OAuth for MCP clients: built in, or with tokens from the team's own provider."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.routing import Route

from backstory.server.team.oauth import discovery
from backstory.server.team.oauth.consent import consent_route
from backstory.server.team.oauth.endpoints import client_routes
from backstory.server.team.oauth.issuer import Issuer
from backstory.server.team.oauth.provider_tokens import ProviderTokens
from backstory.server.team.team import Team


def offer_oauth(team: Team) -> tuple[list[Route], Callable[[Request], str]]:
    """Teach the team its tokens. Return the routes that need no caller, and the challenge of a 401."""
    settings = team.settings.server
    routes = discovery.resource_routes(settings)
    if settings.provider:
        team.verifiers.append(ProviderTokens(settings.provider).grant_of)
    elif settings.oauth:
        issuer = Issuer(team.home)
        team.verifiers.append(issuer.grant_of)
        routes += [
            discovery.issuer_route(settings),
            consent_route(team, issuer),
            *client_routes(issuer, settings),
        ]
    else:
        return [], lambda _: discovery.BEARER
    return routes, partial(discovery.challenge, settings)
