"""What the default solve's speed costs: its rates beside those of a tight one, on the same graphs.

The tight solve is in double precision, to tol = 1e-6, and starts from plain noise. A tilted pair
shares one pilot, or it would not see the same graphs.
"""

import argparse
import math
from typing import Any
from unittest import mock

import gpusbm
from gpusbm import SBM
from gpusbm.montecarlo.tilted import experiment
from gpusbm.spectral import relaxation

# Each block's share of the nodes, and p and q times n.
PLAIN = {
    "2 equal": ([1, 1], 30, 10),
    "2 equal, sparse": ([1, 1], 14, 2),
    "7:3": ([7, 3], 40, 10),
    "5:3:2": ([5, 3, 2], 60, 10),
    "5:3:2, one eigenvalue near the noise": ([5, 3, 2], 48, 10),
    "4 equal": ([1] * 4, 56, 8),
    "5 equal": ([1] * 5, 70, 7.5),
    "10, from 3 to 4": ([3, 4] * 5, 150, 8),
}
TILTED = {"2 equal": ([1, 1], 70, 10), "5:3:2": ([5, 3, 2], 120, 10)}
LIMITS = {"plain": 0.003, "tilted": 0.02}


def model_of(n: int, shares: list[int], a: float, b: float) -> SBM:
    return SBM.planted([n * share // sum(shares) for share in shares], a / n, b / n)


def both_solves(
    model: SBM, estimator: str, trials: int, tol: float = 1e-6, **options: Any
) -> tuple[Any, Any]:
    """The default estimate, and the tight one."""
    options |= {"estimator": estimator, "trials": trials, "seed": 1}
    pilot = vars(experiment)["piloted"]
    plans: list[Any] = []

    def piloted_once(*arguments: Any) -> Any:
        if not plans:
            plans.append(pilot(*arguments))
        return plans[0]

    with mock.patch.object(experiment, "piloted", piloted_once):
        usual = gpusbm.estimate(model, **options)
        with mock.patch.object(relaxation, "CROWDED", -math.inf):  # no graph is then swept
            return usual, gpusbm.estimate(model, **options, tol=tol)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--n", type=float, default=1e5, help="nodes (default: 1e5)")
    parser.add_argument("--trials", type=int, default=50, help="for each model (default: 50)")
    parser.add_argument("--method", default="trimmed")
    args, worst = parser.parse_args(argv), 0.0
    print(
        "| Estimator | Blocks | Rate | Tight rate | Change | Products |\n|---|---|--:|--:|--:|--:|"
    )
    for estimator, cases in ("plain", PLAIN), ("tilted", TILTED):
        for name, case in cases.items():
            model = model_of(int(args.n), *case)
            usual, tight = both_solves(model, estimator, args.trials, method=args.method)
            change = usual.rate / tight.rate - 1
            worst = max(worst, abs(change) / LIMITS[estimator])
            rates = f"{usual.rate:.5g} | {tight.rate:.5g} | {change:+.2%}"
            print(f"| {usual.estimator} | {name} | {rates} | {usual.products:.1f} |", flush=True)
    return int(worst > 1)


if __name__ == "__main__":
    raise SystemExit(main())
