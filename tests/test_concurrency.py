import hashlib
import multiprocessing
import os
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from gpusbm import cluster, sample
from gpusbm.backends.cpu import CpuBackend
from gpusbm.backends.crew import Crew
from tests.support import host, sparse_model


def digest(threads=2, device="cpu"):
    graph = sample(sparse_model([100_000, 100_000], 30, 10), 7, device=device, threads=threads)
    found = cluster(graph, 2, "trimmed", threads=threads)
    return hashlib.sha256(
        host(found.labels).tobytes() + host(found.embedding).tobytes()
    ).hexdigest()


@pytest.mark.large
def test_simultaneous_calls_and_any_thread_count_give_the_same_bits(device):
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(digest, [1, 2, 2, 3], [device] * 4)) == {digest(device=device)}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gives_the_same_bits():
    expected = digest()  # and so the parent's pool has threads
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(digest).result(timeout=300) == expected


def test_a_fresh_process_gives_the_same_bits():
    program = "from tests.test_concurrency import digest; print(digest())"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.strip() == digest()


def visit(taken, stop, piece, visits, visitors, lock):
    """Stands for a compiled kernel, whose items take unequal times."""
    while True:
        with lock:
            start, taken[0] = taken[0], taken[0] + piece
        if start >= stop:
            return
        time.sleep(1e-4 * (start % 4))
        visits[start : start + piece] += 1
        visitors.add(threading.get_ident())


def test_a_launch_ends_only_when_every_helper_has_done_its_items():
    crew, visitors, lock = Crew(), set(), threading.Lock()
    for items in np.random.default_rng(0).integers(2, 12, 300).tolist():
        crew.paces.clear()
        visits = np.zeros(items, int)
        crew.run(visit, items, min(items, 6), visits, visitors, lock)
        assert (visits == 1).all()
        kept = weakref.ref(visits)
    assert len(visitors) > 2
    del visits
    for _ in range(1000):
        time.sleep(0.01 * bool(crew.awake))
    assert not crew.awake
    assert kept() is None


def test_a_launch_that_raises_leaves_the_helpers_usable():
    crew, visits = Crew(), np.zeros(9, int)
    with pytest.raises(TypeError):
        crew.run(visit, 9, 3, visits, set(), None)
    crew.run(visit, 9, 3, visits, set(), threading.Lock())
    assert (visits == 1).all()


def mix_parts(graph, part, turn, next_turn, tables):
    """A kernel whose every turn reads what all parts wrote in the turn before."""
    source, target = tables[turn & 1, graph], tables[next_turn & 1, graph]
    summed = turn
    for other in range(source.shape[0]):
        summed += source[other] * (1 + (other + part) % 7)
    target[part] = summed % 1_000_003


mix_parts.__module__ = "gpusbm_tests"  # the compilers take only the library's functions


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_turn_begins_only_when_the_last_has_ended(threads, monkeypatch):
    monkeypatch.setattr("gpusbm.backends.crew.THREAD_SECONDS", 1e-12)
    tables = np.random.default_rng(0).integers(1000, size=(2, 3, 200))
    factors, expected = 1 + np.add.outer(np.arange(200), np.arange(200)) % 7, tables[0].copy()
    for turn in range(100):
        expected = (expected @ factors + turn) % 1_000_003
    CpuBackend(threads).launch_turns(mix_parts, 3, 200, range(100), tables)
    assert np.array_equal(tables[0], expected)
