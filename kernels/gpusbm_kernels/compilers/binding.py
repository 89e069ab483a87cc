"""Specialising a kernel: copies of it and its callees, with some global names rebound."""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

Function = Callable[..., Any]


def rebind(
    function: Function, names: Mapping[str, Any], wrap: Callable[[FunctionType], Any]
) -> FunctionType:
    """A copy of the function that sees `names`; each callee is copied once, and wrapped."""
    callees: dict[FunctionType, Any] = {}

    def copy(original: Function) -> FunctionType:
        scope = dict(original.__globals__)
        for name in original.__code__.co_names:
            if name in scope or name in names:
                value = scope[name] = names.get(name, scope.get(name))
                if isinstance(value, FunctionType) and value.__module__.startswith("gpusbm_"):
                    if value not in callees:
                        callees[value] = wrap(copy(value))
                    scope[name] = callees[value]
        return FunctionType(original.__code__, scope)

    return copy(function)
