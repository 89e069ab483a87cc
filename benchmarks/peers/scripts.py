"""What a SciPy user would run in place of a command. It is timed from start to exit.

python -m benchmarks.peers.scripts estimate N TRIALS CORES
python -m benchmarks.peers.scripts cluster FILE K OUT
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pyarrow as pa
from pyarrow import csv
from threadpoolctl import threadpool_limits

from benchmarks.cases import Case
from benchmarks.peers import tuned_scipy


def estimate(n: str, trials: str, cores: str) -> None:
    trial = partial(tuned_scipy.trial, Case(int(n)).model)
    with ProcessPoolExecutor(int(cores), get_context("fork"), threadpool_limits, (1,)) as pool:
        done = pool.map(trial, range(int(trials)), chunksize=1 + int(trials) // 16)
        print(np.mean([each.errors for each in done]) / int(n))


def cluster(path: str, k: str, out: str) -> None:
    rows, columns = (column.to_numpy().astype(np.int32) for column in csv.read_csv(path).columns)
    graph = tuned_scipy.adjacency(rows, columns, max(rows.max(), columns.max()) + 1)
    labels = tuned_scipy.labels(graph, int(k), "auto")
    csv.write_csv(pa.table({"node": np.arange(len(labels)), "label": labels}), out)


if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    (estimate if job == "estimate" else cluster)(*arguments)
