"""A better start for Lanczos: noise in which sweeps have lifted what stands out of the spectrum.

Noise holds only 1/√n of each eigenvector, and half of a solve's products go to lifting that. A
product carries a signal along one edge. A sweep that updates in place carries it along two or
more, for the same traffic. The sweeps are over-relaxation, aimed first at the edge of the noise:
that stays as it is, and whatever lies above it grows, the higher the faster. Once something shows,
its growth tells where it lies, and the aim moves there. Then it stays, and the noise dies away.
"""

from typing import NamedTuple

import numpy as np

from gpusbm.aliases import Flags, Floats, Ints
from gpusbm.backends import Array
from gpusbm.backends.layouts import Layout
from gpusbm.graphs.batch import chunk_count, sum_over_chunks
from gpusbm.spectral.basis import Basis
from gpusbm.spectral.operator import Product
from gpusbm_kernels import relaxation as kernels
from gpusbm_kernels import steering, survey
from gpusbm_kernels.basis import NOISE_SQUARES, UNIT
from gpusbm_kernels.team import CHUNK

MOST_SWEEPS = 10  # while nothing shows
# The sweeps stop once the noise's variance has fallen by this much for each vector: the weakest
# direction among many is the shorter. Lanczos's least steps then remove the rest.
CLEAN = 30
# Rows of one stage do not read each other's updates, so an eigenvector that lay within one would be
# lifted less than its rivals. No run may have room for more than this share of the noise's edge.
CROWDED = 0.7
# The most of S d that a vector is given: one that can be spared, and one that cannot. The error of
# S d enters that in proportion, and it is slower to shed it.
LEADING, LEADING_IF_NARROW = 0.6, 0.05


class Swept(NamedTuple):
    """What the sweeps did to each graph's block."""

    sweeps: Ints
    growth: Floats  # of its length; infinite once it has been thrown away
    weakest: Floats  # the number of its shortest vector
    by_degree: Floats  # about its correlation with the degrees


