"""Estimate a method's error rate on a model, with a 95% interval."""

import math
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from gpusbm import Estimate, Interrupted, estimate, theory
from gpusbm.cli.caveats import caveats
from gpusbm.cli.models import add_model_arguments, describe, model_from
from gpusbm.cli.output import listed, print_fields, print_json, progress_bar
from gpusbm.cli.parsing import add_device_arguments, byte_count, given, number, whole
from gpusbm.methods import METHODS
from gpusbm.montecarlo.goal import DEFAULT_PRECISION
from gpusbm.spectral.lanczos import DEFAULT_TOL

EXAMPLES = """\
examples:
  gpusbm estimate --n 1e6 --k 2 --a 30 --b 10 --scale sparse --trials 8
  gpusbm estimate --sizes 7e5,3e5 --p 5e-5 --q 1e-5 --precision 0.02 --seed 1 --json
  gpusbm estimate --n 300 --k 2 --a 9 --b 2 --scale log --method centered --trials 1e4
  gpusbm estimate --n 1e6 --k 2 --a 110 --b 10 --scale sparse --estimator tilted
  gpusbm estimate --sizes 600,400 --probs '0.05,0.01;0.01,0.08' --tau 3x

Ctrl-C prints the estimate so far.
"""

OPTIONS = (
    *("method", "tau", "c", "ties", "kmeans_engine", "tol", "max_iter"),
    *("trials", "precision", "estimator", "seed"),
    *("device", "threads", "batch_size", "max_memory"),
)


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument_group("method").add_argument
    add("--method", help=f"one of {', '.join(METHODS)} (default: trimmed)")
    add(
        "--tau",
        help="for trimmed, the highest degree kept: a number, a multiple of the mean degree such "
        "as 3x, theorem, or auto, which trims only if hubs capture an eigenvector (default)",
    )
    add("--c", type=number, help="for centered, the entry subtracted (default: the edge density)")
    add(
        "--ties",
        help="a tie counts as error (default for oracle), half (oracle-likelihood) or correct",
    )
    add("--kmeans-engine", help="for trimmed: gpusbm (default), or cuml on a GPU")
    add("--tol", type=number, help=f"relative residual of an eigenpair (default: {DEFAULT_TOL})")
    add("--max-iter", type=whole, help="most products in one eigensolve (default: 32/√tol)")
    add = parser.add_argument_group("trials").add_argument
    add("--trials", type=whole, help="stop after this many graphs")
    add(
        "--precision",
        type=number,
        help="stop once the interval's half-width is this share of the rate "
        f"(default without --trials: {DEFAULT_PRECISION}, within a limit on work)",
    )
    add(
        "--estimator",
        help="plain counts errors; tilted weighs probe nodes, for rates too small to count; "
        "auto (default) tilts if plain trials would see too few errors",
    )
    add("--seed", type=whole, help="repeats a run exactly (default: a fresh one, printed)")
    add = add_device_arguments(parser, "a GPU if there is one").add_argument
    add("--batch-size", type=whole, help="graphs at a time; changes no result")
    add("--max-memory", type=byte_count, help="a cap such as 2GB; changes no result")


def run(args: Namespace) -> None:
    model = model_from(args)
    try:
        with progress_bar() as progress:
            result = estimate(model, progress=progress, **given(args, *OPTIONS))
    except Interrupted as interruption:
        if interruption.partial is None:
            print("No trial had finished, so there is no estimate.", file=sys.stderr)
        else:
            report(interruption.partial, args)
        raise
    report(result, args)


def report(result: Estimate, args: Namespace) -> None:
    expected, notes = beside_theory(result), list(caveats(result, args.precision))
    if args.json:
        print_json(result.to_dict() | expected | {"notes": notes})
        return
    print_fields(in_words(result, expected))
    for note in notes:
        print("note:", note)


def beside_theory(result: Estimate) -> dict[str, Any]:
    """J_min, −log(rate)/J_min and the prediction. Each that has no value has a reason."""
    j_min, prediction = theory.j_min(result.model), theory.predict(result.model)
    fields = {"j_min": j_min, "exponent_ratio": None, "prediction": prediction.rate}
    reasons = {}
    if j_min == math.inf:
        reasons["j_min"] = "It is infinity."
    if result.rate > 0 and 0 < j_min < math.inf:
        fields["exponent_ratio"] = -math.log(result.rate) / j_min
    else:
        reasons["exponent_ratio"] = "It needs a rate above 0, and a finite J_min above 0."
    if result.method != "trimmed" or result.trimmed_trials:
        reasons["prediction"] = "It is for method 'trimmed' when no node is trimmed."
    elif prediction.reason:
        reasons["prediction"] = prediction.reason
    elif prediction.rate == 0 and prediction.log_rate != -math.inf:
        reasons["prediction"] = "It is too small for a float. 'gpusbm theory' has its logarithm."
    return fields | dict.fromkeys(reasons) | {"reasons": reasons}


def in_words(result: Estimate, expected: dict[str, Any]) -> dict[str, str]:
    def from_theory(name: str) -> str:
        reason = expected["reasons"].get(name)
        return f"not given. {reason}" if reason else f"{expected[name]:.4g}"

    # Enough digits to tell the ends of a narrow interval from the rate.
    digits = max(4, math.ceil(math.log10(result.high / (result.high - result.low))) + 2)
    rate, low, high = (f"{each:.{digits}g}" for each in (result.rate, result.low, result.high))
    interval = f"95% interval {low} to {high}" if result.trials > 1 else "no interval"
    probes = (
        f"{result.probes:,}, worth {result.effective_sample_size:,.0f} errors; "
        f"{result.bias_allowance:.1%} allowed for their bias"
    )
    return {
        "model": describe(result.model),
        "method": f"{result.method}, {result.estimator} estimator",
        "rate": f"{rate}  ({interval})",
        "exact recovery": f"{result.exact_recovery:.6g}  (95% interval "
        f"{result.exact_recovery_low:.6g} to {result.exact_recovery_high:.6g})",
        "block rates": listed(result.block_rates.tolist()),
        "prediction": from_theory("prediction"),
        "J_min": from_theory("j_min"),
        "-log(rate)/J_min": from_theory("exponent_ratio"),
        "trials": f"{result.trials:,}",
        **({"probes": probes} if result.probes else {}),
        "seed": str(result.seed),
        "device": result.device,
        "time": f"{result.seconds:.2f} s",
    }
