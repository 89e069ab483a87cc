"""The share of nodes that each method misclusters on labelled graphs, with k given.

    python -m benchmarks.real_graphs FOLDER

Each subfolder with an edges.txt (two ids a line) and a labels.txt (id and community) is a graph.
Directions, repeats and loops are dropped, and then the nodes without an edge.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpusbm import cluster, misclustering_rate

METHODS = "auto", "regularized", "regularized+refine", "score", "bethe-hessian", "trimmed"


def load(folder: Path) -> tuple[Any, list[str]]:
    """The adjacency, and each node's community."""
    edges = np.loadtxt(folder / "edges.txt", str, ndmin=2)
    ids, ends = np.unique(edges[edges[:, 0] != edges[:, 1]], return_inverse=True)
    sources, targets = ends.reshape(-1, 2).T
    matrix = sp.coo_array((np.ones(len(sources)), (sources, targets)), shape=(len(ids),) * 2)
    communities = dict(np.loadtxt(folder / "labels.txt", str, ndmin=2))
    return (matrix + matrix.T) > 0, [communities[node] for node in ids]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args(argv)
    folders = [each.parent for each in sorted(args.folder.glob("*/labels.txt"))]
    if not folders:
        parser.error(f"No subfolder of {args.folder} has a labels.txt. Give the folder above them.")

    def row(*cells: object) -> None:
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    row("graph", "nodes", "k", *args.methods)
    row(*["---"] * (3 + len(args.methods)))
    rates = []
    for folder in folders:
        matrix, truth = load(folder)
        n, k = len(truth), len(set(truth))
        found = (cluster(matrix, k, name, args.seed, device=args.device) for name in args.methods)
        rates.append([misclustering_rate(each.labels, truth) for each in found])
        row(folder.name, f"{n:,}", k, *(f"{rate:.3f} ({round(rate * n)})" for rate in rates[-1]))
    row("mean", "", "", *(f"{rate:.3f}" for rate in np.mean(rates, axis=0)))


if __name__ == "__main__":
    main()
