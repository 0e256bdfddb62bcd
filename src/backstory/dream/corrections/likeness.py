"""Whether two sayings ask for the same thing."""

from backstory.dream.corrections.sayings import Saying
from backstory.model.errors import ModelError
from backstory.recall import word_vectors
from backstory.recall.models import Models
from backstory.recall.terms import terms_of
from backstory.recall.vectors import Matrix

# The transformer's nearness is 1 between a question and its answer. The coarse one is a cosine.
NEAR, NEAR_COARSELY = 1.25, 0.55
# A word's vector lies close to that of its opposite.
_ALTERNATIVES = frozenset(
    terms_of(
        "single double tabs spaces short long small large big light dark uppercase lowercase sync async"
        " public private absolute relative local remote british american staging production"
        " squash merge rebase"
    )
)


class Likeness:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._vectors: dict[str, Matrix] = {}

    def agrees(self, one: Saying, other: Saying) -> bool:
        shared = {*one.wanted} & {*other.wanted} | {*one.avoided} & {*other.avoided}
        if not shared or one.opposes(other):
            return False
        fewer, more = sorted((set(one.about), set(other.about)), key=len)
        if fewer <= more and len(more) <= len(fewer) + 1:
            return True
        # "Never push to main" and "never push to the mirror" differ in just the word that matters.
        swaps_a_word = len(fewer) == len(more) and len(fewer - more) == 1
        if swaps_a_word and not _are_synonyms(*(fewer ^ more)):
            return False
        return self._is_near(one.text, other.text)

    def contradicts(self, one: Saying, other: Saying) -> bool:
        shared = set(one.about) & set(other.about)
        return one.opposes(other) and 2 * len(shared) >= max(len(one.about), len(other.about))

    def _is_near(self, *texts: str) -> bool:
        try:
            if fine := self._models.fine():
                for text in set(texts) - self._vectors.keys():
                    self._vectors[text] = fine.of_texts([text])[0]
                return bool(fine.scaled(self._vectors[texts[0]] @ self._vectors[texts[1]]) >= NEAR)
        except ModelError as error:
            self._models.do_without(error)
        first, second = word_vectors.embed([text.lower() for text in texts])
        return bool(first @ second >= NEAR_COARSELY)


def _are_synonyms(*words: str) -> bool:
    if _ALTERNATIVES.issuperset(words) or any(map(str.isdigit, "".join(words))):
        return False
    first, second = word_vectors.embed(words)
    return bool(first @ second >= 0.3)
