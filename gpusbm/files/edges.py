"""A table as a list of edges: its ids become positions, and its weights numbers."""

import contextlib
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpusbm.files.listing import Listing, numbered
from gpusbm.files.names import ENDS, MISSING, NUMBER, PLAIN, WEIGHT, is_named
from gpusbm.files.tables import Table

GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is a thousand to some and about one to others


def from_table(
    table: Table, columns: Sequence[str | int] | None, weights: bool, n_nodes: int = 0
) -> Listing:
    """The nodes 0 to `n_nodes` − 1 exist even if no edge names them."""
    if columns is None:
        used = table.pair(ENDS)
        if table.names and any(is_named(table.names[at], "weights?") for at in used):
            raise ValueError("It has weights and one column of nodes. Give a source and a target.")
        used += weight_column(table, used)
    elif len(used := [table.find(each) for each in columns]) not in (2, 3) or used[0] == used[1]:
        raise ValueError("--columns takes a source, a target and perhaps a weight. Give 2 or 3.")
    used = used if weights else used[:2]
    notes = table.notes + table.unused(used)
    if len(used) == 3 and columns is None and not table.names:
        notes.append("Took column 3 for weights; see --no-weights.")
    ends = [table.filled(at, role) for at, role in zip(used, ENDS.words, strict=False)]
    if not len(ends[0]) and not n_nodes:
        raise ValueError("The table has no rows. Give a source and a target for each edge.")
    if table.is_text:
        with ThreadPoolExecutor(2) as pool:  # Arrow casts on one thread
            whole = list(pool.map(as_integers, ends))
        if any(each is None for each in whole):
            notes += doubts(table, ends, used, columns is not None)
        else:
            ends = whole
    values = numbers(table, used[2]) if len(used) == 3 else None
    ids, sources, targets = positions(ends, n_nodes)
    if isinstance(ids[0], str):
        notes += lookalikes(ids)
        if table.is_text and not np.isin(sources, targets).any():
            notes.append("No id is in both columns. If that is wrong, see --delimiter.")
    return Listing(ids, sources, targets, values, notes, table.place)


def weight_column(table: Table, ends: list[int]) -> list[int]:
    """The one with a usual name, or with no header a third that holds numbers."""
    if table.names and not table.names[-1].isdigit():  # pandas numbers nameless columns
        named = [at for at, name in enumerate(table.names) if is_named(name, WEIGHT)]
        named.sort(key=lambda at: "weight" not in table.title(at).lower())
        return [at for at in named if at not in ends][:1]
    if len(table.columns) <= (at := max(ends) + 1):
        return []
    if table.is_text:
        numeric = pc.match_substring_regex(table.columns[at][:1000], f"(?i)^({NUMBER}|nan|inf)$")
        return [at] * pc.any(numeric).as_py()
    return [at] * is_real(table.columns[at].type)


