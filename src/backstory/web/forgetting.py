"""Erase something, with its copies in the vaults, and say what came of it."""

from backstory.model.results import Forgotten
from backstory.model.wording import count
from backstory.web.visits import Visit


def forget(visit: Visit, id: str) -> str:
    erased = visit.call("forget", Forgotten, id=id)
    if clear_copies := visit.visitor.clear_copies:
        erased = clear_copies(erased)
    amounts = {
        "session": erased.sessions,
        "turn": erased.turns,
        "note": erased.notes,
        "vault file": erased.vault_files,
        "backup": erased.backups,
    }
    said = [f"Erased {', '.join(count(amount, noun) for noun, amount in amounts.items() if amount)}."]
    if not erased.scrubbed:
        said.append("The text is still in the store's files: run `backstory forget --scrub`.")
    reach = "The clients' own transcripts, exports and other machines may still hold it."
    return " ".join([*said, reach, *erased.unreached])
