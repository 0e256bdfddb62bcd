from backstory.clients.base import Machine
from backstory.local.ingest import ingest
from backstory.local.store_check import reindex_all
from backstory.settings import Settings
from tests.residents import write_session


def test_a_session_outlasts_its_transcript_an_ingest_and_a_new_index(transport, memory, home):
    def take():
        ingest(transport, Machine(home), Settings(commits=False), words_only=True)

    path = write_session(home, "a", "Move the refund webhook")
    take()

    path.unlink()
    take()
    reindex_all(home / "backstory")

    assert [hit.text for hit in memory.search("refund webhook")][:1] == ["Move the refund webhook"]
