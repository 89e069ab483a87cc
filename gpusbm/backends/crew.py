"""Threads that share a kernel's items, and stay awake for the next launch.

Waking a thread takes longer than most kernels do on a graph of 30,000 nodes. So does waiting for
the GIL, which puts a thread to sleep. A helper therefore watches the counter of the next launch,
and joins when that moves: the caller is then inside the kernel, and has let go of the GIL.

Numba's own parallel layers are not used: they do not survive a fork or two calling threads.
"""

import contextlib
import functools
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from gpusbm.backends.base import Array
from gpusbm_kernels.compilers.cpu import GLANCES, Compiled, fetch, fetch_add, give_way

# What one more thread costs a launch. Work of W seconds ends soonest on √(W / cost) threads.
THREAD_SECONDS = 40e-6
PIECES_PER_THREAD = 32
PIECE_SECONDS = 2e-4  # the least, unless a thread's whole share is less
LOOKS = 2000  # at a counter, before a helper goes to sleep: about a millisecond


def counter() -> Array:
    return np.zeros(1, np.int64)


UNSHARED = counter()  # for pieces of 0, which leave it as it is


@Compiled
def watch(watched: Array, least: int, raised: Array, by: int, glances: int) -> None:
    """Raise one counter, and wait a short while for another to reach `least`."""
    fetch_add(raised, by)
    for look in range(-glances, LOOKS):
        if fetch(watched) >= least:
            break
        if look >= 0:
            give_way()


class Launch:
    """It is made before its work is known, so that helpers have its counter to watch."""

    following: "Launch"

    def __init__(self) -> None:
        self.taken, self.finished = counter(), counter()  # of items, and of helpers
        self.work: Callable[[], None] | None = None
        self.places = 0
        self.joined: list[None] = []  # one for each helper, since a list grows atomically

    def help(self) -> None:
        """A helper is counted before it can take an item, so the caller misses none that did."""
        self.joined.append(None)
        if work := self.work:
            with contextlib.suppress(Exception):  # it took no item, and the caller will raise it
                work()

    def close(self) -> None:
        """Wait for the helpers, and let go of the arrays."""
        self.work = None
        while self.finished[0] < (helpers := len(self.joined)):
            watch(self.finished, helpers, self.finished, 0, GLANCES)


class Crew:
    """The helpers of one calling thread."""

    def __init__(self) -> None:
        self.next = Launch()
        self.awake: list[None] = []
        # The seconds that an item took, when a kernel last had about as many.
        self.paces: dict[tuple[Compiled, int], float] = {}

    def run(self, kernel: Compiled, items: int, most: int, *arguments: Any) -> None:
        """Do the items on as many threads, up to `most`, as the kernel's last pace calls for."""
        pace = self.paces.get(like := (kernel, int(items).bit_length()), 1.0)
        if items * pace < 4 * THREAD_SECONDS:
            started = time.perf_counter()
            kernel(counter(), items, items, *arguments)
            self.paces[like] = (time.perf_counter() - started) / items
            return
        threads = min(int(math.sqrt(items * pace / THREAD_SECONDS)), most)
        # A short launch is cut once for each thread, so rows stay in the cache that had them last.
        pieces = min(max(int(items * pace / threads / PIECE_SECONDS), 1), PIECES_PER_THREAD)
        piece = -(-items // (threads * pieces))
        launch = self.next
        self.next = launch.following = Launch()
        launch.work = work = functools.partial(kernel, launch.taken, items, piece, *arguments)
        launch.places = threads - 1
        for _ in range(len(self.awake), launch.places):
            self.awake.append(None)
            pool().submit(self.serve, launch)
        started = time.perf_counter()
        try:
            work()
            self.paces[like] = (time.perf_counter() - started) * (1 + len(launch.joined)) / items
        finally:  # after an interrupt too, since the caller may go on to change the arrays
            launch.close()

    def serve(self, launch: Launch) -> None:
        """Help with one launch after another, until none comes or it has no place."""
        while len(launch.joined) < launch.places:
            launch.help()
            watch(launch.following.taken, 1, launch.finished, 1, 0)
            launch = launch.following
        self.awake.pop()


class Crews(threading.local):
    def __init__(self) -> None:
        self.own = Crew()


@functools.cache
def pool() -> ThreadPoolExecutor:
    """It starts threads only as they are needed."""
    return ThreadPoolExecutor(4096, "gpusbm")


def start_afresh() -> None:
    """A forked child inherits no threads."""
    pool.cache_clear()
    crews.own = Crew()


crews = Crews()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=start_afresh)
