"""How each device shares a kernel's work among teams, lanes and packs.

A layout may change the order of a sum. So it goes by a graph's size class and never by its batch.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gpusbm_kernels.eigh import LINES
from gpusbm_kernels.messages import LONGEST_RUN
from gpusbm_kernels.team import ALIGN, CHUNK, STACK_PACKS, WARP, WIDEST_PACK
from gpusbm_kernels.tiles import ROW_BITS


class Layout(dict[str, int]):
    """Constants for one launch, which replace the kernel's globals of the same names."""

    @property
    def chunk(self) -> int:
        """The rows in a work item of a dense kernel."""
        return self.get("CHUNK", CHUNK)

    def chunks(self, stride: int) -> int:
        return -(-stride // self.chunk)


@dataclass(frozen=True)
class Sweeping:
    """How the rows are shared out in a sweep."""

    span: int  # adjacent rows that go to one stage, as a run
    parts: int  # the runs of a stage
    teams: int  # that share them. It changes no bit


@dataclass(frozen=True)
class Layouts(ABC):
    """One device's layouts. The fields are what can be tuned."""

    lanes: ClassVar[int]  # in a team, unless a layout has more
    row_bits: ClassVar[int]  # that number the rows of the longest run
    sharers: ClassVar[int]  # the most lanes that draw one stripe's cells
    stages: int = 16  # of a sweep: a power of two
    swept_nodes: int = 1 << 9  # below this size class, sweeps cost more than they save
    coarse_bytes: int = 4 << 20  # a larger block is swept from a copy with a byte to each value
    tiled_bytes: int = 20 << 20  # for a larger block, sorting the entries into tiles pays
    tile_bytes: int = 4 << 20  # of the block: what stays in a last cache that others use too
    tile_sorters: int = 8  # teams for each thread, each with room for one run
    many_clusters: int = 9  # from here, k-means sums point by point and not cluster by cluster

    @abstractmethod
    def stride(self, nodes: int) -> int:
        """The length of a vector, with its padding."""

    def row_launches(self, stripes: int) -> list[tuple[int, Layout]]:
        """For each launch that makes rows, the teams to a stripe and the steps that it omits."""
        return [(1, Layout())]

    @abstractmethod
    def product(self, size_class: int, pitch: int, stored: type) -> Layout:
        """For the sparse product with `pitch` values to a node."""

    def long_rows(self, size_class: int, pitch: int, stored: type) -> Layout:
        """For the same product, when a whole team shares one row."""
        return self.product(size_class, pitch, stored)

    def scattered_product(self, size_class: int, pitch: int, stored: type) -> Layout:
        """For the same product, on runs of rows that lie apart."""
        return self.product(size_class, pitch, stored)

    def short_rows(self, mean_degree: float) -> Layout:
        """What to change in those layouts for such rows. It must change no bit."""
        return Layout()

    def running_sums(self, size_class: int, pitch: int, stored: type) -> Layout:
        """What to change in them instead, if a graph without weights is summed by differences."""
        return Layout()

    def panel(self, size_class: int, node_bytes: int) -> int:
        """The columns that one launch of the product takes, or 0 for all."""
        return 0

    @abstractmethod
    def sweeping(self, size_class: int, stride: int, pitch: int, threads: int) -> Sweeping:
        """For the sweeps that come before Lanczos, with so many threads for each graph."""

    def is_coarse(self, size_class: int, pitch: int, stored: type) -> bool:
        """Whether to sweep half precision from bytes. Their noise costs a wide block too much."""
        is_half = np.dtype(stored).itemsize == 2
        return is_half and pitch <= 4 and 2 * pitch * size_class > self.coarse_bytes

    def tile_width(self, nodes: int, pitch: int, stored: type) -> int:
        """The columns of a tile, or 0 if no graph of up to so many nodes is cut into tiles."""
        node_bytes = pitch * np.dtype(stored).itemsize
        if nodes * node_bytes <= self.tiled_bytes or pitch > 8:  # wider sums gain little
            return 0
        return 1 << min((self.tile_bytes // node_bytes).bit_length() - 1, 32 - self.row_bits)

    def tiles(self, span: int, pitch: int, stored: type) -> Layout:
        """For the product by tiles."""
        return Layout()

    def tile_sorting(self, cursors: int) -> Layout:
        """For cutting and joining tiles."""
        return Layout()

    def dense(self, size_class: int, width: int, stored: type) -> Layout:
        """For a kernel that walks `width` or more vectors a chunk at a time."""
        return Layout()

    def team(self, columns: int) -> Layout:
        """For a kernel that has one team to a graph, with so many columns to share out."""
        return Layout()

    def search(self, points: int, real: type) -> Layout:
        """For one start of k-means."""
        return Layout()

    def stage_run(self) -> int:
        """The most consecutive rows that a team of belief propagation takes."""
        return LONGEST_RUN

    def stage_teams(self, size_class: int) -> int:
        """The most teams that share a stage of belief propagation on one graph."""
        return min(max(size_class >> 12, 1), 64)

    def ritz(self, capacity: int) -> Layout:
        """For a Ritz solve of at most this size."""
        return Layout()

    @abstractmethod
    def widest_ritz(self, size_class: int) -> int:
        """The largest Ritz problem that a kernel solves. A library takes larger ones."""


@dataclass(frozen=True)
class CpuLayouts(Layouts):
    lanes, row_bits, sharers = 1, ROW_BITS, 1

    near_vector_bytes: int = 256 << 10  # beside a smaller one, the processor streams columns best
    cached_vector_bytes: int = 12 << 20  # a larger one is read from main memory anyway
    thread_values: int = 1 << 13  # of a swept block: fewer do not repay the waits for a thread
    library_size: int = 64  # above this, LAPACK repays the cost of calling it

    def stride(self, nodes: int) -> int:
        """Whole packs, and no multiple of a page: such vectors would share their cache sets."""
        length = -(-nodes // WIDEST_PACK) * WIDEST_PACK
        return length if length % 512 else length + ALIGN

    def product(self, size_class: int, pitch: int, stored: type) -> Layout:
        # A read from main memory takes as long as a few hundred entries.
        size = size_class * pitch * np.dtype(stored).itemsize
        crowded = size > self.tile_bytes  # other programs share the last cache
        return Layout(
            SPAN=CHUNK,
            BUNDLE=1 if self.tile_width(size_class, pitch, stored) else 4,  # to sum as tiles do
            TURN=12 if pitch == 2 else 8,  # wider values make it dearer to read past a row's end
            COLUMNS_AHEAD=1024 if size > self.near_vector_bytes else 0,
            VALUES_AHEAD=256 if size > self.cached_vector_bytes else 128 * crowded,
        )

    def scattered_product(self, size_class: int, pitch: int, stored: type) -> Layout:
        return Layout(self.product(size_class, pitch, stored), COLUMNS_AHEAD=1024)

    def short_rows(self, mean_degree: float) -> Layout:
        if mean_degree > 14:
            return Layout()
        return Layout(TURN=4 if mean_degree < 3.5 else 8)

    def running_sums(self, size_class: int, pitch: int, stored: type) -> Layout:
        if pitch > WIDEST_PACK or self.tile_width(size_class, pitch, stored):  # tiles sum by row
            return Layout()
        turn, bundle = 16, min(WIDEST_PACK // pitch, 4)
        return Layout(WINDOW=STACK_PACKS - turn, TURN=turn, BUNDLE=bundle)

    def sweeping(self, size_class: int, stride: int, pitch: int, threads: int) -> Sweeping:
        # A run is long enough to stream, and so short that few edges have both ends in it, even
        # if the nodes are sorted into as many blocks as there are vectors.
        span = 1 << min(max((size_class // pitch).bit_length() // 2 - 2, 0), self.row_bits)
        threads = min(threads, stride * pitch // self.thread_values)
        teams = 4 * threads if threads > 1 else 1  # so that a slower thread can take fewer
        return Sweeping(span, -(-stride // (span * self.stages)), teams)

    def widest_ritz(self, size_class: int) -> int:
        return self.library_size


@dataclass(frozen=True)
class GpuLayouts(Layouts):
    """Chosen from an H100's published sizes: 132 SMs of 64 warps, and 50 MB of L2 in two halves."""

    lanes, row_bits, sharers = WARP, 9, 4 * WARP

    stages: int = 8  # each takes two launches
    swept_nodes: int = 1 << 16
    many_clusters: int = 128  # a pass for each cluster is coalesced, so it holds out longer
    pack_bytes: int = 16  # the widest load
    chunk: int = 256  # rows to a warp on a long vector: 30 warps an SM at 10⁶ nodes
    span: int = 32  # rows to a warp in the product
    entry_lanes: int = 4  # lanes to a row: with four loads each in flight, they take 16 entries
    panel_bytes: int = 20 << 20  # what every SM reads is held in both halves of L2
    coarse_bytes: int = 16 << 20
    tiled_bytes: int = 64 << 20  # beyond this, panels would reread the columns too often
    tile_bytes: int = 16 << 20
    tile_sorters: int = 132 * 32
    run_values: int = 1 << 9  # the most sums of a run, which tiles keep in shared memory
    widest_team: int = 256  # the largest block that can be launched whatever its registers
    shared_bytes: int = 40 << 10  # of the 48 KB that every card gives a block
    library_size: int = 512  # above this, a library solves a whole batch sooner than teams do

    def stride(self, nodes: int) -> int:
        return -(-nodes // ALIGN) * ALIGN

    def row_launches(self, stripes: int) -> list[tuple[int, Layout]]:
        # With a team for each cell few stripes are written at once, so their rows stay in L2.
        return [
            (stripes, Layout(SCAN=False, FILL=False)),
            (1, Layout(COUNT=False, FILL=False)),
            (stripes, Layout(COUNT=False, SCAN=False)),
        ]

    def pack(self, stored: type) -> int:
        return max(self.pack_bytes // np.dtype(stored).itemsize, 1)

    def product(self, size_class: int, pitch: int, stored: type) -> Layout:
        pack = min(pitch, self.pack(stored))
        packs = pitch // pack
        value_lanes = min(packs & -packs, 8)  # each must take equally many packs
        entry_lanes = min(self.entry_lanes, WARP // value_lanes)
        if self.tile_width(size_class, pitch, stored):
            entry_lanes = 1  # to sum as tiles do
        span = max(self.span, WARP // (value_lanes * entry_lanes))  # so that no lane idles
        return Layout(SPAN=span, PACK=pack, VALUE_LANES=value_lanes, ENTRY_LANES=entry_lanes)

    def long_rows(self, size_class: int, pitch: int, stored: type) -> Layout:
        layout = self.product(size_class, pitch, stored)
        return Layout(layout, ENTRY_LANES=WARP // layout["VALUE_LANES"])

    def panel(self, size_class: int, node_bytes: int) -> int:
        worthwhile = self.panel_bytes < size_class * node_bytes <= self.tiled_bytes
        return self.panel_bytes // node_bytes if worthwhile else 0

    def sweeping(self, size_class: int, stride: int, pitch: int, threads: int) -> Sweeping:
        longest = min(self.run_values // pitch, 1 << self.row_bits)
        span = max(min(size_class >> 17, longest), WARP)  # so that a stage still fills the card
        parts = -(-stride // (span * self.stages))
        return Sweeping(span, parts, parts)

    def tiles(self, span: int, pitch: int, stored: type) -> Layout:
        pack = min(pitch, self.pack(stored))
        return Layout(ROW_BITS=self.row_bits, PACK=pack, SHARED_VECTORS=span * pitch)

    def tile_sorting(self, cursors: int) -> Layout:
        return Layout(ROW_BITS=self.row_bits, SHARED_VECTORS=1 << (cursors - 1).bit_length())

    def dense(self, size_class: int, width: int, stored: type) -> Layout:
        # Small graphs fill the card by their number, and wide blocks have too many sums a chunk.
        short = size_class > 8 * CHUNK and width <= 8
        return Layout(CHUNK=self.chunk if short else CHUNK, PACK=self.pack(stored), ROLLED=1)

    def team(self, columns: int) -> Layout:
        return Layout(LANES=min(max(1 << (columns - 1).bit_length(), WARP), self.widest_team))

    def search(self, points: int, real: type) -> Layout:
        # A warp adds up faster than a block, so it keeps the sets that come by the thousand.
        lanes = WARP if points <= CHUNK else self.widest_team
        return Layout(PACK=self.pack(real), LANES=lanes, ROLLED=1)

    def stage_run(self) -> int:
        return LONGEST_RUN // 4

    def stage_teams(self, size_class: int) -> int:
        return min(max(size_class >> 10, 1), 2048)  # each adds up the sums of all

    def ritz(self, capacity: int) -> Layout:
        side = -(-capacity // 16) * 16  # so that few sizes are compiled
        lines, matrices = LINES * side, 2 * side * side
        # A library cannot leave its eigenvectors in shared memory.
        fits = 8 * (lines + matrices) <= self.shared_bytes and capacity <= self.library_size
        return Layout(
            self.team(capacity),
            ROLLED=1,
            SHARED_VECTORS=lines if 8 * lines <= self.shared_bytes else 0,
            SHARED_MATRICES=matrices if fits else 0,
        )

    def widest_ritz(self, size_class: int) -> int:
        # A library takes one graph at a time. That is no loss where only a few fit in a batch.
        return self.library_size if size_class < 1 << 20 else min(self.library_size, 128)


# What a run on a real card should try, one field at a time.
ALTERNATIVES = {
    "chunk": (512, 1024),
    "pack_bytes": (8,),
    "span": (8, 128),
    "entry_lanes": (2, 8),
    "panel_bytes": (14 << 20, 1 << 40),
    "coarse_bytes": (1 << 40,),
    "tiled_bytes": (20 << 20,),
    "widest_team": (WARP, 128),
}