def is_real(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_string(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def as_integers(column: Any) -> Any:
    """The column as int64 if that loses nothing, as it would with 007; or else None."""
    with contextlib.suppress(pa.ArrowInvalid):
        column[:100].cast(pa.int64())  # a failure is slow, so most should come early
        values = column.cast(pa.int64())
        odd = column.filter(pc.less(column, "1"))  # those that begin with 0 or a sign
        if odd.cast(pa.int64()).cast(pa.string()).equals(odd):
            return values
    return None


def doubts(table: Table, ends: list[Any], used: list[int], chosen: bool) -> list[str]:
    """Among ids of text, a stray line parses as an edge. These are the signs of one."""
    names = [table.names[at] for at in used[:2]] if table.names else []
    for name in names:
        if (row := max(pc.index(column, name).as_py() for column in ends)) >= 0:
            raise ValueError(
                f"{table.place(row)} has the node {name!r}, which is also in the header. Remove a "
                "repeated header, rename the column, or give --no-header if there is none."
            )
    if re.fullmatch(r"[(\[{][^)\]}]*|\d+:", source := ends[0][0].as_py()):
        raise ValueError(
            f"{table.place(0)} begins with {source!r}, like JSON, tuples or an adjacency list. "
            "Give a bare source and target on each line."
        )
    middle = ends[1][0].as_py()
    guessed = len(table.columns) > 2 and not names and not chosen and len(ends[1]) > 1
    if guessed and pc.all(pc.equal(ends[1], middle)).as_py():
        raise ValueError(
            f"Column 2 is {middle!r} throughout. Give --columns 1,3 if that is a relation, or "
            "--columns 1,2,3 if it is a node."
        )
    if guessed and source in ("e", "a") and pc.all(pc.equal(ends[0], source)).as_py():
        raise ValueError(
            f"Column 1 is {source!r} throughout, as in a DIMACS file. Give --columns 2,3 if that "
            "is a tag, or --columns 1,2,3 if it is a node."
        )
    text = [pc.invert(pc.ascii_is_decimal(pc.ascii_ltrim(column, "-"))) for column in ends]
    rows = pc.or_(*text)
    if 0 < (count := pc.sum(rows).as_py()) < len(rows) / 2:
        gaps = pc.or_(*(pc.is_in(column, pa.array(MISSING)) for column in ends))
        if (row := pc.index(gaps, True).as_py()) >= 0:
            raise ValueError(f"{table.place(row)} has NA or the like for an id. Fill or remove it.")
        row = pc.index(rows, True).as_py()
        odd = ends[0 if text[0][row].as_py() else 1][row].as_py()
        return [
            f"{table.place(row)} has the id {odd!r} among whole numbers. "
            f"Rows like it, all read as edges: {count:,}."
        ]
    notes = []
    for row in {len(rows) - 1} | (set() if names else {0}):  # a footer, or a header
        pair = [column[row].as_py() for column in ends]
        if count and sum(pc.sum(pc.is_in(x, pa.array(pair))).as_py() for x in ends) == 2:
            hint = "; see --header" * (row == 0)
            notes.append(f"Took {pair[0]!r} and {pair[1]!r}, seen only once, for nodes{hint}.")
    return notes


def lookalikes(ids: NDArray[Any]) -> list[str]:
    """A note on ids that may be one node in two spellings, as 7 and 7.0 or Ann and ann."""
    forms = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(pa.array(ids), "NFKC")), "’", "'")
    numeric = pc.match_substring_regex(forms, f"^{PLAIN}$")
    values = forms.filter(numeric).cast(pa.float64())
    short = pc.less(pc.abs(values), 2.0**53)  # or distinct ids would round to one number
    spelled = pc.if_else(short, values.cast(pa.string()), forms.filter(numeric))
    coded = pc.replace_with_mask(forms, numeric, spelled).dictionary_encode()
    if not (extra := len(ids) - len(coded.dictionary)):
        return []
    codes = np.asarray(coded.indices)
    one, other = ids[codes == np.bincount(codes).argmax()][:2]
    return [f"Ids that look alike and were kept apart: {extra:,}, such as {one!a} and {other!a}."]


def positions(ends: list[Any], n_nodes: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The ids in sorted order, so that the order of the rows changes nothing, and the two ends."""
    kinds = [column.type for column in ends]
    alike = kinds[0] == kinds[1] or all(map(is_real, kinds)) or all(map(is_string, kinds))
    if not alike or pa.types.is_nested(kinds[0]):
        raise ValueError("The ids are of mixed or nested types. Convert both columns to text.")
    stated = numbered(n_nodes) if n_nodes else np.arange(0)
    if len(ends[0]) and all(map(pa.types.is_integer, kinds)):
        sources, targets = (column.to_numpy() for column in ends)
        low, high = min(sources.min(), targets.min()), int(max(sources.max(), targets.max()))
        if low >= 0 and high < 8 * len(sources) + n_nodes:  # a table is much faster than a hash
            seen = np.zeros(max(high + 1, n_nodes), np.bool_)
            seen[stated] = seen[sources] = seen[targets] = True
            if seen.all():
                return np.flatnonzero(seen), sources, targets
            rank = np.cumsum(seen, dtype=np.int32) - 1
            return np.flatnonzero(seen), rank[sources], rank[targets]
    parts = [*ends, pa.array(stated).cast(kinds[0])] if n_nodes else ends
    joined = pa.concat_tables([pa.table({"": x}) for x in parts], promote_options="permissive")
    coded = joined.column(0).dictionary_encode()
    distinct = coded.chunks[-1].dictionary
    order = np.asarray(pc.sort_indices(distinct))
    codes = np.argsort(order).astype(np.int32)[np.concatenate([x.indices for x in coded.chunks])]
    count = len(ends[0])
    ids = distinct.take(order).to_numpy(zero_copy_only=False)
    return ids, codes[:count], codes[count : 2 * count]


def numbers(table: Table, at: int) -> NDArray[Any]:
    column = given = table.filled(at, "weight")
    if not is_string(column.type):
        exact = pa.types.is_decimal(column.type)
        return np.asarray(column.cast(pa.float64()) if exact else column)
    with contextlib.suppress(pa.ArrowInvalid):
        return np.asarray(column.cast(pa.float64()))
    commas = column.filter(pc.match_substring(column, ","))
    plain = not pc.any(pc.match_substring(column, ".")).as_py()
    if plain and not pc.all(pc.match_substring_regex(commas, GROUPED), min_count=0).as_py():
        column = pc.replace_substring(column, ",", ".")
    valid = pc.match_substring_regex(column, f"^{PLAIN}$")
    if (row := pc.index(valid, False).as_py()) >= 0:
        raise ValueError(
            f"{table.place(row)} has the weight {given[row].as_py()!r}, which is no plain number. "
            "Write it like 1234.5, or give --no-weights."
        )
    return np.asarray(column.cast(pa.float64()))
