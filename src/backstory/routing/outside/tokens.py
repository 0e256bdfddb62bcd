"""A source's tokens: in a file of their own, and in nothing that is printed."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from backstory.model.redaction import REDACTED, redact
from backstory.settings.sources import Source

# A shorter value is a port or a switch, and hiding it would garble ordinary text.
_SHORTEST = 8


@dataclass(frozen=True, slots=True)
class Tokens:
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    def hidden_in(self, text: str, source: Source) -> str:
        """A server may repeat a token, as in the message that refuses it."""
        values = [*self.variables.values(), *self.headers.values()]
        values += [value.rpartition(" ")[2] for value in self.headers.values()]
        values += [value for _, value in parse_qsl(urlsplit(source.url or "").query)]
        for value in sorted(values, key=len, reverse=True):
            text = text.replace(value, REDACTED) if len(value) >= _SHORTEST else text
        return redact(text)

    def as_saved(self, source: Source) -> str:
        return json.dumps({"for": _server_of(source), "variables": self.variables, "headers": self.headers})


def token_file(data: Path, name: str) -> Path:
    return data / "sources" / f"{name}.json"


def saved_tokens(data: Path, name: str, source: Source) -> Tokens:
    """They go only to the server that they were given for, whatever the settings have come to say."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        saved = json.loads(token_file(data, name).read_bytes())
        if saved["for"] == _server_of(source):
            return Tokens(saved["variables"], saved["headers"])
    return Tokens()


def _server_of(source: Source) -> str:
    return hashlib.sha256(json.dumps(source.url or source.command).encode()).hexdigest()
