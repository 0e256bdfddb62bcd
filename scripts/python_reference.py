"""Write docs/python-reference.md from the source: `python scripts/python_reference.py`.

The source is read and not imported, since the frameworks take many seconds to load.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/python-reference.md"
WIDTH = 100

INTRODUCTION = """\
# Python reference

<!-- Written by `python scripts/python_reference.py`. Change the docstrings, not this page. -->

Every public name, with its signature. [Python](python.md) shows how to begin. `backstory.__version__` is the
installed version.
"""
TYPES = """\
## Types in these signatures

Their fields are public. The modules that define them are not, so do not import them.
"""

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Definition:
    module: str
    name: str
    node: ast.stmt


@cache
def tree_of(module: str) -> ast.Module:
    path = ROOT / "src" / module.replace(".", "/")
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes())


@cache
def imports_of(module: str) -> dict[str, str]:
    """The module of each name that it takes from Backstory."""
    checked = [one for node in tree_of(module).body if isinstance(node, ast.If) for one in node.body]
    return {
        alias.name: node.module
        for node in (*tree_of(module).body, *checked)
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("backstory")
        for alias in node.names
    }


def name_of(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return ast.unparse(node.target) if isinstance(node, ast.AnnAssign) else getattr(node, "name", "")


def find(module: str, name: str) -> Definition | None:
    if node := next((node for node in tree_of(module).body if name_of(node) == name), None):
        return Definition(module, name, node)
    return find(imports_of(module)[name], name) if name in imports_of(module) else None


def public_in(module: str) -> list[Definition]:
    names = ast.literal_eval(find(module, "__all__").node.value)
    found = [find(module, name) for name in names if not name.startswith("_")]
    return sorted(found, key=lambda one: (one.name != "Memory", one.name.endswith("Error")))


def public_modules() -> list[str]:
    files = sorted((ROOT / "src/backstory/integrations").glob("[!_]*"))
    modules = [
        f"backstory.integrations.{file.stem}" for file in files if file.is_dir() or file.suffix == ".py"
    ]
    return ["backstory", *modules]


def functions_of(definition: Definition) -> dict[str, Function]:
    """A class's own, and those that it inherits from another of Backstory's."""
    if not isinstance(node := definition.node, ast.ClassDef):
        return {}
    found = {one.name: one for one in node.body if isinstance(one, Function)}
    for base in filter(None, (find(definition.module, ast.unparse(base)) for base in node.bases)):
        found |= {name: one for name, one in functions_of(base).items() if name not in found}
    return found


def methods_of(definition: Definition) -> list[Function]:
    return [one for name, one in functions_of(definition).items() if not name.startswith("_")]


def doc_of(method: Function, owner: Definition) -> str | None:
    """LangGraph pairs each method with an async twin, `aget` for `get`, which has nothing to add."""
    twin = next((one for one in methods_of(owner) if f"a{one.name}" == method.name), None)
    is_twin = twin and isinstance(method, ast.AsyncFunctionDef)
    return ast.get_docstring(method) or (f"The async form of `{twin.name}`." if is_twin else None)


def undocumented() -> Iterator[str]:
    for module in public_modules():
        for one in public_in(module):
            if isinstance(one.node, ast.ClassDef | Function) and not ast.get_docstring(one.node):
                yield f"{module}.{one.name}"
            yield from (f"{module}.{one.name}.{its.name}" for its in methods_of(one) if not doc_of(its, one))


def code(node: ast.AST, *, is_type: bool = False) -> str:
    is_quoted = is_type and isinstance(node, ast.Constant) and isinstance(node.value, str)
    return node.value if is_quoted else ast.unparse(node).replace("'", '"')


def parameters(function: Function) -> Iterator[str]:
    def written(argument: ast.arg, default: ast.expr | None = None) -> str:
        kind = f": {code(argument.annotation, is_type=True)}" if argument.annotation else ""
        return argument.arg + kind + (f" = {code(default)}" if default else "")

    given = function.args
    placed = [*given.posonlyargs, *given.args]
    for argument, default in zip(
        placed, [*[None] * len(placed), *given.defaults][-len(placed) :], strict=False
    ):
        if argument.arg not in ("self", "cls"):
            yield written(argument, default)
            yield from ["/"] * (given.posonlyargs[-1:] == [argument])
    if given.vararg or given.kwonlyargs:
        yield "*" + (written(given.vararg) if given.vararg else "")
    yield from map(written, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        yield f"**{written(given.kwarg)}"


def signature(name: str, function: Function) -> str:
    returns = code(function.returns, is_type=True) if function.returns else "None"
    start = "async " * isinstance(function, ast.AsyncFunctionDef) + name
    end = "" if function.name == "__init__" else f" -> {returns}"
    line = f"{start}({', '.join(parameters(function))}){end}"
    if "property" in map(ast.unparse, function.decorator_list):
        line = f"{name}: {returns}"
    elif len(line) > WIDTH:
        line = "\n".join([f"{start}(", *(f"    {one}," for one in parameters(function)), f"){end}"])
    return f"```text\n{line}\n```"


def fields_of(node: ast.ClassDef) -> Iterator[str]:
    for one, following in pairwise([*node.body, None]):
        if isinstance(one, ast.AnnAssign) and not name_of(one).startswith("_"):
            is_plain = one.value and not isinstance(one.value, ast.Call)
            default = f" = {code(one.value)}" if is_plain else ""
            meaning = f" {' '.join(following.value.value.split())}" if isinstance(following, ast.Expr) else ""
            yield f"- `{name_of(one)}: {code(one.annotation, is_type=True)}{default}`{meaning}"


def is_private(module: str, name: str) -> bool:
    return "._" in f"{imports_of(module).get(name, module)}.{name}"


def entry(definition: Definition, *, with_methods: bool) -> list[str]:
    name, node = definition.name, definition.node
    if isinstance(node, Function):
        return [f"### {name}", signature(name, node), ast.get_docstring(node) or ""]
    if not isinstance(node, ast.ClassDef):
        return [f"### {name}", f"`{code(node.value)}`"]
    bases = ", ".join(
        f"`{code(base)}`" for base in node.bases if not is_private(definition.module, code(base))
    )
    parts = [f"### {name}", ast.get_docstring(node) or "", bases and f"Derives from {bases}."]
    parts.append("\n".join(fields_of(node)))
    if with_methods:
        # `Memory.open` makes a Memory.
        if (init := functions_of(definition).get("__init__")) and name != "Memory":
            parts += [signature(name, init), ast.get_docstring(init) or ""]
        for method in methods_of(definition):
            title = f"{name}.{method.name}"
            parts += [f"#### {title}", signature(title, method), doc_of(method, definition) or ""]
    return parts


def types_in(module: str, parts: list[str]) -> Iterator[Definition]:
    """Backstory's own types, among the names in an entry's signatures and fields."""
    typed = "\n".join(re.findall(r"```text\n.*?```|(?:^|(?<=\n))- `[^`]*`", "\n".join(parts), re.DOTALL))
    return filter(None, (find(module, name) for name in re.findall(r"\b[A-Z][a-z]\w*", typed)))


def reference() -> str:
    parts, told, used = [INTRODUCTION], set(), []
    for module in public_modules():
        if definitions := public_in(module):
            parts += [f"## {module}", ast.get_docstring(tree_of(module)) or ""]
        for definition in definitions:
            told.add(definition)
            parts += (written := entry(definition, with_methods=True))
            used += types_in(definition.module, written)
    types = {}
    while used:
        if (definition := used.pop()) not in told:
            told.add(definition)
            types[definition.name, definition.module] = written = entry(definition, with_methods=False)
            used += types_in(definition.module, written)
    parts += [TYPES, *(part for key in sorted(types) for part in types[key])]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
    for name in undocumented():
        print(f"{name} has no docstring.")
