"""Each operation once, as a typed function of the store and the caller. Every door and route calls these."""

import importlib
import pkgutil
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from pydantic import ValidationError, validate_call

from backstory.model.errors import InputError, NotFoundError
from backstory.model.validation import complaint
from backstory.operations.context import OPERATIONS, Context

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def perform(name: str, context: Context, arguments: Mapping[str, Any]) -> Any:
    """Check the arguments against the operation's types, and run it."""
    try:
        return _checked(name)(context.for_operation(name), **arguments)
    except ValidationError as error:
        fault = complaint(error)
        raise InputError(f"`{name}` was given a wrong argument, and did nothing. {fault}.") from None


@cache
def _checked(name: str) -> Callable[..., Any]:
    if name not in OPERATIONS:
        raise NotFoundError(f"There is no operation {name!r}.")
    return validate_call(config={"arbitrary_types_allowed": True})(OPERATIONS[name])
