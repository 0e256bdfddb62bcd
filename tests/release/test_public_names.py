"""A line never leaves public.txt: somebody's program may rest on it."""

import pytest

from tests.release.surface import promised, public


@pytest.fixture(scope="module")
def names():
    return public()


def test_every_name_that_was_released_is_still_there(names):
    assert sorted(promised() - names) == []


def test_nothing_becomes_public_by_accident(names):
    assert sorted(names - promised()) == [], "If these are to stay, run `python -m tests.release.surface`."
