"""Containers, SLURM jobs and ulimits, and caches that cannot be used."""

import json
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gpusbm.backends import backend_for, cpu, limits

ROOT = Path(__file__).parents[1]
MB = 10**6
JOB, V1_JOB = "system.slice/slurmstepd.scope/job_7", "slurm/uid_1/job_7"
V1_UNLIMITED = 2**63 - 4096

# What /proc/self/cgroup says, the files under /sys/fs/cgroup, and the cores and MB that are left.
TREES = {
    "no groups": ("", {}, 64, 8000),
    "no limits": ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 8000),
    "a container": (
        "0::/",
        {"cpu.max": "250000 100000", "memory.max": 900 * MB, "memory.current": 100 * MB},
        3,
        800,
    ),
    "a tenth of a core": ("0::/", {"cpu.max": "10000 100000"}, 1, 8000),
    "a job's step": (
        f"0::/{JOB}/step_0/task_0",
        {
            f"{JOB}/cpu.max": "400000 100000",
            f"{JOB}/memory.max": 1000 * MB,
            f"{JOB}/memory.current": 900 * MB,  # with the job's other tasks, and cached files
            f"{JOB}/memory.stat": f"anon 1\nactive_file {100 * MB}\ninactive_file {200 * MB}",
            f"{JOB}/step_0/cpu.max": "800000 100000",
            f"{JOB}/step_0/memory.max": 700 * MB,
            f"{JOB}/step_0/memory.current": 100 * MB,
            f"{JOB}/step_0/task_0/memory.max": "max",
            "system.slice/slurmstepd.scope/job_8/cpu.max": "100000 100000",
        },
        4,
        400,
    ),
    "version 1, nested": (
        f"7:memory:/{V1_JOB}/step_0\n3:cpu,cpuacct:/{V1_JOB}/step_0\n2:cpuset:/other\n0::/",
        {
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            f"cpu,cpuacct/{V1_JOB}/step_0/cpu.cfs_quota_us": 100000,
            f"cpu,cpuacct/{V1_JOB}/step_0/cpu.cfs_period_us": 50000,
            f"memory/{V1_JOB}/memory.limit_in_bytes": 600 * MB,
            f"memory/{V1_JOB}/memory.usage_in_bytes": 500 * MB,
            f"memory/{V1_JOB}/memory.stat": f"inactive_file 0\ntotal_inactive_file {400 * MB}",
            f"memory/{V1_JOB}/step_0/memory.limit_in_bytes": V1_UNLIMITED,
        },
        2,
        500,
    ),
    "version 1, in a container that is told the host's path": (
        "7:memory:/docker/ab12/inner\n3:cpuacct,cpu:/docker/ab12",
        {
            "cpu/cpu.cfs_quota_us": 600000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/inner/memory.limit_in_bytes": 300 * MB,
            "memory/inner/memory.usage_in_bytes": 50 * MB,
        },
        6,
        250,
    ),
    "over its limit": ("0::/", {"memory.max": 100 * MB, "memory.current": 101 * MB}, 64, 0),
}


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """One of 64 cores with 8 GB free, whose control groups are in `tmp_path`."""
    memory = SimpleNamespace(total=9000 * MB, available=8000 * MB)
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr(limits, "free_addresses", lambda: math.inf)
    monkeypatch.setattr(limits, "CGROUP", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIPS", tmp_path / "memberships")
    for name in "memory_limits", "cpu_quota":
        monkeypatch.setattr(limits, name, getattr(limits, name).__wrapped__)


@pytest.mark.parametrize("name", TREES)
def test_the_tightest_group_above_the_process_sets_its_cores_and_memory(machine, tmp_path, name):
    memberships, files, cores, megabytes = TREES[name]
    for path, text in {"memberships": memberships, **files}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n" if text else "")
    backend = backend_for("cpu")
    assert (backend.workers, backend.free_memory()) == (cores, megabytes * MB)


def test_threads_leave_most_of_a_limited_address_space_to_the_work(machine, monkeypatch):
    monkeypatch.setattr(limits, "free_addresses", lambda: 3000 * MB)
    assert backend_for("cpu").workers == 10
    assert backend_for("cpu", threads=32).workers == 32


def child(code, **variables):
    """What a new process prints. It has no setting of Numba's or CuPy's but those given."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "CUPY", "XDG"))}
    paths = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "kernels")])}
    given = {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, env=kept | paths | given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_under_a_ulimit_the_free_memory_can_be_had_and_no_more(limit, field):
    code = f"""
import json, resource, numpy, psutil
from gpusbm.backends.limits import free_memory
limit = psutil.Process().memory_info().{field} + 300_000_000
resource.setrlimit(resource.{limit}, (limit, limit))
free = free_memory()
numpy.empty(int(0.95 * free), "u1")
try:
    numpy.empty(int(1.05 * free), "u1")
except MemoryError:
    print(free)
"""
    assert child(code) == pytest.approx(300 * MB, rel=0.02)


# Each `run` has a new dispatcher, as a new process would. It gives how the kernel was got.
NUMBA = """
import json, os, pathlib, resource, numpy
from gpusbm_kernels.compilers.cpu import compile_kernel
from gpusbm_kernels.team import sum_chunks

def run(dtype="f8"):
    kernel, sums = compile_kernel.__wrapped__(sum_chunks), numpy.zeros((1, 1))
    kernel(numpy.array([0]), 1, 1, 1, numpy.arange(4, dtype=dtype).reshape(1, 4, 1), sums)
    assert sums[0, 0] == 6
    return "loaded" if kernel.dispatcher.stats.cache_hits else "compiled"
"""


@pytest.mark.skipif(os.name != "posix", reason="it sets a ulimit")
def test_a_numba_cache_that_is_damaged_or_full_costs_only_time(tmp_path):
    code = """
def cut(pattern):
    (path,) = pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob(pattern)
    path.write_bytes(path.read_bytes()[:40])

seen = {"sound": [run(), run()]}
for pattern in "*.nbc", "*.nbi":
    cut(pattern)
    seen[pattern] = [run(), run(), run()]
cut("*.nbi")
run()  # the file of float64 is now left over, under the name that int64 will be given
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
seen["full"] = [run("i8"), run("i8")]
print(json.dumps(seen))
"""
    mended = ["compiled", "compiled", "loaded"]
    assert child(NUMBA + code, NUMBA_CACHE_DIR=tmp_path) == {
        "sound": ["compiled", "loaded"],
        "*.nbc": mended,
        "*.nbi": mended,
        "full": ["compiled", "compiled"],
    }


def test_a_cached_run_imports_neither_the_compiler_nor_cupy_without_a_driver():
    code = """
import json, sys, gpusbm
gpusbm.backends.has_driver = lambda: False
edges = gpusbm.sample(gpusbm.SBM.planted([4, 3], 1, 0), seed=1).n_edges
print(json.dumps([edges, "cupy" in sys.modules, "scipy.linalg" in sys.modules]))
"""
    child(code)  # it may have to compile
    assert child(code) == [9, False, False]


def test_an_install_with_nowhere_to_cache_still_runs(tmp_path):
    """A file stands where each folder would be made, since permissions do not stop root."""
    copy, skipped = tmp_path / "gpusbm_kernels", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "kernels" / "gpusbm_kernels", copy, ignore=skipped)
    (copy / "compilers" / "__pycache__").touch()
    code = NUMBA + "print(json.dumps([run(), run()]))"
    assert child(code, PYTHONPATH=tmp_path, HOME=os.devnull) == ["compiled", "compiled"]


@pytest.mark.parametrize("obstacle", ["none", "no home", "ulimit"])
def test_cupy_starts_and_compiles_in_memory_if_its_cache_cannot_be_written(tmp_path, obstacle):
    pytest.importorskip("cupy")
    code = f"""
import json, os, resource, sys
if {obstacle == "ulimit"}:
    resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))
from gpusbm import backends
backends.has_driver = lambda: True
backends.why_no_gpu()
print(json.dumps(["cupy" in sys.modules, os.environ.get("CUPY_CACHE_IN_MEMORY")]))
"""
    home = os.devnull if obstacle == "no home" else tmp_path
    assert child(code, HOME=home) == [True, None if obstacle == "none" else "1"]


def test_a_kept_block_is_lent_again_only_once_its_last_view_has_gone(monkeypatch):
    monkeypatch.setattr(cpu, "ALIGNED_BYTES", 1 << 16)  # no smaller block is kept
    monkeypatch.setattr(cpu, "KEPT_BYTES", range(1 << 16, 1 << 20))
    backend = cpu.CpuBackend().for_like_batches()
    view = backend.empty((100, 300), np.float32)[3:].view(np.int32)
    address, other = view.ctypes.data - 3 * 1200, backend.empty(30_000, np.float32)
    assert not np.shares_memory(view, other)
    del view
    assert backend.empty(29_000, np.int32).ctypes.data == address
    for size in range(31_000, 200_000, 5000):  # blocks that are outgrown do not pile up
        backend.empty(size, np.int32)
    assert len(backend.rooms.free) == 1
