"""Draw one graph from a model, and save it for scipy.sparse.load_npz."""

import contextlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gpusbm import sample
from gpusbm.cli.files import whole_file
from gpusbm.cli.models import add_model_arguments, describe, model_from
from gpusbm.cli.output import print_fields, print_json
from gpusbm.cli.parsing import add_device_arguments, given, whole

EXAMPLES = """\
examples:
  gpusbm sample --n 1e6 --k 2 --a 30 --b 10 --scale sparse --out graph.npz
  gpusbm sample --sizes 700,300 --p 0.05 --q 0.01 --seed 1 --trial 7 --out seventh.npz

Nodes are numbered block by block.
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add = parser.add_argument_group("graph").add_argument
    add("--seed", type=whole, help="repeats a graph exactly (default: a fresh one, printed)")
    add("--trial", type=whole, default=0, help="the graph that estimate uses for this trial")
    add("--out", type=Path, help="the .npz file to write (default: only count the edges)")
    add_device_arguments(parser, "a GPU if there is one")


def run(args: Namespace) -> None:
    from scipy.sparse import save_npz

    model = model_from(args)
    if args.out and args.out.suffix != ".npz":
        raise ValueError(f"--out {args.out} is in no known format. Give a name that ends in .npz.")
    with whole_file(args.out) if args.out else contextlib.nullcontext() as file:
        graph = sample(model, **given(args, "seed", "trial", "device", "threads"))
        if file:
            save_npz(file, graph.to_scipy(), compressed=False)  # zlib is slower than the sampler
    fields = {
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "seed": graph.seed,
        "trial": args.trial,
        "device": graph.batch.backend.name,
        "out": args.out and str(args.out),
    }
    if args.json:
        print_json(fields | {"sizes": model.sizes.tolist()})
    else:
        print_fields({"model": describe(model)} | fields | {"out": args.out or "none; add --out"})
