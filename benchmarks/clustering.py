"""`cluster` on a SciPy matrix, against scikit-network and scikit-learn.

python -m benchmarks.clustering [--n 1e6] [--repeats 2] [--solvers lobpcg amg]
"""

import argparse
import functools
from typing import Any

import numpy as np
import scipy.sparse as sp

from benchmarks.race import race
from gpusbm import SBM, cluster, misclustering_rate, sample
from gpusbm.cli.output import print_table
from gpusbm.cli.parsing import whole

K = 2


def ours(matrix: Any) -> Any:
    return cluster(matrix, K, device="cpu").labels


def scikit_network(matrix: Any) -> Any:
    from sklearn.cluster import KMeans
    from sknetwork.embedding import Spectral

    # It leaves out the trivial eigenvector, so k − 1 are all that it needs.
    embedding = Spectral(K - 1, normalized=False).fit_transform(matrix)
    return KMeans(K, n_init=1, random_state=0).fit_predict(embedding)


def scikit_learn(matrix: Any, solver: str, tol: float | str) -> Any:
    from sklearn.cluster import SpectralClustering

    options = {"eigen_solver": solver, "eigen_tol": tol, "assign_labels": "cluster_qr"}
    peer = SpectralClustering(K, affinity="precomputed", random_state=0, **options)
    return peer.fit_predict(matrix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=whole, default=10**6)
    parser.add_argument("--repeats", type=whole, default=2)
    parser.add_argument(
        "--solvers",
        nargs="*",
        default=["lobpcg"],
        help="of scikit-learn; amg needs pyamg, and arpack factorises the matrix, so keep n small",
    )
    args = parser.parse_args()
    model = SBM.planted([args.n // K] * K, 30 / args.n, 10 / args.n)
    matrix = sp.csr_matrix(sample(model, seed=0, device="cpu").to_scipy(), dtype=np.float64)
    sides = {
        "gpusbm": functools.partial(ours, matrix),
        "scikit-network": functools.partial(scikit_network, matrix),
    }
    for solver in args.solvers:
        for tol in ("auto", 0.03):  # a looser one is faster, and the rates show what it costs
            sides[f"scikit-learn, {solver}, tol {tol}"] = functools.partial(
                scikit_learn, matrix, solver, tol
            )
    ours(matrix)  # compiles or loads the kernels
    found = race(sides, args.repeats)
    rates = [[name, f"{misclustering_rate(found[name], model.labels()):.4f}"] for name in sides]
    print_table([["", "rate"], *rates])


if __name__ == "__main__":
    main()
