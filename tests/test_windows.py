"""What Windows needs, as far as any system can show it."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import backstory
from backstory.dream.language import children
from backstory.local import spawn
from backstory.repositories import git

NO_WINDOW = 0x08000000
STARTS = {
    "resident": (spawn, lambda: spawn.spawn_resident()),
    "git": (git, lambda: git.running(Path.home(), ["status"], 1).__enter__()),
    "model": (children, lambda: children.run_child(["claude"], "", {}, 1, lambda: False)),
}


@pytest.mark.parametrize(("module", "start"), STARTS.values(), ids=STARTS)
def test_a_child_in_the_background_has_no_window_and_not_our_stdin(module, start, monkeypatch):
    def refuse(*_, **options):
        raise InterruptedError(options)

    flags = {"CREATE_NO_WINDOW": NO_WINDOW, "CREATE_NEW_PROCESS_GROUP": 0x200, "Popen": refuse}
    monkeypatch.setattr(module, "subprocess", SimpleNamespace(**vars(subprocess) | flags))
    monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32", executable=sys.executable))

    with pytest.raises(InterruptedError) as refused:
        start()

    [options] = refused.value.args
    assert options["creationflags"] & NO_WINDOW
    assert options["stdin"] in (subprocess.DEVNULL, subprocess.PIPE)


def leaves_the_encoding_open(call):
    name, given = ast.unparse(call.func), {word.arg for word in call.keywords}
    texts = [one.value for one in call.args if isinstance(one, ast.Constant) and isinstance(one.value, str)]
    if "encoding" in given or any(re.fullmatch(r"[rwax+]*b\+?|utf-8.*", text) for text in texts):
        return False
    opens_a_path = name.endswith(".open") and name[0].islower() and (texts or not call.args)
    is_file = opens_a_path or name in ("open", "os.fdopen")
    return (
        is_file or name.endswith((".read_text", ".write_text")) or ("subprocess" in name and "text" in given)
    )


def test_no_text_is_read_or_written_in_the_locales_encoding():
    found = []
    for path in Path(backstory.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if re.search(r"open\(|(read|write)_text\(|text=True", source):
            calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
            found += [f"{path.name}: {ast.unparse(call)}" for call in calls if leaves_the_encoding_open(call)]

    assert found == []
