"""The flags that state a model."""

import math
from argparse import ArgumentParser, Namespace

from gpusbm import SBM, checks
from gpusbm.cli.parsing import given, matrix, number, whole, wholes
from gpusbm.model import MAX_BLOCKS

SCALES = "--scale sparse for p = a/n, or --scale log for p = a·log(n)/n"
EDGE_FORMS = ("p", "q"), ("a", "b", "scale"), ("probs",)
EDGE_FLAGS = tuple(name for form in EDGE_FORMS for name in form)
EDGE_FIX = "Give --p and --q, or --a, --b and --scale, or --probs."
MODEL_FLAGS = ("n", "k", "sizes", *EDGE_FLAGS, "self_loops")


def add_model_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("blocks (--n and --k, or --sizes)").add_argument
    add("--n", type=whole, help="nodes in all, such as 1e6 or 1_000_000")
    add("--k", type=whole, help="blocks, whose sizes differ by at most one")
    add("--sizes", type=wholes, help="nodes in each block, such as 7e5,3e5")
    title = "edges (--p and --q, or --a, --b and --scale, or --probs)"
    add = parser.add_argument_group(title).add_argument
    add("--p", type=number, help="edge probability within a block")
    add("--q", type=number, help="edge probability across blocks")
    add("--a", type=number, help="p in units of the scale")
    add("--b", type=number, help="q in units of the scale")
    add("--scale", choices=("sparse", "log"), help="sparse: p = a/n; log: p = a·log(n)/n")
    add("--probs", type=matrix, help="a symmetric matrix by rows, such as '0.3,0.1;0.1,0.2'")
    add("--self-loops", action="store_true", default=None, help="let a node be joined to itself")


def sizes_from(args: Namespace) -> list[int]:
    if args.sizes is not None:
        for name in given(args, "n", "k"):
            raise ValueError(f"--{name} conflicts with --sizes. Give --n and --k, or --sizes.")
        return list(args.sizes)
    k = len(args.probs) if args.k is None and args.probs else args.k
    if args.n is None or k is None:
        missing = "n" if args.n is None else "k"
        raise ValueError(f"--{missing} is missing. Give --n and --k, or --sizes.")
    n = checks.whole("n", args.n)
    k = checks.whole("k", checks.cluster_count(k, n), 1, MAX_BLOCKS)
    return [n // k + (block < n % k) for block in range(k)]


def model_from(args: Namespace) -> SBM:
    sizes, self_loops = sizes_from(args), bool(args.self_loops)
    check_edge_flags(args)
    if args.probs is not None:
        return SBM(sizes, args.probs, self_loops)
    if args.scale is None:
        return SBM.planted(sizes, args.p, args.q, self_loops)
    n = SBM.planted(sizes, 0, 0).n  # checked before it is divided by
    p, q = (probability(name, getattr(args, name), args.scale, n) for name in "ab")
    return SBM.planted(sizes, p, q, self_loops)


def check_edge_flags(args: Namespace) -> None:
    """Raise unless the flags are the whole of one form."""
    forms = [form for form in EDGE_FORMS if given(args, *form)]
    if not forms:
        raise ValueError(f"The edge probabilities are missing. {EDGE_FIX}")
    if len(forms) > 1:
        first, second = (next(iter(given(args, *form))) for form in forms[:2])
        raise ValueError(f"--{first} conflicts with --{second}. {EDGE_FIX}")
    for name in forms[0]:
        if getattr(args, name) is None:
            fix = f"Add {SCALES}." if name == "scale" else EDGE_FIX
            raise ValueError(f"--{name} is missing. {fix}")


def probability(name: str, value: float, scale: str, n: int) -> float:
    factor = math.log(n) if scale == "log" else 1
    p = checks.between(name, value, 0, math.inf) * factor / n
    if p > 1:
        raise ValueError(
            f"{name}={value:g} at n={n} gives an edge probability of {p:.3g}, above 1. "
            f"Keep {name} below {n / factor:.4g} or raise n."
        )
    return p
