"""The definitions in a source file, by tree-sitter's grammars."""

import hashlib
import importlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

from backstory.model.code import MOST_SYMBOLS, Symbol
from backstory.repositories.purposes import first_paragraph

_ENDINGS = {
    ("python", "language"): ".py .pyi",
    ("javascript", "language"): ".js .jsx .mjs .cjs",
    ("typescript", "language_typescript"): ".ts .mts .cts",
    ("typescript", "language_tsx"): ".tsx",
    ("go", "language"): ".go",
    ("rust", "language"): ".rs",
    ("java", "language"): ".java",
    ("c", "language"): ".c",
    ("cpp", "language"): ".h .cc .cpp .cxx .hh .hpp .hxx",
    ("ruby", "language"): ".rb .rake",
}
_GRAMMARS = {ending: grammar for grammar, endings in _ENDINGS.items() for ending in endings.split()}

# Kinds of node, of all the grammars at once.
_WITH_MEMBERS = """class_definition class_declaration abstract_class_declaration interface_declaration
enum_declaration record_declaration internal_module trait_item mod_item impl_item class_specifier
struct_specifier union_specifier enum_specifier namespace_definition class module"""
_WHOLE = """function_definition function_declaration generator_function_declaration method_definition
method_declaration method singleton_method function_item function_signature_item struct_item enum_item
const_item static_item type_item macro_definition type_spec type_alias const_spec var_spec
type_alias_declaration type_definition preproc_def preproc_function_def declaration variable_declarator
assignment"""
_AROUND_ONE = """decorated_definition export_statement expression_statement lexical_declaration
variable_declaration field_declaration type_declaration const_declaration var_declaration template_declaration
ambient_declaration"""
_AROUND_MANY = """block if_statement else_clause try_statement var_spec_list preproc_ifdef preproc_if
preproc_else linkage_specification declaration_list enum_body_declarations singleton_class body_statement"""
WITH_MEMBERS, WHOLE, AROUND_ONE, AROUND_MANY = (
    frozenset(kinds.split()) for kinds in (_WITH_MEMBERS, _WHOLE, _AROUND_ONE, _AROUND_MANY)
)
_DEEPEST = 12
_MINIFIED_LINE = 300
_NAME = re.compile(r"[\w$]{1,100}(?:\.[\w$]{1,100}){0,5}")


def has_grammar(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _GRAMMARS


def symbols_in(path: str, content: bytes) -> list[Symbol] | None:
    """None for a file in another language, or a minified one."""
    if not has_grammar(path) or len(content) > _MINIFIED_LINE * (content.count(b"\n") + 10):
        return None
    tree = Parser(_language(*_GRAMMARS[PurePosixPath(path).suffix.lower()])).parse(content)
    found: dict[str, Symbol] = {}
    for symbol in _within(tree.root_node, "", 0):
        if first := found.get(symbol.name):  # an overload, or a property's setter
            found[symbol.name] = replace(first, hash=_hash((first.hash + symbol.hash).encode()))
        else:
            found[symbol.name] = symbol
    return list(found.values())[:MOST_SYMBOLS]


@cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


def _within(parent: Node, holder: str, depth: int, wrapper: Node | None = None) -> Iterator[Symbol]:
    for node in parent.named_children if depth < _DEEPEST else ():
        kind = node.type
        if kind in AROUND_ONE:
            is_group = kind != "decorated_definition" and node.named_child_count > 1
            yield from _within(node, holder, depth + 1, None if is_group else wrapper or node)
        elif kind in AROUND_MANY:
            yield from _within(node, holder, depth + 1)
        elif kind in WHOLE or kind in WITH_MEMBERS:
            body, own = node.child_by_field_name("body"), _name(node)
            name = f"{holder}{own}"
            if own and kind != "impl_item" and (body or not kind.endswith("_specifier")):
                whole = wrapper or node
                first, last = whole.start_point[0], whole.end_point[0]
                yield Symbol(name, first + 1, last - first + 1, _hash(whole.text), _summary(whole, body))
            if body and kind in WITH_MEMBERS:
                yield from _within(body, f"{name}."[-200:] if own else holder, depth + 1)


def _name(node: Node) -> str:
    if node.type == "variable_declarator" and _text(node.child_by_field_name("value")).startswith("require("):
        return ""
    named = node.child_by_field_name("type") if node.type == "impl_item" else node.child_by_field_name("name")
    named = named or node.child_by_field_name("left")
    if named is None:  # C wraps a name in its pointers and its parameters
        named = node.child_by_field_name("declarator")
        while named and named.type.endswith("declarator") and named.named_children:
            named = named.child_by_field_name("declarator") or named.named_children[0]
    name = re.sub(r"<[^<>]*>|[?!=]$", "", _text(named)[:400]).replace("::", ".")
    if receiver := re.search(r"(\w+)(?:\[.*\])?\)$", _text(node.child_by_field_name("receiver"))[:200]):
        name = f"{receiver[1]}.{name}"
    return name if len(name) <= 200 and _NAME.fullmatch(name) else ""


def _summary(whole: Node, body: Node | None) -> str:
    """A docstring, or the comment just above."""
    opening = body.named_child(0) if body and body.named_child_count else None
    if opening and _text(opening).startswith(('"""', "'''", 'r"""')):
        return first_paragraph(_text(opening).removeprefix("r"))
    comments: list[str] = []
    below, above = whole, whole.prev_named_sibling
    while above and len(comments) < 30 and below.start_point[0] - above.end_point[0] <= 1:
        if "comment" in above.type:
            comments.insert(0, _text(above).strip())
        elif above.type != "attribute_item":
            break
        below, above = above, above.prev_named_sibling
    return first_paragraph("\n".join(comments))


def _text(node: Node | None) -> str:
    return (node.text or b"").decode("utf-8", "replace") if node else ""


def _hash(source: bytes | None) -> str:
    """Spacing does not count, so that wrapping a line is no change."""
    return hashlib.blake2b(b"".join((source or b"").split()), digest_size=6).hexdigest()
