"""Read a mistyped word as the stored word that it is one slip away from."""

from collections.abc import Callable, Iterable
from string import ascii_lowercase

from backstory.recall.terms import stem

Frequencies = Callable[[list[str]], dict[str, int]]

SHORTEST, LONGEST = 4, 20
MOST_WORDS = 3


def corrections(frequencies: Frequencies, unknown: Iterable[str]) -> dict[str, str]:
    """Return the likeliest term for some of these words, none of which the store holds."""
    doubtful = [word for word in unknown if SHORTEST <= len(word) <= LONGEST and word.isascii()]
    found = {}
    for word in doubtful[:MOST_WORDS]:
        if counts := frequencies(list({stem(near) for near in _one_slip_from(word)})):
            found[word] = max(sorted(counts), key=counts.__getitem__)
    return found


def _one_slip_from(word: str) -> set[str]:
    """The first letter is seldom wrong, and changing it mostly makes another word."""
    splits = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    swapped = {left + right[1] + right[0] + right[2:] for left, right in splits if len(right) > 1}
    missed = {left + letter + right for left, right in splits for letter in ascii_lowercase}
    if len(word) == SHORTEST:
        return swapped | missed
    extra = {left + right[1:] for left, right in splits if right}
    wrong = {left + letter + right[1:] for left, right in splits if right for letter in ascii_lowercase}
    return swapped | missed | extra | wrong
