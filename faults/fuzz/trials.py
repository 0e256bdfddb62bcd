"""Trying inputs on a target, with or without atheris."""

import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from backstory.model.errors import InputError
from faults.fuzz.mutation import mutated_lines, scrambled, words_in
from faults.fuzz.targets import SOURCE, Target


def fault_in(job: Callable[[bytes, Path], object], data: bytes, folder: Path) -> str | None:
    """Name what came out, and where, unless it was nothing or one of our clear errors."""
    try:
        job(data, folder)
    except InputError:
        pass
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        last = [frame for frame in frames if Path(frame.filename).is_relative_to(SOURCE)][-1:] or frames[-2:]
        return (
            f"{type(error).__name__} in {Path(last[0].filename).name}:{last[0].lineno}: {str(error)[:300]!a}"
        )
    return None


def mutator(target: Target, guided: Callable[[bytes], bytes] | None = None) -> Callable[[bytes, int], bytes]:
    """`guided` is the fuzzer's own way to change bytes, which takes every other turn."""
    words = words_in(target.files)

    def mutate(data: bytes, seed: int) -> bytes:
        random = Random(seed)

        def scramble(part: bytes) -> bytes:
            return guided(part) if guided and random.random() < 0.5 else scrambled(part, random, words)

        return mutated_lines(data, random, words, scramble) if target.is_json else scramble(data)

    return mutate


def unguided(target: Target, seeds: list[bytes], seed: int, count: int) -> Iterator[bytes]:
    """Yield inputs that lie one or two changes from a seed."""
    random, mutate = Random(seed), mutator(target)
    for number in range(count):
        data = mutate(random.choice(seeds), random.getrandbits(32))
        yield mutate(data, random.getrandbits(32)) if number % 2 else data
