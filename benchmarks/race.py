"""Timing a few ways to do one thing."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from gpusbm.cli.output import print_table


def race(sides: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, Any]:
    """Print each side's best times and their ratio to the first side's, and return the results.

    The sides take turns, so that a busy spell slows them all.
    """
    results, wall, cpu = {}, dict.fromkeys(sides, float("inf")), dict.fromkeys(sides, float("inf"))
    for _ in range(repeats):
        for name, side in sides.items():
            began = time.perf_counter(), time.process_time()
            results[name] = side()
            wall[name] = min(wall[name], time.perf_counter() - began[0])
            cpu[name] = min(cpu[name], time.process_time() - began[1])
    first = next(iter(sides))
    rows = [
        [name, *(f"{x[name]:.2f} ({x[name] / x[first]:.2f}×)" for x in (wall, cpu))]
        for name in sides
    ]
    print_table([["", "seconds", "CPU seconds"], *rows])
    return results
