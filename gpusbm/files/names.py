"""What people call their columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

AFFIX = "(node|vertex|id|name|index)*"
PART = "(node|vertex|id|user|gene|protein|name|n|v|x)(id)?"
WEIGHT = "(edge)?(weights?|w|wt|value|similarity|affinity|strength)"
INDEX = r"(unnamed\d+|index|id|edgeid|row|)"  # a row number, as pandas and R save it
PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
NUMBER = rf"({PLAIN}|[-+]?\d+,\d+)"
MISSING = ("NA", "N/A", "n/a", "#N/A", "nan", "NaN", "NULL", "null", "None")


def is_named(name: str, pattern: str) -> bool:
    """Whether it matches, whatever its case and punctuation."""
    return bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", name).lower()))


def is_number(text: str) -> bool:
    return bool(re.fullmatch(NUMBER, text))


@dataclass(frozen=True)
class Roles:
    """The two columns that a kind of table must have."""

    words: tuple[str, str]
    patterns: tuple[str, str]

    def among(self, names: Sequence[str]) -> list[int] | None:
        """Where the two are, if both have usual names."""
        first, second = (
            [at for at, name in enumerate(names) if is_named(name, pattern)]
            for pattern in self.patterns
        )
        return [first[0], second[0]] if first and second else None


ENDS = Roles(
    ("source", "target"),
    (
        f"{AFFIX}(source|src|from|start|origin|sender|citing){AFFIX}|{PART}[1a]|u|i",
        f"{AFFIX}(target|tgt|dst|dest|destination|to|end|receiver|cited){AFFIX}|{PART}[2b]|v|j",
    ),
)
LABELS = Roles(
    ("node", "label"),
    (
        "(node|vertex|id|name|user)+",
        "(true)?(label|community|cluster|block|class|group|target|truth|category)(id)?",
    ),
)
