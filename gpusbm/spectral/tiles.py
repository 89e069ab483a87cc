"""One large graph's entries, sorted for a while so that a CPU's cache can serve its products."""

import numpy as np

from gpusbm.backends import Array, Kernel
from gpusbm.graphs.batch import Batch
from gpusbm_kernels import tiles as kernels

TEAMS_PER_THREAD = 8  # that sort, each with room for one run
FULL = 1 / 4  # entries for each of a tile's sums. With fewer, carrying the sums costs too much
SAMPLED_ROWS = 1024


def tiles_pay(batch: Batch, pitch: int, stored: type) -> bool:
    """Whether to cut a batch that has no long rows into tiles. They change no bit of a result."""
    backend, entries = batch.backend, int(batch.entries[0])
    nodes, first = int(batch.nodes[0]), int(batch.firsts[0])
    width = backend.layouts.tile_width(nodes, pitch, stored)
    if not width or len(batch) > 1 or batch.weights is not None:
        return False
    if entries / nodes < FULL * pitch * -(-nodes // width):
        return False
    # Rows that reach only nearby columns, as those of a mesh do, find them in the cache anyway.
    rows = np.linspace(first, first + nodes - 1, SAMPLED_ROWS).astype(np.int64)
    begins, ends = batch.offsets[rows], batch.offsets[rows + 1]
    reach = batch.columns[ends[ends > begins] - 1] - batch.columns[begins[ends > begins]]
    is_scattered = 2 * int(np.count_nonzero(reach > width)) > len(reach)
    return is_scattered and (batch.private or 16 * entries < backend.free_memory())


class Tiles:
    """They take the place of a private batch's columns, until they are closed."""

    def __init__(self, batch: Batch, pitch: int, stored: type, real: type) -> None:
        self.batch, self.backend, layouts = batch, batch.backend, batch.backend.layouts
        self.types = {"REAL": real, "PITCH": pitch}
        runs = layouts.sweeping(batch.size_class, batch.stride, pitch, threads=1)
        self.span, self.parts, self.stages = runs.span, runs.parts, layouts.stages
        width, nodes = layouts.tile_width(batch.size_class, pitch, stored), int(batch.nodes[0])
        self.bits, self.panels = width.bit_length() - 1, -(-nodes // width)
        self.offsets = batch.offsets[batch.firsts[0] :][: nodes + 1]
        self.bounds = np.empty((self.parts * self.stages, self.panels + 1), np.int64)
        self.pending = self.backend.empty((1, self.parts, self.span * pitch), real)
        longest = np.diff(self.offsets[:: self.span], append=self.offsets[-1]).max()
        self.spares = np.empty((TEAMS_PER_THREAD * self.backend.workers, longest), np.int32)
        self.entries = (batch.columns if batch.private else np.empty_like(batch.columns)).view(
            np.uint32
        )
        self.sort(kernels.cut_tiles, batch.columns)

    def close(self) -> None:
        if self.batch.private:
            self.sort(kernels.join_tiles, np.empty((len(self.spares), self.span), np.int32))

    def sort(self, kernel: Kernel, other: Array) -> None:
        self.backend.launch(
            kernel, 1, len(self.spares),
            self.offsets, self.span, self.bits, self.bounds, self.spares, other, self.entries,
        )  # fmt: skip

    def sum_stage(self, stage: int, nodewise: Array, pending: Array) -> None:
        """Write a stage's runs of A x to `pending`, with each node's values together."""
        for panel in range(self.panels):
            self.backend.launch(
                kernels.add_tile, 1, self.parts,
                stage, self.stages, panel, self.bits, self.bounds, self.entries, nodewise, pending,
                **self.types,
            )  # fmt: skip

    def multiply(self, nodewise: Array, out: Array) -> None:
        for stage in range(self.stages):
            self.sum_stage(stage, nodewise, self.pending)
            self.backend.launch(
                kernels.deal_run, 1, self.parts,
                stage, self.stages, self.pending, self.batch.stride, out.reshape(1, -1),
                **self.types,
            )  # fmt: skip
