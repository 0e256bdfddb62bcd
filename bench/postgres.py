"""Search on PostgreSQL as a store grows: `python -m bench.postgres build DATA`, then `measure DATA`."""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, median

import numpy as np
import psutil
from sqlalchemy import delete

from backstory import BackstoryError, Memory
from backstory.local.evaluation.measures import HITS, turn_scores
from backstory.local.evaluation.questions import Question, sampled
from backstory.local.evaluation.report import latency_of
from backstory.model.locations import Location, with_store
from backstory.model.scopes import Caller
from backstory.recall.catalog import Catalog
from backstory.recall.meanings import MOST_COMPARED, Meanings
from backstory.recall.query import read_query
from backstory.recall.vectors import best
from backstory.store.backend import INDEXED_MODEL
from backstory.store.copying import copy_store
from backstory.store.database import Store
from backstory.store.schema import vectors
from backstory.transport.in_process import InProcess
from bench.haystack import core_and_topics, filler
from bench.results import Figures, machine, number, save, table
from bench.scale import REFERENCE, ROUNDS, SIZES, grow
from bench.systems.install import WORK
from tests.postgres import Server, programs

NEAREST = (10, 100)
_PARTS = """
    SELECT CASE WHEN relname IN ('postings', 'terms') THEN 'word index'
        WHEN relname = 'signs' THEN 'HNSW' WHEN relname IN ('turns', 'passages', 'vectors') THEN relname
        ELSE 'other' END, sum(pg_total_relation_size(oid))
    FROM pg_class WHERE relkind = 'r' AND relnamespace = quote_ident(current_schema())::regnamespace
    GROUP BY 1 ORDER BY 2 DESC
"""


@contextmanager
def database(options: argparse.Namespace) -> Iterator[str]:
    """Yield the given URL, or that of a kept server with a quarter of a small machine's memory."""
    if options.database:
        yield options.database
        return
    if not programs():
        sys.exit("Put PostgreSQL with pgvector on the PATH, or give --database.")
    server = Server(options.keep / "server", ("shared_buffers=2GB", "max_wal_size=4GB"))
    with ExitStack() as stack:
        if not (server.folder / "postmaster.pid").exists():
            server.start()
            stack.callback(server.stop)
        yield server.url()


def store_url(url: str, size: int) -> str:
    return with_store(url, f"bench-{size}")


def build(options: argparse.Namespace, url: str) -> None:
    """Grow the store in SQLite, and copy each size into one database. What is built already is kept."""
    core, topics = core_and_topics(options.data)
    every = itertools.chain(core.turns, filler(topics, core, 0))
    is_grown = all((options.keep / f"sqlite/{size}.json").is_file() for size in options.sizes)
    if not is_grown:
        turns = list(itertools.islice(every, options.sizes[-1]))
        grow("backstory", turns, options.sizes, options.keep / "sqlite", float("inf"))
    for size in options.sizes:
        if not (stamp := options.keep / f"copied-{size}.json").is_file():
            print(f"Copying {size:,} turns", file=sys.stderr)
            with (
                closing(Store(options.keep / f"sqlite/{size}")) as source,
                closing(Store(store_url(url, size))) as target,
            ):
                start = time.perf_counter()
                copy_store(source, target)
                stamp.write_text(json.dumps(time.perf_counter() - start), encoding="utf-8")


@contextmanager
def opened(location: Location) -> Iterator[tuple[Memory, Figures]]:
    """Open a store as a new replica finds it, without the transformer's vectors from earlier searches."""
    with closing(InProcess.open(location, Caller())) as transport:
        with transport.context.store.write() as connection:
            connection.execute(delete(vectors).where(vectors.c.model != INDEXED_MODEL))
        transport.context.searcher.models.fine()
        before, start = psutil.Process().memory_info().rss, time.perf_counter()
        transport.context.searcher.warm()
        grown = psutil.Process().memory_info().rss - before
        yield Memory(transport), {"load_seconds": time.perf_counter() - start, "load_mb": grown / 1e6}


def ask(memory: Memory, question: Question) -> tuple[float, float]:
    """Return recall@10, and milliseconds."""
    start = time.perf_counter()
    hits = memory.search(question.text, now=question.time, limit=HITS)
    milliseconds = (time.perf_counter() - start) * 1000
    return turn_scores(question, [hit.source_id or hit.id for hit in hits])["recall@10"], milliseconds


def interleaved(locations: list[Location], questions: list[Question]) -> list[Figures]:
    """Ask the stores each question in turn, so that whatever else the machine does slows all alike."""
    with ExitStack() as stack:
        memories, loads = zip(*(stack.enter_context(opened(one)) for one in locations), strict=True)
        cold, *warm = np.array(
            [[[ask(memory, one) for memory in memories] for one in questions] for _ in range(1 + ROUNDS)]
        )
    return [
        load
        | {
            "recall@10": fmean(cold[:, at, 0]),
            "cold_ms": median(cold[:, at, 1]),
            "warm_ms": median(times := np.concatenate(warm)[:, at, 1].tolist()),
            "warm_p95_ms": latency_of(times).p95,
        }
        for at, load in enumerate(loads)
    ]


