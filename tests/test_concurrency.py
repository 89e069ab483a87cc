import hashlib
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from gpusbm import cluster, sample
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
