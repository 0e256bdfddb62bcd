"""Candidates by meaning, where they come from HNSW."""

from contextlib import closing
from random import Random

import numpy as np
import pytest

from backstory import Memory
from backstory.model.scopes import Caller
from backstory.recall import meanings, word_vectors
from backstory.recall.catalog import Catalog
from backstory.recall.vectors import best
from backstory.store import backend
from backstory.store.copying import copy_store
from backstory.transport.in_process import InProcess
from tests.turns import turn

TOPICS = [
    "cat dog puppy kitten vet leash paw fur bark purr",
    "train ticket station platform railway delay carriage conductor track timetable",
    "invoice payment tax refund receipt budget salary debt loan bank",
    "oven bread flour yeast dough butter sugar recipe bake cake",
    "compiler linker parser syntax bug stack thread kernel cache pointer",
    "rain storm cloud thunder wind snow frost sunshine fog hail",
]


def sentences(count, seed):
    dice = Random(seed)
    return [" ".join(dice.sample(" ".join(dice.sample(TOPICS, 2)).split(), 6)) for _ in range(count)]


@pytest.fixture(scope="module")
def store(postgres, tmp_path_factory):
    """Half of its graph is built whole, by a copy, and half grows a write at a time."""
    turns = [turn(text) for text in sentences(1600, 0)]
    with (
        postgres.database() as name,
        closing(InProcess.open(tmp_path_factory.mktemp("first"), Caller())) as first,
        closing(InProcess.open(postgres.url(name), Caller())) as second,
    ):
        Memory(first).record(turns[:800])
        copy_store(first.context.store, second.context.store)
        Memory(second).record(turns[800:])
        yield second.context.store


@pytest.fixture
def nearest(store, monkeypatch):
    """Return the share of the exactly nearest ten that is found, and how often the graph was scanned."""
    monkeypatch.setattr(meanings, "MOST_COMPARED", 100)
    monkeypatch.setattr(meanings, "SIFTED", 150)

    def found(allow, *, indexed=True):
        with store.read() as connection:
            # A table this small is otherwise sorted whole.
            connection.exec_driver_sql("SET LOCAL enable_sort = off")
            catalog, nothing = Catalog(), np.zeros(0, np.int64)
            catalog.catch_up(connection, 0, nothing)
            known = meanings.Meanings(catalog)
            known.catch_up(connection, nothing)
            known.connection, shares = connection if indexed else None, []
            scans = "SELECT pg_stat_get_xact_numscans('ix_signs'::regclass)"
            before = connection.exec_driver_sql(scans).scalar()
            for query in known.centred(word_vectors.embed(sentences(20, 1))):
                cosines = known.cosines(query, np.arange(catalog.passages.rows))
                allowed = catalog.passages.alive & allow(cosines)
                ids, its = known.nearest(query, allowed, 10)
                assert allowed[ids].all()
                shares.append(np.sum(its >= cosines[allowed][best(cosines[allowed], 10)].min() - 1e-5) / 10)
            return np.mean(shares), connection.exec_driver_sql(scans).scalar() - before

    return found


def every(step):
    return lambda cosines: np.arange(len(cosines)) % step == 0


def test_the_indexed_model_is_the_one_that_every_passage_has():
    assert (backend.INDEXED_MODEL, backend.INDEXED_WIDTH) == (word_vectors.MODEL, word_vectors.WIDTH)


@pytest.mark.parametrize("step", [1, 3])
def test_the_graph_finds_what_exact_search_finds(nearest, step):
    share, scans = nearest(every(step))

    assert scans == 20
    assert share >= 0.98


def test_a_filter_that_leaves_few_is_searched_exactly(nearest):
    assert nearest(every(20)) == (1, 0)


def test_a_filter_that_bars_all_that_is_near_loses_nothing_by_the_graph(nearest):
    def far(cosines):
        return cosines < np.median(cosines)

    (through_graph, scans), (without, _) = nearest(far), nearest(far, indexed=False)

    assert scans == 20
    assert through_graph == without > 0.5
