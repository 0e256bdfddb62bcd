import pytest

from bench import replicas
from tests.postgres import programs


@pytest.mark.thorough
@pytest.mark.skipif(not programs(), reason="no PostgreSQL with pgvector is on the PATH")
def test_no_write_is_lost_or_doubled_when_a_replica_is_killed_and_the_database_crashes():
    found = replicas.run(clients=8, seconds=3)

    assert (found["lost"], found["doubled"]) == (0, 0)
    assert found["acknowledged"].keys() == replicas.STORED.keys()
    assert found["replies_by_status"][0] > 0
    assert (found["dreams"], found["embeddings_by_the_job_per_turn"], found["unembedded"]) == (1, 1, 0)
