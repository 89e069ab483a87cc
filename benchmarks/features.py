"""Every feature through each interface, beside tuned SciPy on the same cores.

python -m benchmarks.features [WORD ...] [--seconds 2] [--out benchmarks/features.md]
"""

import argparse
import functools
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import make_moons
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

import gpusbm
from benchmarks.cases import Case
from benchmarks.clustering import scikit_learn
from benchmarks.peers import tuned_scipy
from benchmarks.peers.propagation import propagate
from benchmarks.processes import ROOT, environment, module
from benchmarks.reading import write_edges
from gpusbm import DCSBM, SBM
from gpusbm.backends import backend_for
from gpusbm.profiling import time_alone, time_run, time_warm

LEAST_TURNS, TURN_SECONDS = 2, 0.05


@dataclass(frozen=True)
class Pair:
    """Seconds for one trial or call, and the error rate where there is one: ours, the peer's."""

    seconds: tuple[float, float]
    rates: tuple[float, float] | None = None


def trials(model: SBM, method: str, seconds: float) -> Pair:
    def run(count: int) -> gpusbm.Estimate:
        return gpusbm.estimate(model, method, "plain", count, seed=0, device="cpu")

    ours, peer = time_warm(run, 2, seconds), tuned_scipy.throughput(model, seconds, method)
    times = ours.seconds / ours.trials, 1 / peer["trials_per_second"]
    return Pair(times, (ours.result.rate, peer["rate"]))


def matrix(model: SBM, method: str, seconds: float) -> Pair:
    """The peer has the faster of one thread and all."""
    graph = sp.csr_array(gpusbm.sample(model, 0, device="cpu").to_scipy(), dtype=np.float32)
    sides: tuple[Callable[[], Any], ...] = (
        lambda: gpusbm.cluster(graph, model.k, method, seed=0, device="cpu").labels,
        lambda: tuned_scipy.labels(graph, model.k, method),
    )
    return side_by_side(sides, model.labels(), seconds, peers_threads=(None, 1))


def mesh(graph: Any, truth: Any, seconds: float) -> Pair:
    """No block model. The pipeline's tolerance cannot resolve it, so the peer factorises it."""
    graph = sp.csr_matrix(graph)
    sides: tuple[Callable[[], Any], ...] = (
        lambda: gpusbm.cluster(graph, 2, device="cpu").labels,
        lambda: scikit_learn(graph, "arpack", "auto"),
    )
    return side_by_side(sides, truth, seconds)


def grid(seconds: float) -> Pair:
    across, along = (sp.coo_array(np.eye(n, k=1) + np.eye(n, k=-1)) for n in (160, 250))
    return mesh(sp.kronsum(across, along), np.arange(160 * 250) // (160 * 125), seconds)


def moons(seconds: float) -> Pair:
    points, truth = make_moons(50_000, noise=0.09, random_state=0)
    nearest = kneighbors_graph(points, 10)
    return mesh(nearest.maximum(nearest.T), truth, seconds)


def side_by_side(
    sides: tuple[Callable[[], Any], ...], truth: Any, seconds: float,
    peers_threads: tuple[int | None, ...] = (None,),
) -> Pair:  # fmt: skip
    """The sides take turns, since a shared machine's pace drifts."""
    first, second = (gpusbm.misclustering_rate(side(), truth) for side in sides)
    turns: list[list[float]] = []
    deadline = time.perf_counter() + 2 * seconds
    while len(turns) < LEAST_TURNS or time.perf_counter() < deadline:
        turns.append([median(sides[0], TURN_SECONDS)])
        for threads in peers_threads:
            with threadpool_limits(threads):
                turns[-1].append(median(sides[1], TURN_SECONDS))
    ours, *peers = np.median(turns, axis=0).tolist()
    return Pair((ours, min(peers)), (first, second))


def propagation(model: SBM, seconds: float) -> Pair:
    """Belief propagation alone, from the labels of `trimmed`."""
    graph = gpusbm.sample(model, 0, device="cpu")
    matrix, start = graph.to_scipy().astype(np.float32), gpusbm.cluster(graph, 2, "trimmed").labels
    sides: tuple[Callable[[], Any], ...] = (
        lambda: gpusbm.refine(graph, start, "+bp").labels,
        lambda: propagate(matrix, start, 2).argmax(axis=1),
    )
    return side_by_side(sides, model.labels(), seconds)


def sweep(n: int, points: int, count: int, seconds: float) -> Pair:
    """The peer's time leaves out the start of its processes."""
    a = np.linspace(24, 40, points)
    with tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {"n": n, "k": 2, "a": a, "b": 10, "scale": "sparse", "seed": 0}
        gpusbm.sweep(**options, trials=2, device="cpu")
        options |= {"device": "cpu", "out": Path(folder, "sweep.csv")}
        ours = time_run(lambda each: gpusbm.sweep(**options, trials=each), count)
    peer, rates = tuned_scipy.grid([Case(n, 2, each).model for each in a], count)
    return Pair((ours.seconds, peer), (ours.result["rate"].mean(), float(np.mean(rates))))


def command(n: int, count: int, seconds: float) -> Pair:
    flags = f"--n {n} --k 2 --a 30 --b 10 --scale sparse --trials {count} --estimator plain"
    cores = backend_for("cpu").workers
    return processes(["estimate", *flags.split()], ["estimate", n, count, cores], seconds)


def file(edges: int, seconds: float) -> Pair:
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "edges.csv"), Path(folder, "labels.csv")
        write_edges(path, edges, shuffled=True)
        ours = ["cluster", path, "--k", 2, "--out", out]
        return processes(ours, ["cluster", path, 2, out], seconds)


