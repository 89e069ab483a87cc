"""Writing sampled graphs and labels, in the format that a file's name asks for."""

import contextlib
import io
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
import scipy.sparse as sp
from numpy.typing import NDArray
from pyarrow import csv

from gpusbm.files.formats import (
    DELIMITERS,
    OPENERS,
    Stamp,
    format_to_write,
    igraph_module,
    suffix_of,
)
from gpusbm.graphs.graph import Graph

FORMULA = r"^('*[=+\-@\t\r])"  # the apostrophes too, so that adding one can be undone


@contextlib.contextmanager
def compressing(file: BinaryIO, path: Path) -> Iterator[Any]:
    opener = OPENERS.get(path.suffix.lower())
    with opener(file, "wb") if opener else contextlib.nullcontext(file) as stream:
        yield stream


def write_graph(file: BinaryIO, path: Path, graph: Graph) -> None:
    """A graph of numbered nodes with no weights, such that `read_graph` gives it back."""
    kind, matrix = format_to_write(path), graph.to_scipy()
    stamp = Stamp(graph.n_nodes, bool(matrix.diagonal().any()))
    if kind == "npz":
        sp.save_npz(file, matrix, compressed=False)  # zlib is slower than the sampler
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = str(stamp).encode()
        return
    upper = sp.triu(matrix, format="coo")
    if kind in ("edges", "parquet"):
        # Not every reader of CSV knows comments, so there is one only where it is needed.
        needed = stamp.self_loops or not np.diff(matrix.indptr).all()
        write_table(
            file, path, {"source": upper.row, "target": upper.col}, stamp if needed else None
        )
        return
    with compressing(file, path) as stream:
        if kind == "mtx":
            text = io.BytesIO()  # SciPy seeks, and a compressed stream cannot
            scipy.io.mmwrite(text, upper.T, f" {stamp}", "pattern", symmetry="symmetric")
            stream.write(text.getbuffer())
            return
        network = igraph_module().Graph(graph.n_nodes, np.stack([upper.row, upper.col], axis=1))
        if kind == "graphml":  # or its ids would be n0, n1 and so on
            network.vs["name"] = list(map(str, range(graph.n_nodes)))
        with tempfile.TemporaryDirectory() as folder:  # igraph writes only real files
            network.write(str(draft := Path(folder, "graph")), kind)
            stream.write(draft.read_bytes())
        comment = {"gml": "# {}\n", "graphml": "<!-- {} -->\n", "pajek": "% {}\n"}[kind]
        stream.write(comment.format(stamp).encode() * stamp.self_loops)


def write_labels(file: BinaryIO, path: Path, nodes: NDArray[Any], labels: NDArray[Any]) -> None:
    """In text, an id that a spreadsheet would run as a formula gets an apostrophe before it."""
    ids = pa.array(nodes)
    if pa.types.is_string(ids.type) and format_to_write(path) == "edges":
        ids = pc.replace_substring_regex(ids, FORMULA, r"'\1")
    write_table(file, path, {"node": ids, "label": labels})


def write_table(
    file: BinaryIO, path: Path, columns: dict[str, Any], stamp: Stamp | None = None
) -> None:
    table, suffix = pa.table(columns), suffix_of(path)
    with compressing(file, path) as stream:
        if suffix == ".parquet":
            import pyarrow.parquet as pq

            pq.write_table(table.replace_schema_metadata(stamp and {"comment": str(stamp)}), stream)
            return
        delimiter = DELIMITERS[suffix]
        top = f"# {stamp}\n" if stamp else ""
        top += "# " * (delimiter == " ")  # as NumPy and NetworkX expect of such a file
        stream.write(f"{top}{delimiter.join(columns)}\n".encode())
        csv.write_csv(table, stream, csv.WriteOptions(include_header=False, delimiter=delimiter))
