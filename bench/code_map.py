"""How often the map's slice holds the file that a task is about, and what a map costs.

    python -m bench.code_map

It maps a clone of this repository, and the installed `rich` and `uvicorn` packages as one repository.
The questions are model-labelled.
"""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

from backstory.model.code import CodeMap
from backstory.model.notes import Note
from backstory.model.results import Hit
from backstory.model.scopes import Caller
from backstory.repositories.places import locate
from backstory.routing.freshening import freshen, map_now
from backstory.settings import Settings
from backstory.transport.in_process import InProcess

OWN = {
    "API keys leak into stored text": "model/redaction.py",
    "search should tolerate typos": "recall/spelling.py",
    "parse a Codex session log": "clients/codex/transcript.py",
    "two remotes of one repository are spelled differently": "repositories/remotes.py",
    "change how much each ranking signal weighs": "recall/ranking.py",
    "keep comments when editing a JSON config": "local/configs/jsonc.py",
    "understand 'last Tuesday' in a query": "recall/periods.py",
    "deleted turns must not come back on re-import": "store/tombstones.py",
    "split Chinese text into searchable words": "recall/terms.py",
    "escape control characters before printing": "cli/terminal.py",
    "back up the database before a schema upgrade": "store/migrate.py",
    "a note was edited both in the markdown folder and in the store": "vault/syncing.py",
    "rename a project": "store/project_names.py",
    "count how many tokens a brief takes": "recall/briefs/tokens.py",
    "who is allowed to see a note": "store/visibility.py",
}
OTHER = {
    "wide Asian characters break column alignment": "rich/cells.py",
    "show time remaining for a download": "rich/progress.py",
    "highlight source code with line numbers": "rich/syntax.py",
    "pretty exceptions with local variables": "rich/traceback.py",
    "ask the user a yes or no question": "rich/prompt.py",
    "parse [bold]tags[/bold] in strings": "rich/markup.py",
    "downgrade truecolor to 256 colours": "rich/color.py",
    "format bytes as kB or MB": "rich/filesize.py",
    "turn terminal escape codes into styled text": "rich/ansi.py",
    "trust X-Forwarded-For behind nginx": "uvicorn/middleware/proxy_headers.py",
    "restart a worker process that died": "uvicorn/supervisors/multiprocess.py",
    "load the SSL certificate": "uvicorn/config.py",
    "graceful shutdown on SIGTERM": "uvicorn/server.py",
    "pause reading when the client sends too fast": "uvicorn/protocols/http/flow_control.py",
    "resolve the 'module:app' string": "uvicorn/importer.py",
}


def git(*arguments: object) -> None:
    who = ("-c", "user.name=Bench", "-c", "user.email=bench@example.org")
    subprocess.run(["git", *who, *map(str, arguments)], check=True, capture_output=True)


def seconds(action: Callable[[], object], times: int = 1) -> float:
    """The median of this process's CPU time, which leaves out git's."""
    spent = []
    for _ in range(times):
        began = time.process_time()
        action()
        spent.append(time.process_time() - began)
    return statistics.median(spent)


def measure(store: InProcess, top: Path, questions: dict[str, str]) -> None:
    place, settings = locate(str(top)), Settings()
    for task, path in questions.items():
        store.call("remember", Note, text=f"In {path}: {task}", project=place)

    def ask(task: str, tokens: int = 1000) -> CodeMap:
        return store.call("code_map", CodeMap, project=place, task=task, tokens=tokens)

    def search() -> None:
        store.call("search", list[Hit], query="a user changes the text of a note in a file", project=place)

    def survey() -> None:
        map_now(store, settings, str(top))
        while not ask("").complete:
            map_now(store, settings, str(top))

    unmapped, first, mapped = seconds(search, 15), seconds(survey), seconds(search, 15)
    idle = seconds(lambda: freshen(store, settings, str(top)), 15)
    with next(top.glob("**/server.py" if questions is OTHER else "**/memory.py")).open("ab") as file:
        file.write(b"EDITED = True\n")
    again = seconds(lambda: freshen(store, settings, str(top)))
    print(f"{top.name}: first survey {first:.1f} s; after one edit {again / first:.1%} of that")
    print(f"  nothing changed {idle * 1000:.1f} ms; search with a map {mapped / unmapped:.2f}x")
    slices = {task: [part.path for part in ask(task).parts] for task in questions}
    ranks = {
        task: next((at for at, path in enumerate(slices[task], 1) if path.endswith(wanted)), 0)
        for task, wanted in questions.items()
    }
    counts = [sum(0 < rank <= most for rank in ranks.values()) for most in (1000, 3, 1)]
    print("  of {} tasks: in the slice {}, in its first three {}, first {}".format(len(ranks), *counts))
    print(f"  median slice {statistics.median(map(len, slices.values()))} files")
    print("  missed:", [task for task, rank in ranks.items() if not rank])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        own, other = Path(scratch, "own"), Path(scratch, "other")
        git("clone", Path(__file__).parents[1], own)
        (own / "bench/code_map.py").unlink(missing_ok=True)
        for name in ("rich", "uvicorn"):
            package = str(distribution(name).locate_file(name))
            shutil.copytree(package, other / name, ignore=shutil.ignore_patterns("__pycache__"))
        for step in (["init"], ["add", "-A"], ["commit", "-m", "Copy"]):
            git("-C", other, *step)
        for top, questions in ((own, OWN), (other, OTHER)):
            with closing(InProcess.open(Path(scratch, f"store-{top.name}"), Caller())) as store:
                measure(store, top, questions)


if __name__ == "__main__":
    main()
