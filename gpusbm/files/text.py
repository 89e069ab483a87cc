"""Delimited text as columns of strings, with the line that each row came from."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from gpusbm.files.layout import BLANK, REMARK, Layout, layout_of, shown
from gpusbm.files.names import Roles
from gpusbm.files.tables import Table


def from_text(
    data: bytes,
    roles: Roles,
    header: bool | None = None,
    delimiter: str | None = None,
    may_be_empty: bool = False,
) -> Table:
    if may_be_empty and re.fullmatch(rb"#.*\s+(# )?source.target\s*", data):
        return Table([pa.chunked_array([], pa.int64())] * 2, list(roles.words))
    delimiter = "\t" if delimiter == r"\t" else delimiter
    if delimiter is not None and not re.fullmatch(r"[\t !#-~]", delimiter):
        raise ValueError(f"{delimiter!r} cannot be a delimiter. Give one character, such as ';'.")
    layout = layout_of(data, roles, header, delimiter)
    notes = list(layout.notes)
    columns = as_it_is(data, layout) or tidied(data, layout, notes)
    if layout.delimiter != " " and data.find(b" ", layout.first.start) >= 0:
        columns = [pc.ascii_trim_whitespace(column) for column in columns]

    def place(row: int) -> str:
        return f"Line {rows_of(data, layout, [])[1][row]}"

    return Table(columns, layout.names, place, notes, is_text=True)


def parsed(
    body: Any, delimiter: str, width: int, on_bad_row: Callable[[Any], str] | None = None
) -> list[Any]:
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(body),
        # Only a single thread knows the number of a bad row.
        csv.ReadOptions(column_names=names, use_threads=on_bad_row is None),
        csv.ParseOptions(delimiter=delimiter, invalid_row_handler=on_bad_row),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return list(table.columns)


def as_it_is(data: bytes, layout: Layout) -> list[Any] | None:
    """The columns of a file that needs no tidying, as most that programs write."""
    start, odd = layout.first.start, '#%"' + "\t" * (layout.delimiter != "\t")
    if not any(data.find(each.encode(), start) >= 0 for each in odd):
        with contextlib.suppress(pa.ArrowInvalid):
            columns = parsed(pa.py_buffer(data)[start:], layout.delimiter, layout.width)
            if all(pc.min(pc.binary_length(column)).as_py() for column in columns):
                return columns
    return None


def rows_of(data: bytes, layout: Layout, notes: list[str]) -> tuple[Any, NDArray[np.int64]]:
    """The lines that are rows, and their numbers."""
    text = data.decode().replace("\r\n", "\n").replace("\r", "\n")
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").values
    lines = lines[layout.first.number - 1 :]
    bare = pc.ascii_ltrim_whitespace(lines)
    comments = pc.or_(pc.starts_with(bare, "#"), pc.starts_with(bare, "%"))
    if count := pc.sum(comments).as_py():  # they might be ids, such as hashtags
        line = layout.first.number + pc.index(comments, True).as_py()
        notes.append(f"Skipped comments among the rows: {count:,}, from line {line}.")
    kept = pc.and_not(pc.not_equal(pc.utf8_trim(lines, BLANK), ""), comments)
    return lines.filter(kept), np.flatnonzero(np.asarray(kept)) + layout.first.number


def tidied(data: bytes, layout: Layout, notes: list[str]) -> list[Any]:
    """The columns of any file: its lines are brought to one form, and parsed as before."""
    original, numbers = rows_of(data, layout, notes)
    delimiter, quoted = layout.delimiter, b'"' in data

    def refuse(row: int, fault: str, fix: str) -> ValueError:
        return ValueError(f"Line {numbers[row]}, {shown(original[row].as_py())}, {fault}. {fix}")

    def wide(text: str) -> Any:
        return pa.scalar(text, pa.large_string())

    lines = original
    if layout.remarks and pc.any(pc.match_substring_regex(lines, REMARK)).as_py():
        lines = pc.replace_substring_regex(lines, rf'^((?:[^"]|"[^"]*")*?){REMARK}', r"\1")
    if delimiter == " " and quoted:
        field = r'[ \t]*((?:"[^"]*")+|[^ \t]+)[ \t]*'
        lines = pc.replace_substring_regex(lines, field, r"\1 ")
    elif delimiter == " ":
        words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        lines = pc.binary_join(words, wide(" "))
    elif quoted:  # Arrow sees a quote only at the very start of a field
        opening = rf'(^|[{re.escape(delimiter)}]) *("(?:[^"]|"")*")'
        lines = pc.replace_substring_regex(lines, opening, r"\1\2")
    lines = pc.ascii_rtrim(lines, delimiter + " \t")
    outside = lines
    if quoted:
        outside = pc.replace_substring_regex(lines, '"[^"]*"', "")
        unclosed = pc.match_substring_regex(outside, f'(^|[{re.escape(delimiter)}])"')
        if (row := pc.index(unclosed, True).as_py()) >= 0:
            raise refuse(row, "opens a quote and does not close it", "Close it on that line.")
    # A short line gets empty fields, which are a fault only in a column that is used.
    width = layout.margin + layout.width
    lacking = np.maximum(width - 1 - np.asarray(pc.count_substring(outside, delimiter)), 0)
    ends = pc.binary_repeat(wide(delimiter), lacking)
    lines = pc.binary_join_element_wise(lines, ends, wide("\n"), wide(""))
    body = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), wide(""))
    bad: list[Any] = []

    def on_bad_row(row: Any) -> str:
        bad.append(row)
        return "error"

    try:
        columns = parsed(body[0].as_buffer(), delimiter, width, on_bad_row)
    except pa.ArrowInvalid:
        row = bad[0].number - 1 if bad else int(np.argmax(pc.binary_length(lines)))
        fault = f"has {bad[0].actual_columns} fields, not {width}" if bad else "is too long"
        raise refuse(row, fault, "Mend it, or quote an id that holds the delimiter.") from None
    for column in columns[: layout.margin]:
        if (row := pc.index(pc.not_equal(column, ""), True).as_py()) >= 0:
            raise refuse(row, "starts further left than the lines above", "Align it.")
    if len(columns[0]) != len(lines):
        raise ValueError("A quote runs over the end of a line. Close each quote on its line.")
    return columns[layout.margin :]
