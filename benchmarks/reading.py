"""Reading an edge list, against pyarrow's CSV reader and SciPy's conversion.

python -m benchmarks.reading [--edges 1e7] [--repeats 3]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from pyarrow import csv

from benchmarks.race import race
from gpusbm import SBM, read_graph, sample
from gpusbm.cli.parsing import whole

MEAN_DEGREE = 20


def write_edges(path: Path, edges: int, shuffled: bool) -> None:
    n = 2 * edges // MEAN_DEGREE
    model = SBM.planted([n // 2] * 2, 1.5 * MEAN_DEGREE / n, 0.5 * MEAN_DEGREE / n)
    upper = sp.triu(sample(model, seed=0, device="cpu").to_scipy(), format="coo")
    order = np.random.default_rng(0).permutation(upper.nnz) if shuffled else slice(None)
    csv.write_csv(pa.table({"source": upper.row[order], "target": upper.col[order]}), path)


def one_way(path: Path) -> Any:
    """The least that gives a matrix. It trusts the ids to be positions, and is not symmetric."""
    rows, columns = (column.to_numpy() for column in csv.read_csv(path).columns)
    n = max(rows.max(), columns.max()) + 1
    return sp.coo_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(n, n)).tocsr()


def symmetric(path: Path) -> Any:
    matrix = one_way(path)
    return matrix + matrix.T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=whole, default=10**7)
    parser.add_argument("--repeats", type=whole, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "edges.csv")
        for shuffled in (False, True):
            write_edges(path, args.edges, shuffled)
            print(f"about {args.edges:,} edges, {'shuffled' if shuffled else 'sorted'}")
            sides = {
                "gpusbm": lambda: read_graph(path),
                "pyarrow and SciPy, A + A.T": lambda: symmetric(path),
                "pyarrow and SciPy, one way": lambda: one_way(path),
            }
            found = race(sides, args.repeats)
            if (found["gpusbm"].to_scipy() != found["pyarrow and SciPy, A + A.T"]).nnz:
                raise SystemExit("The two sides read different graphs.")


if __name__ == "__main__":
    main()
