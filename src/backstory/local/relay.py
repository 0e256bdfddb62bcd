"""What a hook's process passes on: its client, its surroundings and its payload. Hooks import this."""

import os

PAYLOAD_BYTES = 16 * 2**20

# The resident may have been started by a client that stripped the variables which say where transcripts are.
_PLACES = (
    "HOME",
    "USERPROFILE",
    "APPDATA",
    "_CONFIG_DIR",
    "_STATE_DIR",
    "OPENCLAW_PROFILE",
    "_DB",
    "_PLUGIN_ROOT",
)
_CHOICES = ("BACKSTORY_AGENT", "BACKSTORY_QUIET")


class Relay:
    def __init__(
        self, client: str, program: str, began: float, deadline: float, env: dict[str, str], payload: bytes
    ) -> None:
        self.client, self.program, self.env, self.payload = client, program, env, payload
        self.began, self.deadline = began, deadline

    def packed(self) -> bytes:
        fields = [self.client, self.program, self.began, self.deadline, *map("=".join, self.env.items())]
        return b"".join(os.fsencode(f":{field}\0") for field in fields) + b"\0" + self.payload


def unpacked(body: bytes) -> Relay:
    head, _, payload = body.partition(b"\0\0")
    client, program, began, deadline, *variables = (field[1:] for field in os.fsdecode(head).split("\0"))
    env = dict(pair.split("=", 1) for pair in variables)
    return Relay(client, program, float(began), float(deadline), env, payload)


def surroundings() -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if name.endswith(_PLACES + _CHOICES)}
