"""The flags that the examples share."""

import argparse
from pathlib import Path


def settings(description: str | None) -> tuple[bool, Path, Path]:
    """Whether to be quick, the table's file and the figure's."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small graphs and few trials")
    parser.add_argument("--out", type=Path, default=Path("results"), help="default: results")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    name = args.out / (Path(parser.prog).stem + "-quick" * args.quick)
    return args.quick, name.with_suffix(".csv"), name.with_suffix(".png")
