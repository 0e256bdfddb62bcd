"""A store's filters on values and on namespaces, as LangGraph defines them."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from backstory.model.errors import InputError

Test = Callable[[Any], bool]

_EQUALITY = {"$eq": operator.eq, "$ne": operator.ne}
_ORDER = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def matcher(wanted: Any) -> Test:
    """The whole filter is checked here, so that a wrong one is an error whatever the store holds."""
    if isinstance(wanted, Mapping) and any(str(name).startswith("$") for name in wanted):
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, Mapping):
        fields = {name: matcher(part) for name, part in wanted.items()}
        return lambda value: (
            isinstance(value, dict) and all(test(value.get(name)) for name, test in fields.items())
        )
    if isinstance(wanted, list | tuple):
        parts = list(map(matcher, wanted))
        return lambda value: (
            isinstance(value, list) and len(value) == len(parts) and all(map(operator.call, parts, value))
        )
    return lambda value: bool(value == wanted)


def _comparison(name: str, operand: Any) -> Test:
    if name in _EQUALITY:
        return lambda value: bool(_EQUALITY[name](value, operand))
    if name not in _ORDER:
        raise InputError(f"The filter {name!r} is not supported. Use one of {', '.join(_EQUALITY | _ORDER)}.")
    if (bound := _number(operand)) is None:
        raise InputError(f"The filter {name} compares numbers, and was given a {type(operand).__name__}.")
    return lambda value: (number := _number(value)) is not None and _ORDER[name](number, bound)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def namespace_matcher(condition: MatchCondition) -> Test:
    if condition.match_type not in ("prefix", "suffix"):
        raise InputError(f"Namespaces are matched by prefix or suffix, and not by {condition.match_type!r}.")
    way, path = 1 if condition.match_type == "prefix" else -1, condition.path
    return lambda labels: (
        len(labels) >= len(path)
        and all(wanted in ("*", label) for wanted, label in zip(path[::way], labels[::way], strict=False))
    )
