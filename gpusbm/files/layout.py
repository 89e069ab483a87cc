"""What the first lines of a text table say: its delimiter, its header, and where its rows begin."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from gpusbm.files.names import NUMBER, Roles, is_number

HEAD_LINES = 200
TITLE_LINES = 10  # the most that may stand above a header
LONGEST_LINE = 100_000
COMMENTS = ("#", "%")
BLANK = ' \t,;"`\x0c\x1a\xa0'  # all that an empty row of a spreadsheet, or a code fence, holds
REMARK = r"[ \t]+[#%][ \t].*"  # a comment at the end of a line


@dataclass(frozen=True)
class Line:
    number: int
    start: int  # in bytes
    text: str


@dataclass(frozen=True)
class Layout:
    delimiter: str  # a space stands for any run of spaces and tabs
    margin: int  # empty columns on the left
    width: int
    names: list[str] | None
    first: Line  # of the rows
    remarks: bool  # whether a comment may end a line
    notes: list[str]


def layout_of(data: bytes, roles: Roles, header: bool | None, delimiter: str | None) -> Layout:
    comments: list[Line] = []
    lines = list(itertools.islice(lines_of(data, comments), HEAD_LINES))
    if not lines:
        raise ValueError(f"It has no rows. Give a {' and a '.join(roles.words)} on each line.")
    bare = [re.sub(REMARK, "", line.text) for line in lines]
    delimiter = delimiter or delimiter_of(bare)
    remarks = delimiter == " " or all(map(is_number, cells(bare[-1], delimiter)))
    rows = [cells(text, delimiter) for text in (bare if remarks else (x.text for x in lines))]
    margin = min(len(row) - len(list(itertools.dropwhile("".__eq__, row))) for row in rows)
    rows = [row[margin:] for row in rows]
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    if not widths:
        raise ValueError(
            f"Line {lines[-1].number} has one field, {shown(lines[-1].text)}. Give a "
            f"{' and a '.join(roles.words)} on each line, or the --delimiter between them."
        )
    width = widths.most_common(1)[0][0]
    start, named = top_of(rows, width, roles, header)
    if start == len(rows):
        raise ValueError("It has a header and no rows. If that line is a row, give --no-header.")
    first, names = lines[start], rows[start - 1] if named else None
    notes = [f"Skipped line {x.number}, {shown(x.text)}." for x in lines[: start - named]]
    above = [each for each in comments if each.number < first.number]
    if names and len(names) < width:
        raise ValueError(
            f"Line {lines[start - 1].number} names {len(names)} columns, but the rows have "
            f"{width}. Name every column, or quote the values that hold {delimiter!r}."
        )
    if names and header is None and not roles.among(names):
        notes.append(f"Took line {lines[start - 1].number} for a header; see --no-header.")
    for comment in above:
        said = cells(comment.text.lstrip("#% \t"), delimiter)[margin:]
        if len(said) == width and roles.among(said) and not named:
            names = said
        elif len(said) == width and re.match(r"[#%][^\s#%]", comment.text):
            notes.append(f"Skipped line {comment.number} as a comment. Quote an id like that.")
    width = len(names) if names else width
    return Layout(delimiter, margin, width, names, first, remarks, notes)


def lines_of(data: bytes, comments: list[Line]) -> Iterator[Line]:
    """The lines that hold something. Comments are put aside."""
    pattern = rb"([^\r\n]{0,%d})(\r\n|\r|\n|\Z)?" % LONGEST_LINE
    for number, found in enumerate(re.finditer(pattern, data), 1):
        if found[2] is None or b"\0" in found[1]:
            raise ValueError(
                f"Line {number} is binary, UTF-16 or over {LONGEST_LINE:,} bytes long. Save the "
                "file as UTF-8 text, or give its --format or --encoding."
            )
        try:
            line = Line(number, found.start(), found[1].decode())
        except UnicodeDecodeError:
            data[: found.end()].decode()  # fails again, and knows where in the file
        if line.text.lstrip().startswith(COMMENTS):
            comments.append(line)
        elif line.text.strip(BLANK):
            yield line


def delimiter_of(texts: list[str]) -> str:
    def most(pattern: str) -> bool:
        """Half are enough if the last is among them, for a title has no delimiter."""
        found = [bool(re.search(pattern, text)) for text in texts]
        return 2 * sum(found) + found[-1] > len(texts)

    # Between numbers a space is no part of an id, whatever else the line holds.
    spaced = rf"^\s*{NUMBER}(\s* \s*|\t\t+|\t{NUMBER} +){NUMBER}(\s|$)"
    if most(rf"^\s*{NUMBER}\s+{NUMBER}(\s|$)") and any(re.search(spaced, x) for x in texts):
        return " "
    texts = [re.sub(r'"[^"]*"|\s\{.*\}$', "x", text).rstrip() for text in texts]
    return next((each for each in "\t;,|" if most(re.escape(each))), " ")


def cells(text: str, delimiter: str) -> list[str]:
    """A line's fields, without the empty ones at its end."""
    text = text.replace("\t", " ").strip() if delimiter == " " else text
    row = [x.strip() for x in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
    while row and not row[-1]:
        row.pop()
    return row


def top_of(
    rows: list[list[str]], width: int, roles: Roles, header: bool | None
) -> tuple[int, bool]:
    """How many lines stand above the rows, and whether the last of them is a header."""

    def fits(row: list[str]) -> bool:
        return len(row) == width or (len(row) > 1 and all(map(is_number, row[:2])))

    start = next(at for at, row in enumerate(rows) if fits(row))
    if header is False:
        return start, False
    for at, row in enumerate(rows[: TITLE_LINES + 1]):
        # Lower down, names such as u and v, or v1 and v2, are more likely nodes.
        if roles.among(row) and (at <= start or max(map(len, row[:2])) > 2):
            if is_header(row, rows[at + 1 :], width, roles):
                return at + 1, True
        elif at >= start and len(row) > 1 and all(map(is_number, row[:2])):
            break
    end = start
    while end < min(TITLE_LINES, len(rows) - 1) and stands_apart(rows[end], rows[end + 1 :]):
        end += 1
    if end > start and len(last := rows[end - 1]) == width:
        return end, bool(header) or not last[0] or not any(map(is_number, last))
    return end + bool(header), bool(header)


def is_header(row: list[str], below: list[list[str]], width: int, roles: Roles) -> bool:
    """Usual names may still be a title ("edges from A to B") or nodes ("node1 node2")."""
    if len(row) > width and roles.among(row[:width]) is None:
        return False
    if below and roles.among(below[0]) and len(below[0]) == width != len(row):
        return False
    stem = re.fullmatch(r"(\D+)\d", row[0])
    return not (
        stem and below and all(re.fullmatch(rf"{re.escape(stem[1])}\d+", x) for x in below[0][:2])
    )


def stands_apart(row: list[str], below: list[list[str]]) -> bool:
    """Whether it has text above numbers and none of its ids comes again, or is pandas' header."""
    if not row[0]:
        nameless = row[1:] == list(map(str, range(len(row) - 1)))
        return all(each[0] for each in below) and (nameless or not any(map(is_number, row)))
    if {cell for each in below for cell in each[:2] if cell} & set(row[:2]):
        return False
    for at, cell in enumerate(row):
        numbers = [is_number(each[at]) for each in below if at < len(each)]
        if not is_number(cell) and numbers and numbers[-1] and sum(numbers) >= 0.8 * len(numbers):
            return at < 2 or not any(map(is_number, row))
    return False


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")
