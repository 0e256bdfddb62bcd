import pytest

from tests.repositories.working import Shop


@pytest.fixture
def shop(backend, placed_home, tmp_path):
    return Shop(tmp_path / "shop", backend.open(placed_home, models="none")).begin()
