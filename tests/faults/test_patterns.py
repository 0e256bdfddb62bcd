import re
from importlib import import_module
from pathlib import Path

import backstory

SOURCE = Path(backstory.__file__).parent
BLANK_START = re.compile(r"(?<!\[)\^\\s\*")  # ^\s*


def test_no_pattern_reads_all_blank_lines_again_from_each_of_them():
    files = (file for file in SOURCE.rglob("*.py") if BLANK_START.search(file.read_text(encoding="utf-8")))
    names = (".".join(file.relative_to(SOURCE.parent).with_suffix("").parts) for file in files)
    values = (
        value for name in names for value in vars(import_module(name.removesuffix(".__init__"))).values()
    )
    by_line = [value for value in values if isinstance(value, re.Pattern) and value.flags & re.MULTILINE]

    assert [pattern for pattern in by_line if BLANK_START.search(str(pattern.pattern))] == []
