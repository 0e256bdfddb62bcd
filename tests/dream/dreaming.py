"""Dream with chosen steps, through the real engine."""

import pytest

from backstory.dream.run import Choice
from backstory.model.dreams import Dream
from backstory.operations.dreaming import run_for

SQLITE = pytest.mark.backends("sqlite")
both = pytest.mark.backends("sqlite", "postgres")
"""For the tests that between them reach each statement of a step."""


def dreamed(transport, *steps, apply=True, again=False, steering=""):
    """Return the dream, with the state of each change."""
    id = run_for(transport.context, Choice(again=again, steering=steering)).dream(lambda _: steps)
    return transport.call("apply_dream" if apply else "show_dream", Dream, id=id)


def dream(transport, *steps, **options):
    """Return what the steps proposed and the engine kept. `again` reads dreamed sessions too."""
    found = dreamed(transport, *steps, **options)
    assert [one.why for one in found.changes if one.state == "skipped"] == []
    return [one.change for one in found.changes]
