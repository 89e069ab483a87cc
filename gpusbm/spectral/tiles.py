"""A large graph's entries, sorted for a while so that the cache can serve its products."""

import numpy as np

from gpusbm.backends import Array, Kernel
from gpusbm.graphs.batch import Batch
from gpusbm_kernels import tiles as kernels

FULL = 1 / 4  # entries for each of a tile's sums. With fewer, carrying the sums costs too much
SPARE = 1 / 16  # of the entries: the most room for the runs that are being sorted
SAMPLED_ROWS = 1024


def tiles_pay(batch: Batch, pitch: int, stored: type) -> bool:
    """Whether to cut a batch that has no long rows into tiles. They change no bit of a result."""
    backend, entries = batch.backend, int(batch.entries[0])
    nodes, first = int(batch.nodes[0]), int(batch.firsts[0])
    width = backend.layouts.tile_width(nodes, pitch, stored)
    if not width or batch.weights is not None:
        return False
    if entries / nodes < FULL * pitch * -(-nodes // width):
        return False
    # Rows that reach only nearby columns, as those of a mesh do, find them in the cache anyway.
    rows = np.linspace(first, first + nodes - 1, SAMPLED_ROWS).astype(np.int64)
    begins, ends = backend.download(batch.offsets[backend.upload([rows, rows + 1])])
    outermost = np.array([begins, ends - 1])[:, ends > begins]
    lowest, highest = backend.download(batch.columns[backend.upload(outermost)])
    is_scattered = 2 * int(np.count_nonzero(highest - lowest > width)) > len(lowest)
    return is_scattered and (batch.private or 16 * batch.columns.size < backend.free_memory())


class Tiles:
    """One graph's. They go into `entries`, and if those are its own columns, until `close`."""

    def __init__(
        self, batch: Batch, graph: int, entries: Array, pitch: int, stored: type, real: type
    ) -> None:
        self.batch, self.backend, layouts = batch, batch.backend, batch.backend.layouts
        runs = layouts.sweeping(batch.size_class, batch.stride, pitch, threads=1)
        self.span, self.parts, self.stages = runs.span, runs.parts, layouts.stages
        self.constants = {"REAL": real, "PITCH": pitch, **layouts.tiles(runs.span, pitch, stored)}
        width, nodes = layouts.tile_width(batch.size_class, pitch, stored), int(batch.nodes[graph])
        self.bits, self.panels = width.bit_length() - 1, -(-nodes // width)
        self.offsets = batch.offsets[int(batch.firsts[graph]) :][: nodes + 1]
        self.bounds = self.backend.empty((self.parts * self.stages, self.panels + 1), np.int64)
        self.pending = self.backend.empty((self.parts, self.span * pitch), real)
        self.entries = entries.view(np.uint32)
        ends = self.backend.xp.concatenate([self.offsets[:: self.span], self.offsets[-1:]])
        self.longest = max(int((ends[1:] - ends[:-1]).max()), 1)  # of the runs, in entries
        self.affordable = int(SPARE * batch.entries[graph]) // self.longest  # runs sorted at once
        self.sort(kernels.cut_tiles)

    def close(self) -> None:
        if self.batch.private:
            self.sort(kernels.join_tiles)

    def sort(self, kernel: Kernel) -> None:
        backend, layouts = self.backend, self.backend.layouts
        teams = max(min(layouts.tile_sorters * backend.workers, self.affordable), 1)
        spares = backend.empty((teams, self.longest), np.int32)
        cursors = backend.empty((teams, max(self.span, self.panels)), np.int32)
        backend.launch(
            kernel, 1, teams,
            self.offsets, self.span, self.bits, self.bounds, spares, cursors,
            self.batch.columns, self.entries,
            **layouts.tile_sorting(cursors.shape[1]),
        )  # fmt: skip

    def sum_stage(self, stage: int, idle: Array, nodewise: Array, pending: Array) -> None:
        """Write a stage's runs of A x to `pending`, with each node's values together."""
        for panel in range(self.panels):
            self.backend.launch(
                kernels.add_tiles, 1, self.parts, panel,
                stage, self.stages, idle, self.bits, self.bounds, self.entries, nodewise, pending,
                **self.constants,
            )  # fmt: skip

    def multiply(self, idle: Array, nodewise: Array, out: Array) -> None:
        for stage in range(self.stages):
            self.sum_stage(stage, idle, nodewise, self.pending)
            self.backend.launch(
                kernels.deal_run, 1, self.parts,
                stage, self.stages, idle, self.pending, self.batch.stride, out.reshape(-1),
                **self.constants,
            )  # fmt: skip
