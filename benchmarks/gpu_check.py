"""Everything that needs a GPU, within a time limit, carrying on past failures."""

import argparse
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from benchmarks.processes import Outcome, module, run_limited
from gpusbm.backends import why_no_gpu
from gpusbm.cli.output import print_table

STEPS = ("tests", "parity", "sanitizer", "edges", "benchmarks")
SANITIZERS = ("memcheck", "initcheck", "synccheck")  # racecheck sees only shared memory
# Tests whose id has "gpu" as one of its parts, files of tests for a GPU alone, and the real cuML.
GPU_TESTS = "[gpu] or [gpu- or -gpu- or -gpu] or _gpu.py or [installed]"
CHECKS_SHARE = 0.45  # of the time, if the benchmarks come after
PLOT_SECONDS = 15
TAIL = 12  # lines of a failure to show; the log has them all

Commands = dict[str, list[str]]


def checks(steps: list[str]) -> Commands:
    """These time nothing, so they run side by side, and leave the kernels compiled."""
    workers = max(min((os.cpu_count() or 1) // 2, 8), 1)
    reporting = "-v", "--tb=short", "--continue-on-collection-errors"
    pytest = module("pytest", "tests", "-k", GPU_TESTS, "-n", workers, *reporting)
    sanitizers = {
        tool: [
            *("compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--print-limit", "10"),
            # CuPy makes calls that it expects to fail; the ones that matter raise in Python.
            *("--report-api-errors", "no"),
            *module("benchmarks.sanitized"),
        ]
        for tool in SANITIZERS
    }
    by_step = {
        "tests": {"tests": pytest},
        "parity": {"parity": module("benchmarks.parity")},
        "sanitizer": sanitizers,
        "edges": {"edges": module("benchmarks.many_edges", "gpu")},
    }
    return {name: command for step in steps for name, command in by_step.get(step, {}).items()}


def side_by_side(commands: Commands, limit: float) -> Iterator[tuple[str, Outcome]]:
    with ThreadPoolExecutor(len(commands) or 1) as pool:
        jobs = {pool.submit(run_limited, each, limit): name for name, each in commands.items()}
        for job in as_completed(jobs):
            yield jobs[job], job.result()


def run_steps(steps: list[str], seconds: float, out: Path) -> Iterator[tuple[str, Outcome]]:
    deadline = time.monotonic() + seconds
    timed = "benchmarks" in steps
    yield from side_by_side(checks(steps), seconds * (CHECKS_SHARE if timed else 1))
    if timed:
        left = deadline - time.monotonic()
        limits = "--budget", left - PLOT_SECONDS, "--limit", left / 3, "--largest-on-cpu", 1e6
        command = module("benchmarks", "--out", out, "--seconds", 0.5, *limits)
        yield "benchmarks", run_limited(command, left)


def report(outcomes: Iterator[tuple[str, Outcome]], log: Path) -> int:
    """Log each outcome as it comes, and end with a table. Returns the exit status."""
    rows = []
    with log.open("w", buffering=1) as file:
        for name, outcome in outcomes:
            verdict = {0: "passed", None: "TIMED OUT"}.get(outcome.status, "FAILED")
            heading = f"##### {name}: {verdict} after {outcome.seconds:.0f} s"
            print(heading, outcome.output, sep="\n", file=file)
            tail = outcome.output.splitlines()[-TAIL:] if outcome.status != 0 else []
            print(heading, *(line[:200] for line in tail), sep="\n", flush=True)
            rows.append([name, verdict, f"{outcome.seconds:.0f}", outcome.last_line[:100]])
    print(f"\nThe whole output is in {log}.")
    print_table([["step", "result", "seconds", "last line"], *rows])
    return int(any(row[1] != "passed" for row in rows))


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("results"), help="a folder (default: results)")
    add("--steps", nargs="+", choices=STEPS, default=list(STEPS), help="default: all")
    add("--limit", type=float, default=460, help="seconds for them all (default: 460)")
    args = parser.parse_args(argv)
    if obstacle := why_no_gpu():  # every test would skip, and so pass
        parser.error(f"this needs a GPU, but {obstacle}")
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    return report(run_steps(args.steps, args.limit, out), out / "gpu_check.log")


if __name__ == "__main__":
    raise SystemExit(main())