def against_exact(url: str, questions: list[Question]) -> Figures:
    """The share of the exactly nearest passages that HNSW finds, and that a scan of all signs does."""
    with closing(Store(url)) as store, store.read() as connection:
        catalog, nothing = Catalog(), np.zeros(0, np.int64)
        catalog.catch_up(connection, 0, nothing)
        meanings = Meanings(catalog)
        meanings.catch_up(connection, nothing)
        scans = "SELECT pg_stat_get_xact_numscans('ix_signs'::regclass)"
        scanned = connection.exec_driver_sql(scans).scalar_one()
        alive, shares = catalog.passages.alive, {}
        ids = np.flatnonzero(alive)
        for question in questions:
            query = read_query(connection, catalog, question.text, datetime.now(UTC), words_only=False)
            meaning = meanings.centred(query.meaning)
            exact = np.concatenate([meanings.cosines(meaning, part) for part in np.array_split(ids, 50)])
            for way, through in (("hnsw", connection), ("scan", None)):
                meanings.connection = through
                found, _ = meanings.nearest(meaning, alive, max(NEAREST))
                for count in NEAREST:
                    shares.setdefault(f"{way}@{count}", []).append(
                        np.isin(ids[best(exact, count)], found).mean()
                    )
        taken = connection.exec_driver_sql(scans).scalar_one() - scanned
    return {name: fmean(its) for name, its in shares.items()} | {"index_scans": taken}


def measure(options: argparse.Namespace, url: str) -> Figures:
    questions = sampled(core_and_topics(options.data)[0].questions, options.questions)
    if missing := [size for size in options.sizes if not (options.keep / f"copied-{size}.json").is_file()]:
        sys.exit(f"The store of {missing[0]:,} turns is not built. Run `build` first.")
    figures: Figures = {"machine": machine(), "questions": len(questions), "sizes": {}}
    places = [(store_url(url, size), options.keep / f"sqlite/{size}") for size in options.sizes]
    measured = interleaved(list(itertools.chain(*places)), questions)
    for size, postgres, sqlite in zip(options.sizes, measured[::2], measured[1::2], strict=True):
        with closing(Store(store_url(url, size))) as store, store.read() as connection:
            parts = dict(connection.exec_driver_sql(_PARTS).all())
        figures["sizes"][size] = {
            "postgres": postgres,
            "sqlite": sqlite,
            "bytes": parts,
            "copy_seconds": json.loads((options.keep / f"copied-{size}.json").read_bytes()),
            "nearest": against_exact(store_url(url, size), questions) if size > MOST_COMPARED else None,
        }
    return figures


def markdown(figures: Figures) -> str:
    sizes = figures["sizes"]
    keys = {
        "cold_ms": "cold median, ms",
        "warm_ms": "warm median",
        "warm_p95_ms": "warm p95",
        "load_seconds": "load, s",
    }
    rows = [
        [f"{size:,}", name, f"{step[key]['recall@10']:.3f}", *(number(step[key][one]) for one in keys)]
        for size, step in sizes.items()
        for key, name in (("postgres", "PostgreSQL"), ("sqlite", "SQLite"))
    ]
    lines = [
        f"{figures['questions']} questions.\n",
        table(["turns", "", "recall@10", *keys.values()], rows),
        "",
    ]
    largest = max(sizes)
    large, small = sizes[largest], sizes.get(REFERENCE)
    if small:
        warm, cold = (large["postgres"][key] / small["postgres"][key] for key in ("warm_ms", "cold_ms"))
        lines.append(
            f"- Median at {largest:,} turns over that at {REFERENCE:,}: {warm:.2f}× warm, {cold:.2f}× cold."
        )
    parts = ", ".join(f"{name} {size / largest:,.0f}" for name, size in large["bytes"].items())
    lines.append(f"- MB a million turns: {sum(large['bytes'].values()) / largest:,.0f} ({parts}).")
    lines.append(
        f"- At {largest:,} turns the copy took {large['copy_seconds']:,.0f} s, "
        f"and a replica's arrays {large['postgres']['load_mb']:,.0f} MB."
    )
    for size, step in sizes.items():
        if near := step["nearest"]:
            found = "; ".join(
                f"of the nearest {count}, {near[f'hnsw@{count}']:.3f} "
                f"(a full scan of signs: {near[f'scan@{count}']:.3f})"
                for count in NEAREST
            )
            lines.append(
                f"- At {size:,} turns, in {near['index_scans']} scans of HNSW, search found: {found}."
            )
    return "\n".join(lines)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("step", choices=["build", "measure"])
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=SIZES, metavar="TURNS", help="where to measure"
    )
    parser.add_argument("--questions", type=int, metavar="N", help="ask a sample of N")
    parser.add_argument("--database", metavar="URL", help="use this, not a server in the kept folder")
    parser.add_argument(
        "--keep", type=Path, default=WORK / "postgres", metavar="FOLDER", help="for the stores"
    )
    parser.add_argument("--out", type=Path, default=WORK / "results", help="for postgres.json and .md")
    options = parser.parse_args(arguments)
    options.sizes, options.keep = sorted(set(options.sizes)), options.keep.resolve()
    with database(options) as url:
        if options.step == "build":
            build(options, url)
            return
        figures = measure(options, url)
    save(options.out / "postgres", figures, markdown(figures))
    print(markdown(figures))


if __name__ == "__main__":
    try:
        main()
    except BackstoryError as error:
        sys.exit(str(error))
