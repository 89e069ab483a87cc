"""The stochastic block model: block sizes and a matrix of edge probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpusbm import checks

MAX_BLOCKS = 10_000  # the block matrix is dense


@dataclass(frozen=True, eq=False, init=False, repr=False)
class SBM:
    """A stochastic block model. Nodes are numbered block by block.

    Parameters
    ----------
    sizes : (k,) whole numbers
        Nodes in each block.
    probs : (k, k) symmetric matrix
        ``probs[a, b]`` is the chance of an edge between a node of block a and one of block b.
    self_loops : bool
        Whether a node of block a is joined to itself, with chance ``probs[a, a]``.

    Examples
    --------
    >>> SBM([2, 1], [[0.5, 0.1], [0.1, 0.9]]).labels()
    array([0, 0, 1], dtype=int32)
    """

    sizes: NDArray[np.int64]
    probs: NDArray[np.float64]
    self_loops: bool

    def __init__(self, sizes: ArrayLike, probs: ArrayLike, self_loops: bool = False) -> None:
        checked = _checked_sizes(sizes)
        for name, array in ("sizes", checked), ("probs", _checked_probs(probs, len(checked))):
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        object.__setattr__(self, "self_loops", bool(self_loops))

    @classmethod
    def planted(cls, sizes: ArrayLike, p: float, q: float, self_loops: bool = False) -> Self:
        """The model with edge probability p within blocks and q across them."""
        within = np.eye(len(_checked_sizes(sizes)), dtype=bool)
        p, q = checks.between("p", p, 0, 1), checks.between("q", q, 0, 1)
        return cls(sizes, np.where(within, p, q), self_loops)

    @property
    def n(self) -> int:
        """The number of nodes."""
        return int(self.sizes.sum())

    @property
    def k(self) -> int:
        """The number of blocks."""
        return len(self.sizes)

    @property
    def expected_degrees(self) -> NDArray[np.float64]:
        """The expected degree of a node in each block, (k,). A loop counts once."""
        return self.probs @ self.sizes - (not self.self_loops) * self.probs.diagonal()

    def labels(self) -> NDArray[np.int32]:
        """The true block of each node, (n,)."""
        return np.repeat(np.arange(self.k, dtype=np.int32), self.sizes)

    def __repr__(self) -> str:
        loops = ", self_loops=True" if self.self_loops else ""
        return f"SBM({self.sizes.tolist()}, {self.probs.tolist()}{loops})"


def require_model(model: object) -> None:
    if not isinstance(model, SBM):
        raise TypeError(
            f"model is a {type(model).__name__}, not an SBM. Make one with SBM or SBM.planted."
        )


def _checked_sizes(sizes: ArrayLike) -> NDArray[np.int64]:
    given = np.asarray(sizes, dtype=object)
    if given.ndim != 1 or given.size == 0:
        raise ValueError(f"sizes={sizes!r} is not a list of block sizes. Give one like [500, 500].")
    if given.size > MAX_BLOCKS:
        raise ValueError(f"{given.size} blocks are too many. Give at most {MAX_BLOCKS}.")
    counts = [checks.whole(f"sizes[{block}]", size, 0) for block, size in enumerate(given)]
    if 0 in counts:
        raise ValueError(f"Block {counts.index(0)} is empty. Give every block at least one node.")
    if sum(counts) > checks.MAX_NODES:
        raise ValueError(f"{sum(counts):,} nodes are too many. Give at most {checks.MAX_NODES:,}.")
    return np.array(counts, np.int64)


def _checked_probs(probs: ArrayLike, k: int) -> NDArray[np.float64]:
    shape_fix = f"Give a {k} × {k} matrix, one row and column for each block."
    try:
        matrix = np.array(probs, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"probs is not a matrix of numbers. {shape_fix}") from None
    if matrix.shape != (k, k):
        raise ValueError(f"probs has shape {matrix.shape} but there are {k} sizes. {shape_fix}")
    for a, b in np.argwhere(~((matrix >= 0) & (matrix <= 1)))[:1]:
        raise ValueError(
            f"probs[{a}, {b}]={matrix[a, b]} is not a probability. Give a number from 0 to 1."
        )
    # A matrix that was computed may be symmetric only up to rounding.
    for a, b in np.argwhere(~np.isclose(matrix, matrix.T, rtol=1e-12, atol=0))[:1]:
        raise ValueError(
            f"probs is not symmetric: probs[{a}, {b}]={matrix[a, b]} but "
            f"probs[{b}, {a}]={matrix[b, a]}. Edges have no direction, so make them equal."
        )
    return (matrix + matrix.T) / 2
