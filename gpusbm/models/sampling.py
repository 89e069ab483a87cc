"""Exact Bernoulli sampling of block models, in time and memory O(n + edges)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpusbm.backends import Array, Backend
from gpusbm.graphs.batch import Batch
from gpusbm.models.cells import Cells, cell_bytes, cells_of
from gpusbm.models.envelope import Envelope, envelope_of
from gpusbm.models.sbm import DCSBM, SBM
from gpusbm_kernels.draws import ziggurat
from gpusbm_kernels.edges import draw_cells, make_rows
from gpusbm_kernels.sorting import SORTED_ROWS, sort_rows
from gpusbm_kernels.thinning import collect_rows, thin_cells

ZIGGURAT = ziggurat()
type Trials = range | NDArray[np.uint64]


def graph_bytes(model: SBM) -> float:
    """The memory that one graph takes, all but surely."""
    entries = float(model.sizes @ model.expected_degrees)
    return 4 * (entries + 10 * math.sqrt(entries)) + 8 * model.n


def sampling_bytes(backend: Backend, model: SBM) -> float:
    """The most that one graph takes while it is sampled."""
    if isinstance(model, DCSBM):
        return sampling_bytes(backend, envelope_of(model).model) + graph_bytes(model) + 28 * model.n
    return graph_bytes(model) + 4 * model.n + cell_bytes(model, backend.layouts.sharers)


@dataclass(frozen=True, eq=False)
class Drawn:
    """The edges of some graphs, cell by cell, as `gpusbm_kernels.edges` describes them."""

    stripes: Array
    positions: Array  # (graphs, room)
    starts: Array
    lengths: Array  # after a leading 0, so that their running sum gives bounds


def sample_batch(backend: Backend, model: SBM, seed: int, trials: Trials) -> Batch:
    """The graphs of some trials."""
    if isinstance(model, DCSBM):
        return thinned(backend, envelope_of(model), seed, trials)
    cells = cells_of(model, backend.layouts.sharers)
    batch = as_rows(backend, draw(backend, model, cells, seed, trials), model.n)
    if backend.layouts.lanes > 1:
        parts = -(-model.n // SORTED_ROWS)
        backend.launch(sort_rows, len(trials), parts, model.n, batch.offsets, batch.columns)
    return batch


def draw(backend: Backend, model: SBM, cells: Cells, seed: int, trials: Trials) -> Drawn:
    """Each edge once, unless a room overflows: then all again, with twice the room."""
    graphs, count, rooms = len(trials), len(cells.stripes), cells.rooms
    stripes, gaps, widths = map(backend.upload, (cells.stripes, cells.mean_gaps, ZIGGURAT))
    numbers = backend.upload(trials, np.uint64)
    while True:
        positions = backend.empty((graphs, int(rooms[-1])), cells.position_type)
        starts = backend.empty(graphs * count**2, np.int64)
        lengths, overflows = backend.zeros(len(starts) + 1, np.int64), backend.zeros(1, np.int32)
        backend.launch(
            draw_cells, graphs, teams_for(backend, cells),
            np.uint64(seed), numbers, stripes, gaps, widths, int(model.self_loops),
            backend.upload(rooms), positions, starts, lengths[1:], overflows,
            POSITION=cells.position_type,
        )  # fmt: skip
        if not backend.download(overflows)[0]:
            return Drawn(stripes, positions, starts, lengths)
        del positions
        rooms = 2 * rooms


def teams_for(backend: Backend, cells: Cells) -> int:
    """The work items that give a lane to each share of a stripe."""
    return -(-len(cells.stripes) * cells.sharers // backend.layouts.lanes)


def as_rows(backend: Backend, drawn: Drawn, n: int) -> Batch:
    """The rows are sorted if a team is one lane."""
    graphs, count = len(drawn.positions), len(drawn.stripes)
    bounds = backend.xp.cumsum(drawn.lengths, out=drawn.lengths)
    offsets = backend.empty(graphs * n + 1, np.int64)
    offsets[:1] = bounds[:1]
    batch = unfilled(backend, offsets, backend.download(bounds[:: count**2]), n)
    cursors = backend.zeros(graphs * n, np.int32)
    arrays = drawn.positions, drawn.starts, bounds, cursors, offsets, batch.columns
    for sharers, steps in backend.layouts.row_launches(count):
        backend.launch(make_rows, graphs, count * sharers, drawn.stripes, sharers, *arrays, **steps)
    return batch


def thinned(backend: Backend, envelope: Envelope, seed: int, trials: Trials) -> Batch:
    """Graphs from the envelope, of which each edge is kept so as to have its true chance."""
    graphs, plain, n = len(trials), envelope.model, envelope.model.n
    cells = cells_of(plain, backend.layouts.sharers)
    drawn, numbers = draw(backend, plain, cells, seed, trials), backend.upload(trials, np.uint64)
    backend.launch(
        thin_cells, graphs, teams_for(backend, cells),
        np.uint64(seed), numbers, drawn.stripes, cells.sharers,
        *map(backend.upload, (envelope.weights, envelope.rates, plain.probs)),
        drawn.positions, drawn.starts, drawn.lengths[1:],
    )  # fmt: skip
    by_place = as_rows(backend, drawn, n)
    del drawn
    return renumbered(by_place, backend.upload(envelope.nodes))


def renumbered(by_place: Batch, nodes: Array) -> Batch:
    """In each graph, node i becomes ``nodes[i]``. The batch that is given is used up."""
    backend, graphs, n = by_place.backend, len(by_place), len(nodes)
    offsets = backend.zeros(graphs * n + 1, np.int64)
    degrees = by_place.offsets[1:] - by_place.offsets[:-1]
    offsets[1:].reshape(graphs, n)[:, nodes] = degrees.reshape(graphs, n)
    backend.xp.cumsum(offsets, out=offsets)
    batch = unfilled(backend, offsets, np.append(0, by_place.entries.cumsum()), n)
    rows = by_place.offsets, by_place.columns, batch.offsets, batch.columns
    backend.launch(collect_rows, graphs, -(-n // SORTED_ROWS), nodes, *rows)
    return batch


def unfilled(backend: Backend, offsets: Array, ends: NDArray[np.int64], n: int) -> Batch:
    """Graphs of n nodes, with room for the entries between each pair of `ends`."""
    graphs, entries = len(ends) - 1, ends[1:] - ends[:-1]
    columns = backend.empty(int(ends[-1]), np.int32)
    rows = np.arange(graphs) * n, np.full(graphs, n)
    return Batch(
        backend, offsets, columns, None, *rows, entries, entries.astype(np.float64), private=True
    )
