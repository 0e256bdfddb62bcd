"""Campaigns that break Backstory on purpose. `python -m faults` runs them: see docs/reliability.md.

A campaign is a module of this package with a docstring and a function

    def campaign(folder: Path, seed: int) -> Mapping[str, object]

It works in the empty `folder`, returns its counts, and raises where a promise is broken.
"""

import os
from pathlib import Path

_CLIENT_VARIABLES = ("CLAUDE", "CODEX_", "GEMINI_", "OPENCODE_", "ANTHROPIC_", "OPENAI_", "BACKSTORY_")


class BrokenPromiseError(AssertionError):
    """The product did not hold up."""


def expect(held: object, otherwise: str) -> None:
    if not held:
        raise BrokenPromiseError(otherwise)


def live_in(home: Path) -> None:
    """Make `home` this process's home folder, so that no campaign reaches the real one."""
    # Models and compiled redaction rules stay where they are.
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    for name in list(os.environ):
        if name.startswith((*_CLIENT_VARIABLES, "XDG_DATA", "XDG_CONFIG")):
            del os.environ[name]
    home.mkdir(parents=True, exist_ok=True)
    os.environ.update(HOME=str(home), USERPROFILE=str(home), BACKSTORY_HOME=str(home / "backstory"))
