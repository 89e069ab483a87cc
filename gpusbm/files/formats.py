"""The formats of graph files, and how a file tells which it is in."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".edges": " ", ".edgelist": " "}
SUFFIXES = dict.fromkeys(DELIMITERS, "edges") | {
    ".parquet": "parquet",
    ".mtx": "mtx",
    ".npz": "npz",
    ".gml": "gml",
    ".graphml": "graphml",
    ".net": "pajek",
}
FORMATS = tuple(dict.fromkeys(SUFFIXES.values()))
TABLES = (*DELIMITERS, ".parquet")
IGRAPH = ("gml", "graphml", "pajek")
FROM_ONE = ("mtx", "pajek")  # they number their nodes from 1
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Under another name these would pass for an edge list with a few stray lines on top.
BANNERS = {
    "mtx": rb"(?i)%%MatrixMarket",
    "pajek": rb"(?im)^\W{0,3}\*vertices\s+\d",
    "gml": rb"(?m)^\s*graph\s*\[",
    "graphml": rb"<graphml",
}
GLANCE = 4096  # bytes at either end of a file in which a banner or a stamp is sought


def suffix_of(path: Path) -> str:
    """The suffix under any that compression added."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def format_of(path: Path, data: bytes) -> str:
    if (named := SUFFIXES.get(suffix_of(path), "edges")) != "edges":
        return named
    return next((name for name in BANNERS if re.search(BANNERS[name], data[:GLANCE])), "edges")


def format_to_write(path: Path, suffixes: Collection[str] = SUFFIXES) -> str:
    """The format that the name asks for, if it can be written."""
    suffix = suffix_of(path)
    if suffix not in suffixes or (suffix == ".npz" and path.suffix.lower() != suffix):
        raise ValueError(
            f"{path} is in no known format. Give a name that ends in {', '.join(suffixes)}."
        )
    if SUFFIXES[suffix] in IGRAPH:
        igraph_module()
    return SUFFIXES[suffix]


def igraph_module() -> Any:
    try:
        import igraph
    except ImportError:
        raise ValueError(
            "GML, GraphML and Pajek files need igraph. Install gpusbm with its igraph extra."
        ) from None
    return igraph


@dataclass(frozen=True)
class Stamp:
    """A comment in our own files, for what a list of edges cannot say."""

    n_nodes: int = 0
    self_loops: bool = False

    def __str__(self) -> str:
        return f"gpusbm: {self.n_nodes} nodes{' with self-loops' * self.self_loops}"

    @classmethod
    def of(cls, data: bytes) -> "Stamp":
        pattern = rb"gpusbm: (\d{1,30}) nodes( with self-loops)?"
        found = re.search(pattern, data[:GLANCE]) or re.search(pattern, data[-GLANCE:])
        return cls(int(found[1]), bool(found[2])) if found else cls()