def processes(ours: list[Any], peer: list[Any], seconds: float) -> Pair:
    def timed(words: list[str]) -> float:
        def run() -> None:
            subprocess.run(words, check=True, capture_output=True, cwd=ROOT, env=environment())

        run()  # may compile
        return median(run, seconds)

    script = module("benchmarks.peers.scripts", *peer)
    return Pair((timed(module("gpusbm", *ours, "--device", "cpu")), timed(script)))


def sampling(n: int, seconds: float) -> Pair:
    import igraph

    model = Case(n).model
    gpusbm.sample(model, 0, device="cpu")
    ours = median(lambda: gpusbm.sample(model, device="cpu"), seconds)
    peer = median(lambda: igraph.Graph.SBM(model.probs.tolist(), model.sizes.tolist()), seconds)
    return Pair((ours, peer))


def median(work: Callable[[], object], seconds: float) -> float:
    return time_alone(lambda _: work(), seconds)


def heavy_tailed(n: int) -> DCSBM:
    """Pareto weights of mean 1 and shape 2.5."""
    weights = 0.6 * (1 + np.random.default_rng(0).pareto(2.5, n))
    return DCSBM([n // 2] * 2, np.array([[30, 10], [10, 30]]) / n, weights)


def unequal(n: int) -> SBM:
    return SBM.planted([n * 6 // 10, n * 3 // 10, n // 10], 120 / n, 15 / n)


def cells() -> dict[tuple[str, str], Callable[[float], Pair]]:
    """By (interface, input). Unless its name says otherwise, a model has k = 2 and degree 20."""
    bind = functools.partial
    table: dict[tuple[str, str], Callable[[float], Pair]] = {}
    for n in 100, 700, 30_000, 400_000, 4_000_000:
        table["estimate", f"n = {n:,}"] = bind(trials, Case(n).model, "trimmed")
    for n in 2000, 200_000:
        models = {
            "degree 3": (Case(n, 2, 5.5, 0.5).model, "trimmed"),
            "degree 4, regularized": (Case(n, 2, 7, 1).model, "regularized"),
            "degree 4, laplacian": (Case(n, 2, 7, 1).model, "laplacian"),
            "degree 300": (Case(n, 2, 340, 260).model, "trimmed"),
            "k = 10, degree 38": (Case(n, 10, 200, 20).model, "trimmed"),
            "k = 50, degree 26": (Case(n, 50, 800, 10).model, "trimmed"),
            "blocks 6:3:1, degree 63": (unequal(n), "trimmed"),
            "below the threshold": (Case(n, 2, 22, 18).model, "trimmed"),
            "heavy tail, regularized": (heavy_tailed(n), "regularized"),
        }
        others = "centered", "regularized", "score", "bethe-hessian", "laplacian", "trimmed+refine"
        models |= {
            method: (Case(n).model, method)
            for method in (*others, "trimmed+bp", "non-backtracking", "auto")
        }
        for name, (model, method) in models.items():
            table["estimate", f"n = {n:,}, {name}"] = bind(trials, model, method)
    for n in 1000, 30_000, 1_000_000:
        models = {method: (Case(n).model, method) for method in ("trimmed", "auto")}
        models["auto, heavy tail"] = heavy_tailed(n), "auto"
        models["auto, k = 10"] = Case(n, 10, 200, 20).model, "auto"
        for name, (model, method) in models.items():
            table["SciPy matrix", f"n = {n:,}, {name}"] = bind(matrix, model, method)
    table["SciPy matrix, against scikit-learn", "a grid of 160 × 250, auto"] = grid
    table["SciPy matrix, against scikit-learn", "10 neighbours of 50,000 points, auto"] = moons
    for n in 30_000, 1_000_000:
        table["refine, against NumPy", f"n = {n:,}, +bp"] = bind(propagation, Case(n).model)
    for n, points, count in (500, 100, 50), (300_000, 4, 2):
        table["sweep", f"n = {n:,}, {points} points × {count}"] = bind(sweep, n, points, count)
    for n, count in (1000, 100), (1_000_000, 8):
        table["command line", f"n = {n:,}, {count} trials"] = bind(command, n, count)
    for edges in 10**4, 10**7:
        table["file to labels", f"{edges:,} edges"] = bind(file, edges)
    table["sample, against igraph", "n = 1,000,000"] = bind(sampling, 10**6)
    return table


def row(name: tuple[str, str], found: Pair) -> str:
    ours, peer = found.seconds
    times = (f"{float(f'{1e3 * each:.3g}'):,g}" for each in found.seconds)
    rates = (f"{each:.3g}" for each in found.rates) if found.rates else ("", "")
    return f"| {' | '.join([*name, *times, f'{peer / ours:.1f}×', *rates])} |"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows that hold one of these")
    parser.add_argument("--seconds", type=float, default=2, help="for a timed run (default: 2)")
    parser.add_argument("--out", type=Path, help="also write the table to this Markdown file")
    args = parser.parse_args(argv)
    lines = [
        "# Every feature beside its peer\n",
        f"Made by `python -m benchmarks.features` on {backend_for('cpu').hardware()}. "
        "The method is in [Speed](../docs/speed.md).\n",
        "| Interface | Input | gpusbm, ms | Peer, ms | Speed-up | Error rate | Peer's rate |",
        "|---|---|--:|--:|--:|--:|--:|",
    ]
    print(*lines, sep="\n")
    for name, measure in cells().items():
        if not args.words or any(word in f"{' | '.join(name)} |" for word in args.words):
            lines.append(row(name, measure(args.seconds)))
            print(lines[-1], flush=True)
    if args.out:
        args.out.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
