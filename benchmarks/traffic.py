"""Count what an estimate asks of a GPU, stage by stage, with no GPU. Nothing here is a time.

The real GPU backend runs on the tests' stand-in for CuPy, and Numba does each kernel's work.
"""

import argparse
import collections
import inspect
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np

import gpusbm
from gpusbm.backends import Kernel
from gpusbm.backends.cpu import CpuBackend
from gpusbm.backends.gpu import GpuBackend
from gpusbm.profiling import STAGES
from gpusbm_kernels import progress, steering
from gpusbm_kernels.team import CHUNK, WARP
from tests.emulation import arrays, device

CASES = {"1e3": (10**3, 1000), "1e6": (10**6, 1), "1e7": (10**7, 1)}  # nodes, and trials a batch
H100_BYTES = 80 * 10**9
UNTOUCHED = {
    "COUNT": ("offsets", "columns"),
    "SCAN": ("positions", "starts", "bounds", "columns"),
    "FILL": ("offsets",),
}
ONLY_ON_GPU = (
    "LANES",
    "PACK",
    "VALUE_LANES",
    "ENTRY_LANES",
    "ROLLED",
    "SHARED_VECTORS",
    "SHARED_MATRICES",
)
type Arguments = dict[str, Any]


@dataclass
class Counts:
    launches: int = 0
    waits: int = 0
    bytes: float = 0
    heaviest: tuple[float, int] = 0, 0  # the bytes of a launch, and its warps for each graph


def vectors_touched(kernel: str, given: Arguments, constants: Arguments) -> dict[str, float]:
    """For the arrays that a kernel does not pass over just once: the vectors read plus written."""
    if kernel in ("measure", "extend"):
        used, width = given["used"], given["partials"].shape[-1]
        writes = kernel == "extend"
        return {"basis": used + writes * width, "work": (1 + writes) * width}
    if kernel == "restart":
        keep = given["rotation"].shape[1]
        return {"basis": given["used"] + keep + 2 * given["width"], "work": 2 * keep}
    if kernel == "extract":
        return {"basis": vectors_used(given).mean()}
    if kernel == "interleave":
        return {"vectors": given["partials"].shape[-1]}
    if kernel == "multiply":
        return {"out": constants["PITCH"] * (2 if given.get("low") else 1)}
    return {}


def vectors_used(given: Arguments) -> Any:
    return given["progress"][progress.USED]


def share_running(kernel: str, given: Arguments) -> float:
    if kernel == "sweep":
        return float(np.mean(given["rule"][:, steering.RUNNING]))
    if "idle" in given:
        return float(np.mean(given["idle"] == 0))
    if "progress" in given and kernel != "extract":
        return float(np.mean(given["progress"][progress.STATE] < progress.CONVERGED))
    return 1


def bytes_moved(kernel: str, given: Arguments, constants: Arguments) -> float:
    """What a launch would move if the caches held all that it reads twice."""
    sizes = {name: each.nbytes for name, each in given.items() if isinstance(each, np.ndarray)}
    for name, count in vectors_touched(kernel, given, constants).items():
        array = given[name]
        sizes[name] = count * len(array) * given.get("stride", array.shape[-1]) * array.itemsize
    if kernel == "make_rows":  # each of its launches takes one step
        (step,) = UNTOUCHED.keys() - constants.keys()
        sizes |= dict.fromkeys(UNTOUCHED[step], 0)
    if kernel == "sweep":  # a launch works out one stage, gathering from all, or copies it in
        if given["first_turn"] % (2 * given["stages"] + 1) == 0:  # or only steers
            return float(sizes["rule"])
        copies = given["first_turn"] % 2 == 0
        for name in "offsets", "columns", "weights", "scale", "diagonal", "degrees":
            sizes[name] = 0 if copies else sizes[name] // given["stages"]
        sizes["nodewise"] //= given["stages"] if copies else 1
    if kernel == "hand_over":
        sizes["work"] = given["nodewise"].size * given["work"].itemsize
    if kernel == "sort_rows":
        sizes["columns"] *= 2
    if kernel == "multiply" and constants.get("PANEL"):
        sizes["nodewise"] *= (
            min(constants["PANEL"], given["stride"] - given["low"]) / given["stride"]
        )
    return float(sum(sizes.values())) * share_running(kernel, given)


def on_host(argument: Any) -> Any:
    memory = getattr(argument, "_memory", None)
    if memory is None:
        return argument
    return memory.view(np.uint16) if memory.dtype == np.float16 else memory


class Tracer:
    """Stands in for the GPU's launch. A wait counts for the stage of the launch before it."""

    def __init__(self) -> None:
        self.stages: dict[str, Counts] = collections.defaultdict(Counts)
        self.latest = "sample"

    def count_waits(self) -> None:
        self.stages[self.latest].waits += arrays.traffic.waits
        arrays.traffic.waits = 0

    def launch(
        self, kernel: Kernel, graphs: int, parts: int, *given: Any, **constants: Any
    ) -> None:
        self.count_waits()
        name, arguments = kernel.__name__, list(map(on_host, given))
        stage = STAGES.get(kernel.__module__.rpartition(".")[2], self.latest)
        self.latest = "orthogonalise" if stage == "ritz" else stage  # whose wait follows
        named = dict(zip(list(inspect.signature(kernel).parameters)[2:], arguments, strict=True))
        counts, moved = self.stages[stage], bytes_moved(name, named, constants)
        counts.launches += 1
        counts.bytes += moved
        warps = parts * constants.get("LANES", WARP) // WARP
        counts.heaviest = max(counts.heaviest, (moved, warps))
        if name == "draw_cells":  # its lanes share nothing, so each can be a work item
            parts *= WARP
        if name != "sort_rows":  # one thread leaves the rows sorted
            shared = {key: each for key, each in constants.items() if key not in ONLY_ON_GPU}
            if shared.get("CHUNK") == CHUNK:  # so that the CPU's own compiled kernel serves
                del shared["CHUNK"]
            CpuBackend(1).launch(kernel, graphs, parts, *arguments, **shared)


def trace(nodes: int, trials: int) -> dict[str, Counts]:
    """The counts of one batch of the default method, at k = 2 and mean degree 20."""
    tracer, model = Tracer(), gpusbm.SBM.planted([nodes // 2] * 2, 30 / nodes, 10 / nodes)
    with (
        mock.patch.object(device, "MEMORY", H100_BYTES),
        device.emulated(),
        mock.patch.object(GpuBackend, "launch", tracer.launch),
    ):
        gpusbm.estimate(model, "trimmed", "plain", trials, seed=1, device="gpu")
        tracer.count_waits()
    return tracer.stages


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.traffic", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), help="n")
    for case in parser.parse_args(argv).cases:
        nodes, trials = CASES[case]
        print(f"\nn = {nodes:,}, in a batch of {trials:,}\n")
        print("| Stage | Launches | Waits | Warps a graph | MB a trial |\n|---|--:|--:|--:|--:|")
        for stage, each in trace(nodes, trials).items():
            cells = (
                each.launches,
                each.waits,
                f"{each.heaviest[1]:,}",
                f"{each.bytes / trials / 1e6:,.3f}",
            )
            print("|", stage, "|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
