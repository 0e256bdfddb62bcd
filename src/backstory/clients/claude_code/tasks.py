"""Claude Code's task list, which its transcript gives one change at a time."""

import re

from backstory.clients.base import Json
from backstory.clients.calls import todo_status
from backstory.clients.log import Held
from backstory.clients.records import required, string
from backstory.clients.speech import without_wrappers
from backstory.model.history import Todo

_TASKS = 100
_CREATED = re.compile(r"Task #(\w{1,40})")


def tasks_after(call: Json, output: str, tasks: list[Json], held: Held) -> list[Todo] | None:
    """Apply a held TaskCreate or TaskUpdate call to `tasks`; return the whole list, if it changed.

    A task's subject is read again from the call that last named it.
    """
    change = call["input"]
    if call["name"] == "TaskCreate":
        created = _CREATED.search(output)
        if not created or not string(change["subject"]):
            return None
        all_closed = all(task["status"] in ("completed", "cancelled") for task in tasks)
        for old in [task for task in tasks if all_closed or task["id"] == created[1]] or tasks[: 1 - _TASKS]:
            held.drop(f"task:{old['id']}")
            tasks.remove(old)
        task = {"id": created[1], "status": "pending"}
        tasks.append(task)
    else:
        task = next((task for task in tasks if task["id"] == str(change["taskId"])), {})
        if not task or not change.keys() & {"status", "subject"}:
            return None
        task["status"] = todo_status(change.get("status", task["status"]))
    if string(change.get("subject")):
        task["call"] = call["id"]
        held.copy(f"call:{call['id']}", to=f"task:{task['id']}")
    return [Todo(_subject(task, held), task["status"]) for task in tasks]


def call_in(record: Json, call_id: str) -> Json:
    call: Json = {block.get("id"): block for block in record["message"]["content"]}[call_id]
    return call


def _subject(task: Json, held: Held) -> str:
    return without_wrappers(
        required(call_in(held.get(f"task:{task['id']}"), task["call"])["input"]["subject"])
    )
