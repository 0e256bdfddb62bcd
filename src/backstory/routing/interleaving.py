from collections.abc import Iterable
from itertools import chain, zip_longest

from backstory.model.results import Hit


def by_rank(rankings: Iterable[list[Hit]], limit: int) -> list[Hit]:
    """Interleave them, since the scores of two stores do not compare."""
    unique: dict[str, Hit] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*rankings))):
        unique.setdefault(hit.id, hit)
    return list(unique.values())[:limit]
