from typing import Annotated, Self

from pydantic import Field, model_validator

from backstory.settings.section import Section

Positive = Annotated[int, Field(gt=0)]
Name = Annotated[str, Field(min_length=1)]
# What is fetched from there decides who gets in, so it needs TLS beyond this machine.
SecureUrl = Annotated[
    str, Field(pattern=r"^(https://[\w.\[\]:-]+|http://(localhost|127\.0\.0\.1):\d+)(/\S*)?$")
]


class Members(Section):
    """What a group of the provider's may do: `[[server.provider.members]]`."""

    group: Name | None = None
    """None stands for everybody whom the provider gives a token."""
    stores: Annotated[
        tuple[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}$")], ...], Field(min_length=1)
    ]
    role: Name | None = None
    read_only: bool = False
    admin: bool = False

    @model_validator(mode="after")
    def _agent_or_admin(self) -> Self:
        if self.role and self.admin:
            raise ValueError("members with a role are agents, and cannot be admins")
        return self


class Provider(Section):
    """The team's own OAuth provider: `[server.provider]`."""

    issuer: SecureUrl
    audience: Name
    jwks_url: SecureUrl
    owner_claim: Name = "sub"
    groups_claim: Name = "groups"
    scopes: tuple[Name, ...] = ()
    """What clients are told to ask the provider for."""
    members: Annotated[tuple[Members, ...], Field(min_length=1)]
    """The first that fits a token counts."""


class Serving(Section):
    """What `backstory serve` listens on and allows: `[server]`."""

    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    url: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+/?$")] | None = None
    """Where clients reach it, if that is behind a proxy."""
    names: tuple[str, ...] = ()
    """Other host names by which clients may reach it."""
    requests_per_minute: Annotated[int, Field(ge=0)] = 6000
    """For each key, on each replica. 0 lifts the limit."""
    body_megabytes: Positive = 32
    import_megabytes: Positive = 1024
    batch: Positive = 10_000
    """The most turns, or other items of one list, in a request."""
    oauth: bool = True
    """Whether clients may sign in with the built-in OAuth. A `provider` takes its place."""
    provider: Provider | None = None
    mem0_me: dict[Name, Name] = Field(default_factory=dict)
    """By a key's owner, the `user_id` that stands for that person in Mem0's API."""
