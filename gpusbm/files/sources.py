"""The bytes of a file or a stream."""

import contextlib
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpusbm.backends import backend_for
from gpusbm.backends.base import size_in_words
from gpusbm.files.formats import OPENERS

MEMORY_SHARE = 1 / 6  # of what is free: the parsed columns and the sort take the rest


def path_of(source: Any) -> Path:
    """How messages name a path, "-" or an open file."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path("standard input" if name == "-" else str(name or "the stream"))


@contextlib.contextmanager
def faults_of(path: Path) -> Iterator[None]:
    """Put the file's name before whatever is wrong with it."""
    try:
        yield
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path}: Line {line} is not {error.encoding} text. Save the file as UTF-8 text, or "
            "give its --encoding, such as utf-16 or cp1252."
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        kind, cause = type(error), getattr(error, "strerror", None) or error
        raise (kind if issubclass(kind, OSError) else OSError)(
            f"Cannot read {path}: {cause}. Check its name, and that it is whole."
        ) from None


def contents(source: Any, encoding: str | None = None) -> bytes:
    """All of it, decompressed, and recoded as UTF-8 if an encoding is given."""
    limit = int(MEMORY_SHARE * backend_for("cpu").free_memory())
    too_large = MemoryError(
        f"{path_of(source)} holds more than {size_in_words(limit)}, a sixth of the free memory. "
        "Free some, or read fewer edges."
    )
    data: bytes | str
    if source == "-" or hasattr(source, "read"):
        data = (sys.stdin.buffer if source == "-" else source).read(limit + 1)
    elif os.path.getsize(source) > limit:
        raise too_large
    else:
        with OPENERS.get(Path(source).suffix.lower(), open)(source, "rb") as file:
            data = file.read(limit + 1)
    if len(data) > limit:
        raise too_large
    if isinstance(data, bytes) and encoding:
        try:
            data = data.decode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no encoding. Give one such as cp1252.") from None
    return (data.encode() if isinstance(data, str) else data).removeprefix(b"\xef\xbb\xbf")
