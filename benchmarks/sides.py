"""The contestants, and what keeps one out of a case."""

import importlib.util
import math
from dataclasses import dataclass

from benchmarks.cases import Case
from gpusbm.backends import why_no_gpu

# CuPy's eigsh writes out of bounds once its default basis has 2³¹ entries, at n = 6.5e7.
LARGEST_STOCK_CUPY = 5 * 10**7


@dataclass(frozen=True)
class Side:
    label: str
    on_gpu: bool
    largest: float  # n
    needs: str | None = None  # a module


SIDES = {
    "gpu": Side("gpusbm, GPU", True, math.inf),
    "cupy": Side("stock CuPy", True, LARGEST_STOCK_CUPY),
    "cuml": Side("stock CuPy with cuML", True, LARGEST_STOCK_CUPY, needs="cuml"),
    "cpu": Side("gpusbm, CPU", False, 1e8),
    "scipy": Side("tuned SciPy", False, 1e8),
}


def why_absent(side: Side) -> str | None:
    if side.needs and importlib.util.find_spec(side.needs) is None:
        return f"{side.needs} is not installed"
    return why_no_gpu() if side.on_gpu else None


def takes(side: Side, case: Case, largest_on_cpu: float = math.inf) -> bool:
    return case.n <= side.largest and (side.on_gpu or case.n <= largest_on_cpu)
