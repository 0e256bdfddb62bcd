"""Dream with chosen steps, through the real engine."""

from backstory.dream.run import Choice
from backstory.model.dreams import Dream
from backstory.operations.dreaming import dream_with


def dreamed(transport, *steps, apply=True, again=False, steering=""):
    """Return the dream, with the state of each change."""
    found = dream_with(transport.context, steps, Choice(again=again), steering)
    return transport.call("apply_dream", Dream, id=found.id) if apply else found


def dream(transport, *steps, **options):
    """Return what the steps proposed and the engine kept. `again` reads dreamed sessions too."""
    found = dreamed(transport, *steps, **options)
    assert [one.why for one in found.changes if one.state == "skipped"] == []
    return [one.change for one in found.changes]
