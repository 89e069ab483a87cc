"""One module for each command: its summary as docstring, `EXAMPLES`, `add_arguments` and `run`."""

from gpusbm.cli.commands import (
    bench,
    cluster,
    diagnose,
    estimate,
    info,
    merge,
    sample,
    sweep,
    theory,
)

COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (estimate, sweep, merge, theory, diagnose, cluster, sample, bench, info)
}
