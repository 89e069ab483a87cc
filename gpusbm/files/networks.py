"""Graphs of NetworkX and igraph, and the formats that igraph reads."""

import re
import tempfile
import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusbm.files.formats import GLANCE, igraph_module
from gpusbm.files.listing import Listing, numbered

WEIGHTS = ("weight", "Weight", "value")  # Newman's GML files have the last


def from_networkx(graph: Any, weights: bool) -> Listing:
    position = {node: at for at, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    return listed(
        list(position),
        [(position[source], position[target]) for source, target, _ in edges],
        {name for *_, attributes in edges for name in attributes},
        lambda name: [attributes.get(name, 1) for *_, attributes in edges],  # NetworkX's default
        weights,
    )


def from_igraph(graph: Any, weights: bool, ids: Sequence[Any] | None = None) -> Listing:
    if ids is None:
        ids = graph.vs["name"] if "name" in graph.vs.attributes() else range(graph.vcount())
    return listed(ids, graph.get_edgelist(), graph.es.attributes(), graph.es.__getitem__, weights)


def listed(
    ids: Sequence[Any],
    edges: list[tuple[int, int]],
    attributes: Collection[Any],
    values_of: Callable[[str], list[Any]],
    weights: bool,
) -> Listing:
    if not len(ids):
        raise ValueError("The graph has no nodes. Add some.")
    name = next((each for each in WEIGHTS if weights and each in attributes), None)
    try:
        values = np.array(values_of(name), np.float64) if name else None
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The edges' {name!r} is not a number ({error}). Mend it, or give --no-weights."
        ) from None
    rest = ", ".join(sorted(repr(each) for each in attributes if each != name))
    sources, targets = np.array(edges, np.int64).reshape(-1, 2).T
    notes = [f"Edge attributes not used: {rest}."] if rest else []
    return Listing(id_array(ids), sources, targets, values, notes)


def id_array(ids: Sequence[Any]) -> NDArray[Any]:
    """Integers, or else the objects themselves: NumPy would merge 1 and "1", and unpack tuples."""
    whole = all(type(each) in (int, np.int64) and abs(each) < 2**63 for each in ids)
    return np.fromiter(ids, np.int64 if whole else object, len(ids))


def from_file(data: bytes, format: str, weights: bool, attribute: str | None) -> Listing:
    igraph = igraph_module()
    if format != "graphml":  # XML states its own encoding
        data.decode()
    if stated := re.search(rb"(?i)\*vertices\s+(\d{1,30})", data[:GLANCE]):
        numbered(int(stated[1]))  # igraph would make them all first
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        path = Path(folder, "graph")  # igraph reads only real files
        path.write_bytes(data)
        try:
            graph = igraph.Graph.Read(str(path), format)
        except igraph.InternalError as error:
            cause = re.sub(r"^Error at \S+ ", "", str(error))
            raise ValueError(f"It is not valid {format} ({cause}). Mend that.") from None
    if format == "pajek" and graph.is_weighted():  # there an edge with no weight has 1
        graph.es["weight"] = np.nan_to_num(graph.es["weight"], nan=1, posinf=np.inf).tolist()
    listing = from_igraph(graph, weights, ids_in_file(graph, format, attribute))
    listing.notes.extend(f"igraph: {str(each.message).partition(' Location')[0]}" for each in told)
    return listing


def ids_in_file(graph: Any, format: str, attribute: str | None) -> Sequence[Any]:
    """The first attribute that tells all nodes apart, or else their numbers from 1."""
    known = {name: graph.vs[name] for name in graph.vs.attributes()}
    distinct = {name: ids for name, ids in known.items() if len(set(ids)) == len(ids)}
    if attribute is not None and attribute not in distinct:
        raise ValueError(
            f"No attribute {attribute!r} tells the nodes apart. Choose from {list(distinct)}."
        )
    # NetworkX writes GML with a running id and the node as its label: of two numbers, trust that.
    numeric = format == "gml" and all(str(each).isdigit() for each in distinct.get("label", "x"))
    for name in [attribute] if attribute else ["name", *["label"] * numeric, "id"]:
        if ids := distinct.get(name):
            if all(isinstance(each, float) and each.is_integer() for each in ids):
                return list(map(int, ids))  # igraph has no integer attributes
            exact = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", str(each)) for each in ids)
            return list(map(int, ids)) if exact else list(ids)
    return range(1, graph.vcount() + 1)
