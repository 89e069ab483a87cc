"""The matrices whose eigenvectors are wanted, applied to vectors and never stored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch, chunk_count, sum_over_chunks
from gpusbm.spectral.sparse import Adjacency
from gpusbm_kernels import product
from gpusbm_kernels.degrees import mark_kept


@dataclass(frozen=True, eq=False)
class Operator:
    """S (A − c·11ᵀ) S + D for each graph of a batch, with S and D diagonal."""

    batch: Batch
    scale: Array | None = None  # S: (graphs, stride) float32, at most 1, and 0 on padding
    centring: NDArray[np.float64] | None = None  # c: (graphs,)
    diagonal: Array | None = None  # D: (graphs, stride) float32
    negated: bool = False  # with a diagonal: D − S (A − c·11ᵀ) S


def kept_nodes(batch: Batch, tau: NDArray[np.float64] | float = np.inf) -> Array:
    """The scale that trims: 1 for nodes of degree at most τ, and otherwise 0."""
    backend = batch.backend
    kept = backend.empty((len(batch), batch.stride), np.float32)
    limits = backend.upload(np.full(len(batch), tau, np.float64))
    chunks = chunk_count(batch.stride)
    backend.launch(mark_kept, len(batch), chunks, batch.spans, batch.offsets, limits, kept)
    return kept


def pitch_of(width: int) -> int:
    """Values stored for each node: a block's width, rounded up to whole packs."""
    return 1 << (width - 1).bit_length() if width <= 16 else -(-width // 16) * 16


class Product:
    """An operator with the buffers to apply it to blocks of `width` vectors, an even number."""

    def __init__(self, operator: Operator, width: int, stored: type, real: type) -> None:
        self.batch = batch = operator.batch
        self.stored, self.real, self.width, self.pitch = stored, real, width, pitch_of(width)
        backend, graphs = batch.backend, len(batch)
        self.layout = backend.layouts.dense(batch.size_class, width, stored)
        self.chunks = self.layout.chunks(batch.stride)
        self.adjacency = Adjacency(batch, self.pitch, stored, real)
        # S x, with each node's values together. Those beyond the width stay zero.
        self.nodewise = backend.empty((graphs, batch.stride * self.pitch), stored)
        if self.pitch > width:
            self.nodewise.fill(0)
        # Each chunk's share of 1ᵀ S x.
        self.partials = backend.zeros((graphs, self.chunks, width), np.float64)

        self.has_diagonal = operator.diagonal is not None
        self.sign = -1.0 if operator.negated else 1.0
        self.centred = centred = operator.centring is not None
        self.scaled = operator.scale is not None or centred or self.has_diagonal
        self.scale = operator.scale
        if self.scale is None:
            self.scale = kept_nodes(batch) if self.scaled else backend.empty((1, 1), np.float32)
        self.diagonal = operator.diagonal if self.has_diagonal else self.scale
        self.centring = (
            backend.upload(operator.centring) if centred else backend.zeros(graphs, float)
        )
        self.no_sums = backend.zeros((graphs, width), np.float64)

    def interleave(self, idle: Array, vectors: Array, first: int) -> None:
        """Write S x to `nodewise`, for the block x at `first`."""
        self.batch.backend.launch(
            product.interleave, len(self.batch), self.chunks,
            idle, vectors, first, self.pitch, self.scale, self.nodewise, self.partials,
            REAL=self.real, SCALED=self.scaled, **self.layout,
        )  # fmt: skip

    def apply(self, idle: Array, vectors: Array, first: int, out: Array) -> None:
        """Write the image of the block at `first` to the start of `out`, but for idle graphs."""
        self.interleave(idle, vectors, first)
        operands = self.multiply(idle, out)
        if self.scaled:
            self.batch.backend.launch(
                product.finish, len(self.batch), self.chunks, idle, vectors, first, *operands,
                REAL=self.real, HAS_DIAGONAL=self.has_diagonal, **self.layout,
            )  # fmt: skip

    def multiply(self, idle: Array, out: Array) -> tuple[Array, ...]:
        """Write A S x to `out`. Returns what it takes to finish the image."""
        self.adjacency.multiply(idle, self.nodewise, out)
        sums = sum_over_chunks(self.batch.backend, self.partials) if self.centred else self.no_sums
        return self.scale, self.diagonal, self.centring, self.sign, sums, out
