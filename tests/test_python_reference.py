import inspect
import runpy
from pathlib import Path

import pytest

import backstory


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parents[1] / "scripts/python_reference.py"))


def test_the_reference_is_current(script):
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["reference"](), "Run `python scripts/python_reference.py`."


def test_every_public_class_function_and_method_has_a_docstring(script):
    assert list(script["undocumented"]()) == []


def test_reading_the_source_finds_what_importing_it_does(script):
    found = {one.name: one for one in script["public_in"]("backstory")}
    assert set(found) == set(backstory.__all__) - {"__version__"}

    methods = {method.name: method for method in script["methods_of"](found["Memory"])}
    assert set(methods) == {name for name in dir(backstory.Memory) if not name.startswith("_")}
    for name, method in methods.items():
        real = inspect.signature(getattr(backstory.Memory, name)).parameters.values()
        written = [one for one in script["parameters"](method) if one != "*"]
        assert [(one.partition(":")[0], " = " in one) for one in written] == [
            (one.name, one.default is not one.empty) for one in real if one.name != "self"
        ]
