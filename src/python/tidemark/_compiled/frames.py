"""Functions for the compiler to begin at. Its cache, its limit and the sizes that it has seen go by code object."""

from collections.abc import Callable
from itertools import count
from types import FunctionType
from typing import Any

from torch._dynamo.eval_frame import skip_code

_numbers = count()


def _frame(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def new_frame() -> Callable[..., Any]:
    """Calls its first argument with the others. What is compiled from it affects no other model."""
    return FunctionType(_frame.__code__.replace(co_name=f"tidemark_{next(_numbers)}"), _frame.__globals__)


def never_compiled_alone(*functions: Callable[..., Any]) -> None:
    """The compiler still traces them within their callers. Called by Python, they run as they are."""
    for function in functions:
        skip_code(function.__code__)