def relaxation_for(product: Product, wanted: Flags) -> "Relaxation | None":
    """If sweeps suit a wanted graph. The wider the block, the more a step of Lanczos costs."""
    batch = product.batch
    if batch.size_class * min(product.width // 2, 4) < batch.backend.layouts.swept_nodes:
        return None
    relaxation = Relaxation(product)
    return relaxation if (relaxation.is_fair & wanted).any() else None


class Relaxation:
    """Sweeps for an operator, with A centred by its degrees d: A − d dᵀ/volume.

    Otherwise the leading eigenvector, which is close to S d, would outgrow all the others.
    """

    def __init__(self, product: Product) -> None:
        self.product, self.batch = product, product.batch
        batch, backend, graphs = self.batch, self.batch.backend, len(self.batch)
        sizes = batch.size_class, batch.stride, product.pitch, -(-backend.workers // graphs)
        self.layout = backend.layouts.sweeping(*sizes)
        self.stages, self.parts = backend.layouts.stages, self.layout.parts
        weighted = batch.weights is not None
        self.types = {**product.adjacency.types, "SCALED": product.scaled}
        self.matrix = batch.spans, batch.offsets, batch.columns, product.adjacency.weights
        self.degrees = backend.empty((graphs, batch.stride * weighted), product.real)
        crowding = backend.empty((graphs, self.parts * self.stages), np.float64)
        partials = backend.empty((*crowding.shape, survey.SURVEYED), np.float64)
        backend.launch(
            survey.survey, *crowding.shape,
            *self.matrix, product.scale, product.diagonal, self.layout.span,
            self.degrees, partials, crowding,
            REAL=product.real, WEIGHTED=weighted,
            SCALED=product.scaled, HAS_DIAGONAL=product.has_diagonal,
        )  # fmt: skip
        sums = backend.download(sum_over_chunks(backend, partials)).T
        # The noise ends at twice the root of the rate at which walks branch.
        branching = np.maximum(sums[survey.BRANCHING], 0)
        edge = 2 * np.sqrt(branching / np.maximum(sums[survey.VARIANCE], 1e-300))
        self.is_fair: Flags = backend.download(crowding).max(axis=1) < CROWDED * edge
        edge, volumes, self.smooth, scales = np.where(
            self.is_fair, [edge, batch.volumes, sums[survey.SMOOTH], sums[survey.SCALE]], 1
        )
        self.leading_gain = (2 * self.smooth / volumes / edge) ** 2  # in one sweep, on a tree
        self.rule: Floats = np.zeros((graphs, steering.FIELDS))
        fields = self.rule.T
        fields[steering.EDGE] = product.sign * edge
        fields[steering.MIDDLE] = sums[survey.DIAGONAL] / batch.nodes
        fields[steering.DENSITY] = 1 / volumes
        fields[steering.FIRST_SQUARES] = NOISE_SQUARES * product.width * scales / batch.nodes
        fields[steering.GOAL], fields[steering.MOST] = 1 / (CLEAN * product.width), MOST_SWEEPS
        fields[[steering.GROWTH, steering.NOISE, steering.AIM]] = 1

    def lift_outliers(self, basis: Basis, narrow: bool) -> Swept:
        """Start a basis from noise, swept where that is fair."""
        chosen = basis.progress.running & self.is_fair
        basis.draw()
        self.product.interleave(self.batch.backend.upload(~chosen, np.int32), basis.vectors, 0)
        swept = self.sweep(chosen)
        chosen &= (swept.growth > 0) & (swept.growth < steering.DROWNED)
        swept = swept._replace(growth=np.where(chosen, swept.growth, np.inf))
        self.hand_over(basis, swept, LEADING_IF_NARROW if narrow else LEADING)
        basis.start()
        return swept

    def sweep(self, running: Flags) -> Swept:
        """Sweep the interleaved block."""
        product, layout, backend = self.product, self.layout, self.batch.backend
        graphs, pitch, turns = len(self.batch), product.pitch, 2 * self.stages + 1
        pending = backend.empty((graphs, self.parts, layout.span * pitch), product.real)
        fresh = backend.empty(pending.shape, product.stored)
        partials = backend.empty((graphs, self.parts, 2 * pitch), product.real)
        sums = backend.zeros((graphs, backend.layouts.lanes, 2 * pitch), product.real)
        rows = backend.layouts.scattered_product(self.batch.size_class, pitch, product.stored)
        coarse = self.coarse_copy()
        rows |= product.adjacency.summing
        if tiles := product.adjacency.tiles:
            rows = Layout(rows, TILED=True)
        self.rule[:, steering.RUNNING] = running
        rule = backend.upload(self.rule, product.real)

        def take(teams: int, *turns: int) -> None:
            backend.launch_turns(
                kernels.sweep, graphs, teams, range(*turns), teams,
                *self.matrix, product.scale, product.diagonal, self.degrees,
                rule, layout.span, self.stages, product.nodewise, coarse,
                pending, fresh, fresh.view(np.uint16), partials, sums,
                HAS_DIAGONAL=product.has_diagonal, COARSE=coarse is not product.nodewise,
                **self.types, **rows,
            )  # fmt: skip

        at_once = 1 + 2 * MOST_SWEEPS * turns if layout.teams == 1 and not tiles else 1
        take(1, 0, at_once, at_once)
        while (last := backend.download(rule))[:, steering.RUNNING].any():
            if tiles:
                idle = backend.upload(last[:, steering.RUNNING] == 0, np.int32)
                for stage in range(self.stages):
                    for graph, own in enumerate(tiles):
                        source = product.nodewise if last[graph, steering.LAST] else coarse
                        own.sum_stage(stage, idle[graph:], source[graph], pending[graph])
                    take(layout.teams, 2 * stage + 1, 2 * stage + 3)
            take(layout.teams, turns if tiles else 1, turns + 1)
        fields = [steering.SWEEPS, steering.GROWTH, steering.WEAKEST, steering.LEVEL]
        count, growth, weakest, level = last.T[fields].astype(float)
        # Degrees scatter about their mean as much as the noise's edge is below the leading value.
        scatter = 2 * np.sqrt(self.smooth / self.leading_gain * NOISE_SQUARES)
        by_degree = level * self.batch.volumes / scatter / growth.clip(1, steering.DROWNED)
        return Swept(count.astype(np.int64), growth, weakest, by_degree)

    def coarse_copy(self) -> Array:
        """What the sweeps gather from: a copy of a large block in half precision, or the block."""
        product, batch = self.product, self.batch
        if not batch.backend.layouts.is_coarse(batch.size_class, product.pitch, product.stored):
            return product.nodewise
        coarse = batch.backend.empty(product.nodewise.shape, np.uint8)
        batch.backend.launch(
            kernels.coarsen, len(batch), chunk_count(batch.stride),
            CHUNK * product.pitch, product.nodewise.view(np.uint16), coarse,
        )  # fmt: skip
        return coarse

    def hand_over(self, basis: Basis, swept: Swept, most: float) -> None:
        """Write the block to the basis's work, but for graphs of infinite growth.

        The weakest vector, which the others can best spare, gets back as much of S d as the sweeps
        would have given it, up to the share `most` of their length.
        """
        product, batch, (sweeps, growth, weakest, _) = self.product, self.batch, swept
        lifted = np.minimum(self.leading_gain**sweeps / np.sqrt(batch.nodes) / growth, most)
        factors = np.transpose([1 / growth, UNIT * lifted / np.sqrt(self.smooth), weakest])
        batch.backend.launch(
            kernels.hand_over, len(batch), chunk_count(batch.stride),
            batch.spans, batch.offsets, product.scale, self.degrees,
            batch.backend.upload(factors, product.real), product.nodewise,
            batch.stride, basis.work.reshape(len(batch), -1),
            **self.types,
        )  # fmt: skip
