"""The sparse product itself: an adjacency times a block of interleaved vectors."""

import numpy as np

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch, chunk_count
from gpusbm_kernels import long_rows
from gpusbm_kernels.product import LONG_ROW, multiply


class Adjacency:
    """A batch's matrices, ready for vectors with `pitch` values to a node."""

    def __init__(self, batch: Batch, pitch: int, real: type) -> None:
        self.batch, self.pitch, self.real = batch, pitch, real
        backend, graphs = batch.backend, len(batch)
        self.weights = backend.upload([] if batch.weights is None else batch.weights, real)
        self.owners = long_row_owners(batch)
        if self.owners is not None:
            self.pieces = backend.empty((graphs, pitch * self.owners.shape[1]), real)

    def multiply(self, idle: Array, nodewise: Array, out: Array) -> None:
        """Write A x to the first `pitch` vectors of `out`, but for idle graphs."""
        batch, backend, graphs = self.batch, self.batch.backend, len(self.batch)
        rows = idle, batch.spans, batch.offsets
        operands = *rows, batch.columns, self.weights, nodewise
        layout = backend.product_layout(self.pitch, nodewise.nbytes // graphs)
        types = {"REAL": self.real, "PITCH": self.pitch, "WEIGHTED": batch.weights is not None}
        parts, flat = -(-batch.stride // layout["SPAN"]), out.reshape(graphs, -1)
        backend.launch(multiply, graphs, parts, *operands, batch.stride, flat, **types, **layout)
        if self.owners is not None:
            slots, pieces = self.owners.shape[1], (self.owners, self.pieces)
            layout["ENTRY_LANES"] = backend.lanes // layout.get("VALUE_LANES", 1)
            backend.launch(
                long_rows.multiply_piece, graphs, slots, *operands, *pieces, **types, **layout
            )
            backend.launch(
                long_rows.join_pieces,
                graphs,
                slots,
                *rows,
                *pieces,
                self.pitch,
                out,
                REAL=self.real,
            )


def long_row_owners(batch: Batch) -> Array | None:
    """(graphs, slots): 1 + the row that each slot is a piece of, or None if no row is long."""
    backend, slots = batch.backend, int(batch.entries.max()) // LONG_ROW
    if batch.nodes.max() < LONG_ROW or slots == 0:
        return None
    owners = backend.zeros((len(batch), slots), np.int32)
    chunks = chunk_count(batch.stride)
    backend.launch(long_rows.find_long_rows, len(batch), chunks, batch.spans, batch.offsets, owners)
    return owners if owners.any() else None
