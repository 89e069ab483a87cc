"""Sweeps on a real cluster of two processes, on loopback."""

import json
import os
import sys

import psutil
import pytest

from benchmarks.processes import environment
from gpusbm import sweep
from gpusbm.cli import main

distributed = pytest.importorskip("distributed")

GRID = {"n": 120, "k": 2, "a": "3:6", "b": 1, "scale": "log", "seed": 1, "device": "cpu"}


def test_a_cluster_gives_the_serial_counts_also_when_a_worker_dies_midway(tmp_path, capsys):
    here, marker = os.getpid(), tmp_path / "killed"

    def fatal_once(graph, k):
        try:
            if os.getpid() != here:
                marker.touch(exist_ok=False)
                psutil.Process().kill()
        except FileExistsError:
            pass
        return graph.degrees % 2

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
        local_directory=tmp_path, env={"PYTHONPATH": environment()["PYTHONPATH"]},
    )  # fmt: skip
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        flags = [text for name, value in GRID.items() for text in (f"--{name}", str(value))]
        address = ["--scheduler", cluster.scheduler_address]
        assert main(["sweep", *flags, *address, "--precision", "0.3", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["rows"] == sweep(**GRID, precision=0.3).rows

        study = GRID | {"method": ["trimmed", fatal_once], "trials": 40}
        assert sweep(**study, scheduler=client).rows == sweep(**study).rows
        assert marker.exists()


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match="dask extra"):
        sweep(**GRID, trials=1, scheduler=object())
