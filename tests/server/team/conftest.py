import pytest

from tests.serving import serving_folder


@pytest.fixture
def served(home):
    with serving_folder(home / "backstory", models="none") as one:
        yield one


@pytest.fixture(params=["sqlite", "postgres"])
def replicas(request, home):
    """On PostgreSQL they have no folder in common."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    with (
        serving_folder(home / "backstory", database=url, models="none") as one,
        serving_folder(home / ("other" if url else "backstory"), database=url, models="none") as two,
    ):
        yield one, two
