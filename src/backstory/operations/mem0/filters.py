"""Mem0's filters, as tests of a memory."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from backstory.model.errors import InputError
from backstory.model.validation import Time
from backstory.operations.mem0.shapes import ANY, ENTITIES, Filter, Memory

MOST_CONDITIONS = 200

Test = Callable[[Memory], bool]

_TIMES = ("created_at", "updated_at")
_FIELDS = (*ENTITIES, *_TIMES, "memory_ids", "metadata")
_JOINS: dict[str, Callable[[Any], bool]] = {"AND": all, "OR": any, "NOT": lambda found: not any(found)}
_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = ("eq", "ne", "in", "nin", *_ORDERS, "contains", "icontains")
_TIME: TypeAdapter[datetime] = TypeAdapter(Time)
_ONE_USER = "A request reaches one user's memory, so give user_id as one plain id. Nothing was done."


@dataclass(frozen=True, slots=True)
class Selection:
    user: str | None
    test: Test

    def takes(self, memory: Memory) -> bool:
        return memory.user_id in (None, self.user) and self.test(memory)


def selection(*filters: Filter | None) -> Selection:
    """Of what passes all of the filters."""
    reader = _Reader()
    tests = [reader.test_of(one) for one in filters if one]
    if not reader.names_somebody:
        raise InputError(f"A filter must name one of {', '.join(ENTITIES)}. Nothing was done.")
    return Selection(reader.user, lambda memory: all(test(memory) for test in tests))


class _Reader:
    def __init__(self) -> None:
        self.user: str | None = None
        self.names_somebody, self._conditions = False, 0

    def test_of(self, filter: object) -> Test:
        if not (filter and isinstance(filter, dict)):
            raise _unsupported("A filter is an object that is not empty, such as {'user_id': 'user-1'}")
        tests = [self._part(name, wanted) for name, wanted in filter.items()]
        return lambda memory: all(test(memory) for test in tests)

    def _part(self, name: str, wanted: Any) -> Test:
        if name in _JOINS:
            if not (parts := wanted if isinstance(wanted, list) else [wanted]):
                raise _unsupported(f"{name} needs at least one filter")
            tests = list(map(self.test_of, parts))
            return lambda memory: _JOINS[name](test(memory) for test in tests)
        if name == "metadata":
            if not (wanted and isinstance(wanted, dict)):
                raise _unsupported("`metadata` takes an object, such as {'topic': 'food'}")
            checks = {key: self._check(its) for key, its in wanted.items()}
            return lambda memory: all(check(memory.metadata.get(key)) for key, check in checks.items())
        if name not in _FIELDS:
            known = ", ".join([*_JOINS, *_FIELDS])
            raise _unsupported(f"The filter {str(name)[:40]!r} is not supported. These are: {known}")
        self.names_somebody |= name in ENTITIES
        if name == "user_id":
            wanted = self._one_user(wanted)
        check = self._check(wanted, _time if name in _TIMES else _id)
        return lambda memory: check(getattr(memory, "id" if name == "memory_ids" else name))

    def _one_user(self, wanted: object) -> str:
        match wanted:
            case {"eq": user, **others} | {"in": [user], **others} if not others:
                wanted = user
            case [user]:
                wanted = user
        if type(wanted) not in (str, int) or wanted in ("", ANY) or self.user not in (None, str(wanted)):
            raise InputError(_ONE_USER)
        self.user = str(wanted)
        return self.user

    def _check(self, wanted: Any, read: Callable[[Any], Any] = lambda value: value) -> Callable[[Any], bool]:
        if not isinstance(wanted, dict):
            wanted = {"in" if isinstance(wanted, list) else "eq": wanted}
        self._conditions += len(wanted)
        if not wanted or self._conditions > MOST_CONDITIONS:
            raise _unsupported(f"A filter takes 1 to {MOST_CONDITIONS} conditions")
        checks = [_comparison(how, operand, read) for how, operand in wanted.items()]
        return lambda value: all(check(value) for check in checks)


def _comparison(how: str, operand: Any, read: Callable[[Any], Any]) -> Callable[[Any], bool]:
    if how not in _OPERATORS:
        known = ", ".join(_OPERATORS)
        raise _unsupported(f"The operator {str(how)[:40]!r} is not supported. These are: {known}")
    if (how, operand) == ("eq", ANY):
        return lambda value: value is not None
    if how in ("eq", "ne", "in", "nin"):
        choices = operand if how.endswith("in") else [operand]
        if not isinstance(choices, list) or any(_sort(one) is None for one in choices):
            raise _unsupported(
                f"`{how}` takes {'a list of ' * how.endswith('in')}strings, numbers or booleans"
            )
        # With its sort, since Python takes True for 1.
        among = {(_sort(one), one) for one in map(read, choices)}
        return lambda value: (bool(_sort(value)) and (_sort(value), value) in among) == (how in ("eq", "in"))
    operand = read(operand)
    if how in _ORDERS and _sort(operand):
        return lambda value: _sort(value) == _sort(operand) and _ORDERS[how](value, operand)
    if not isinstance(operand, str):
        raise _unsupported(f"`{how}` takes a string{' or a number' * (how in _ORDERS)}")
    fold = str.casefold if how == "icontains" else str

    def contains(value: Any) -> bool:
        if isinstance(value, list):
            return any(isinstance(one, str) and fold(one) == fold(operand) for one in value)
        return isinstance(value, str) and fold(operand) in fold(value)

    return contains


def _sort(value: object) -> type | None:
    """Only values of one sort are compared."""
    sorts = (bool, float, str, datetime)
    return float if type(value) is int else next((one for one in sorts if isinstance(value, one)), None)


def _id(value: object) -> str:
    if type(value) not in (str, int):
        raise _unsupported("An id is a string")
    return str(value)


def _time(value: object) -> datetime:
    try:
        return _TIME.validate_python(value)
    except ValidationError:
        raise _unsupported("A time is written like 2026-03-15 or 2026-03-15T09:30:00Z") from None


def _unsupported(why: str) -> InputError:
    return InputError(f"{why}. Nothing was done.")
