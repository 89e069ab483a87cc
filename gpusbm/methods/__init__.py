"""The clustering methods, one to a file."""

import dataclasses
from typing import Any

from gpusbm import checks
from gpusbm.methods.base import Method
from gpusbm.methods.centered import Centered
from gpusbm.methods.trimmed import Trimmed

__all__ = ["METHODS", "Method", "make_method"]

METHODS: dict[str, Any] = {method.name: method for method in (Trimmed, Centered)}


def make_method(name: str, k: int, **options: Any) -> Method:
    """The method of that name, checked for k clusters. Options that are None were not given."""
    kind = METHODS[checks.one_of("method", name, METHODS)]
    given = {option: value for option, value in options.items() if value is not None}
    for option in given.keys() - {field.name for field in dataclasses.fields(kind)}:
        raise ValueError(f"{option} is no option of method {name!r}. Drop it or change the method.")
    method: Method = kind(**given)
    method.check(k)
    return method
