import pytest

from tests.sessions import Desk


@pytest.fixture
def desk(transport):
    return Desk(transport)
