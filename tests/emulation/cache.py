"""Compilers' outputs, kept between runs."""

import hashlib
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent / "__pycache__" / "built"


def built(inputs, build):
    """The file that ``build(path)`` writes, made once for each value of `inputs`."""
    path = FOLDER / hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
            draft = Path(folder, "draft")
            build(draft)
            draft.replace(path)  # in one step, as other processes may be waiting to load it
    return path
