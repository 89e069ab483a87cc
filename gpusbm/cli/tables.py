"""Printing a sweep's table."""

import math
from argparse import Namespace

from gpusbm import Table
from gpusbm.cli.output import print_json


def report(table: Table, args: Namespace) -> None:
    seeds = sorted({row["seed"] for row in table.rows})
    if args.json:
        rows = [{k: "inf" if v == math.inf else v for k, v in row.items()} for row in table.rows]
        fields = {"rows": rows, "skipped": table.skipped, "notes": table.notes()}
        print_json(fields | {"seeds": seeds, "out": args.out})
        return
    print(table)
    if len(seeds) > 1:
        print(f"note: There are {len(seeds):,} seeds, and rows with different ones stay apart.")
    elif seeds:
        print(f"seed: {seeds[0]}")
    print(f"file: {args.out}" if args.out else "note: Nothing was saved. Give --out to keep all.")
