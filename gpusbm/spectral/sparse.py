"""The sparse product itself: an adjacency times a block of interleaved vectors."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch, chunk_count
from gpusbm.spectral.tiles import Tiles, tiles_pay
from gpusbm_kernels.long_rows import find_long_rows, join_pieces, multiply_piece
from gpusbm_kernels.product import multiply
from gpusbm_kernels.row_sums import LONG_ROW


class Adjacency:
    """A batch's matrices, ready for vectors with `pitch` values to a node."""

    def __init__(self, batch: Batch, pitch: int, stored: type, real: type) -> None:
        self.batch, self.pitch, self.stored, self.real = batch, pitch, stored, real
        backend, weighted = batch.backend, batch.weights is not None
        self.types: dict[str, Any] = {"REAL": real, "PITCH": pitch, "WEIGHTED": weighted}
        self.weights = backend.upload(batch.weights, real) if weighted else backend.empty(0, real)
        layouts, sizes = backend.layouts, (batch.size_class, pitch, stored)
        self.summing = layouts.short_rows(batch.entries.sum() / batch.nodes.sum())
        if not weighted:  # or a heavy row's rounding would swamp a light one beside it
            self.summing |= layouts.running_sums(*sizes)
        self.layout = layouts.product(*sizes) | self.summing
        self.panel = layouts.panel(batch.size_class, pitch * np.dtype(stored).itemsize)
        self.owners = long_row_owners(batch)
        if self.owners is not None:
            self.pieces = backend.empty((len(batch), pitch * self.owners.shape[1]), real)
        self.tiles: list[Tiles] = []  # of each graph

    @contextlib.contextmanager
    def tiled(self) -> Iterator[None]:
        """A context for many products, in which nothing else may read the batch's columns."""
        batch, kinds = self.batch, (self.pitch, self.stored)
        try:
            if self.owners is None and tiles_pay(batch, *kinds):
                entries = batch.columns
                if not batch.private:
                    entries = batch.backend.empty(entries.shape, entries.dtype)
                for graph in range(len(batch)):
                    self.tiles.append(Tiles(batch, graph, entries, *kinds, self.real))
            yield
        finally:
            while self.tiles:
                self.tiles.pop().close()

    def multiply(self, idle: Array, nodewise: Array, out: Array) -> None:
        """Write A x to the first `pitch` vectors of `out`, but for idle graphs."""
        for graph, tiles in enumerate(self.tiles):
            tiles.multiply(idle[graph:], nodewise[graph], out[graph])
        if self.tiles:
            return
        batch, backend, graphs = self.batch, self.batch.backend, len(self.batch)
        rows = idle, batch.spans, batch.offsets
        operands = *rows, batch.columns, self.weights, nodewise
        for low in range(0, batch.stride, self.panel or batch.stride):
            backend.launch(
                multiply, graphs, -(-batch.stride // self.layout["SPAN"]),
                *operands, low, batch.stride, out.reshape(graphs, -1),
                PANEL=self.panel, **self.types, **self.layout,
            )  # fmt: skip
        if self.owners is not None:
            slots, pieces = self.owners.shape[1], (self.owners, self.pieces)
            layout = backend.layouts.long_rows(batch.size_class, self.pitch, self.stored)
            backend.launch(
                multiply_piece, graphs, slots, *operands, *pieces, **self.types, **layout
            )
            backend.launch(
                join_pieces, graphs, slots, *rows, *pieces, self.pitch, out, REAL=self.real
            )


def long_row_owners(batch: Batch) -> Array | None:
    """(graphs, slots): 1 + the row that each slot is a piece of, or None if no row is long."""
    backend, slots = batch.backend, int(batch.entries.max()) // LONG_ROW
    if batch.nodes.max() < LONG_ROW or slots == 0:
        return None
    owners = backend.zeros((len(batch), slots), np.int32)
    chunks = chunk_count(batch.stride)
    backend.launch(find_long_rows, len(batch), chunks, batch.spans, batch.offsets, owners)
    return owners if owners.max() else None  # CuPy would take seconds to compile `any`
