"""How a model's adjacency is cut into cells, and the room that their edges are drawn into."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpusbm.models.sbm import SBM

# These two decide which graph a seed gives: changing either changes every published run.
ENTRIES_PER_CELL = 64
TALLEST_STRIPE = 1 << 24  # a position within a cell then stays exact in a float64

# A room for m positions on average holds m + 7√m + 17. One that overflows costs a second draw.
SPARE_DEVIATIONS, SPARE_POSITIONS = 7, 17
CELLS_PER_LANE = 4  # with fewer, the rooms would be many and mostly spare


@dataclass(frozen=True, eq=False)
class Cells:
    stripes: NDArray[np.int64]  # each one's (first node, nodes, bits in a column index, block)
    mean_gaps: NDArray[np.float64]
    sharers: int  # the lanes that split one stripe's cells
    rooms: NDArray[np.int64]  # the bounds of each lane's positions
    position_type: type


@functools.lru_cache(maxsize=2)  # every batch of a run asks
def cells_of(model: SBM, most_sharers: int) -> Cells:
    stripes = cut_stripes(model)
    (_, heights, _, blocks), count = stripes.T, len(stripes)
    sharers = min(math.ceil(count / CELLS_PER_LANE), most_sharers)
    # A lane takes the cells from the diagonal on whose numbers leave it one remainder.
    per_row = np.zeros((model.k, (count // sharers + 2) * sharers))
    per_row[:, :count] = model.probs[:, blocks] * heights
    from_turn = per_row.reshape(model.k, -1, sharers)[:, ::-1].cumsum(axis=1)[:, ::-1]
    own, remainders = np.ogrid[:count, :sharers]
    means = from_turn[blocks[own], -((remainders - own) // sharers), remainders] * heights[own]
    sizes = means + SPARE_DEVIATIONS * np.sqrt(means) + SPARE_POSITIONS
    rooms = np.append(0, sizes.astype(np.int64).cumsum())
    return Cells(stripes, mean_gaps(model.probs), sharers, rooms, position_type(heights))


def cell_bytes(model: SBM, most_sharers: int) -> float:
    """A bound on one graph's positions and tables. It is quick even for a model far too large."""
    heights = stripe_heights(model)
    count = float(np.ceil(model.sizes / heights).sum())
    rooms = count * min(math.ceil(count / CELLS_PER_LANE), most_sharers)
    mean = (
        float(model.sizes @ (model.expected_degrees + (heights + 1) * model.probs.diagonal())) / 2
    )
    positions = mean + SPARE_DEVIATIONS * math.sqrt(rooms * mean) + SPARE_POSITIONS * rooms
    tables = 2 * count**2 + rooms + model.k**2
    return positions * np.dtype(position_type(heights)).itemsize + 8 * tables


def position_type(heights: NDArray[np.int64]) -> type:
    return np.uint32 if heights.max() <= 1 << 16 else np.int64


def stripe_heights(model: SBM) -> NDArray[np.int64]:
    """For each block, a power of two or all its nodes.

    Blocks get stripes in proportion to their entries, so that cells never outnumber edges by more
    than the model's own k² numbers.
    """
    entries = model.sizes * model.expected_degrees
    wanted = np.maximum(entries / math.sqrt(max(entries.sum(), 1) * ENTRIES_PER_CELL), 1)
    heights: NDArray[np.int64] = 1 << bits_for(np.ceil(model.sizes / wanted))
    return heights.clip(1, np.minimum(model.sizes, TALLEST_STRIPE))


def bits_for(counts: NDArray[Any]) -> NDArray[np.int64]:
    """The bits that number so many things."""
    return np.asarray(np.frexp(counts - 1)[1], np.int64)


def cut_stripes(model: SBM) -> NDArray[np.int64]:
    heights = stripe_heights(model)
    counts = -(-model.sizes // heights)
    blocks = np.repeat(np.arange(model.k), counts)
    nodes = heights[blocks]
    nodes[counts.cumsum() - 1] -= counts * heights - model.sizes
    return np.stack([nodes.cumsum() - nodes, nodes, bits_for(nodes), blocks], axis=1)


def mean_gaps(probs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The factor that turns an Exp(1) draw into a geometric gap; −1 where there are no edges."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(probs > 0, np.minimum(-1 / np.log1p(-probs), 1e300), -1.0)
