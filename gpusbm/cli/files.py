"""The files that a command is given."""

import contextlib
import itertools
import os
from collections.abc import Mapping
from pathlib import Path


def require_distinct(files: Mapping[str, str | Path | None]) -> None:
    """Refuse one file in two roles, whatever links or redirections lead to it."""

    def identity(name: str | Path) -> object:
        with contextlib.suppress(OSError):
            status = os.stat(0 if name == "-" else name)
            return status.st_dev, status.st_ino
        return os.path.realpath(name)

    named = [(role, name) for role, name in files.items() if name]
    for (role, name), (other, path) in itertools.combinations(named, 2):
        if identity(name) == identity(path):
            raise ValueError(f"{other} {path} is also {role}. Give each a file of its own.")
