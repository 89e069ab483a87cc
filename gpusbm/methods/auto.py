"""The default for users' graphs: a few refined embeddings, compared by their `Merit`.

Connected components come first. Otherwise one solve is enough if just k eigenvalues stand out of
the noise, since the graph is then a block model with k blocks. If not, a few rivals are tried.
The winner gives way only to blocks that it has missed, and that a block model fits.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from gpusbm.aliases import Flags, Floats, Ints
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.components import real_size
from gpusbm.graphs.degrees import LEAST_DISPERSION, Degrees
from gpusbm.graphs.weighting import is_affinity, is_complete, reweighted, weightings
from gpusbm.methods.base import Embedding, Engine, Equations, Method
from gpusbm.methods.components import ByComponent, indicators
from gpusbm.methods.contest import Candidate, Contest, Decision
from gpusbm.methods.laplacian import Laplacian
from gpusbm.methods.parts import minor, unhidden
from gpusbm.methods.refined import Refined
from gpusbm.methods.regularized import Regularized
from gpusbm.methods.trimmed import Trimmed
from gpusbm.options import given
from gpusbm.rounding.confidence import level
from gpusbm.rounding.likelihood import TINY
from gpusbm.rounding.merit import THIN, Merit
from gpusbm.rounding.refinement import Refinement, refine, refinement_bytes
from gpusbm.spectral.lanczos import Solver
from gpusbm.spectral.noise import GLANCE_TOL, outliers, regularized_edge

SPARSE, MODERATE = 5, 0.5  # below this mean degree, this regulariser errs less than 1 does
LIGHT = 0.25  # a regulariser that suits blocks of unlike density
REPORTED = "regularizer", "dimensions", "which", "weighting", "skip_fragments"


class Search(Contest):
    """Which candidates to try. Each step takes the graphs that it is for, and may get none."""

    def __init__(self, batch: Batch, k: int, solver: Solver, options: dict[str, Any]) -> None:
        super().__init__(batch, k, solver)
        self.options, self.degrees, self.merit = options, Degrees.of(batch), Merit.none(len(batch))
        self.weighting = np.full(len(batch), None, object)  # that of the best candidate
        self.clear = np.zeros(len(batch), bool)  # just k eigenvalues of the best stand out
        self.modelled = np.zeros(len(batch), bool)  # no more than k do, as in a block model
        self.faint = np.zeros(len(batch), bool)  # fewer do, with the tamest weights so far
        # By weighting, each graph's k-th largest eigenvalue and the next.
        self.gaps = {name: np.zeros((2, len(batch))) for name in (None, "log")}

    def run(self) -> Decision:
        batch = self.batch
        apart = (self.best.components >= self.k) & (self.k > 1)
        self.take_components(np.flatnonzero(apart))
        ways = {name: graphs & ~apart for name, graphs in weightings(batch, self.degrees).items()}
        sparse = batch.mean_degrees < SPARSE
        for weighting, graphs in ways.items():
            self.try_regularized(graphs & ~sparse, weighting, regularizer=1.0)
            self.try_regularized(graphs & sparse, weighting, regularizer=MODERATE)
        if self.k > 1:
            if batch.weights is not None or not (apart | self.clear).all():
                self.try_rivals(ways)
            self.try_parts()
        return self.decide(self.modelled & (self.best.signals > 0))  # a forest has none

    def some(self, graphs: Ints, weighting: str | None = None) -> tuple[Batch, Degrees]:
        """Some of the graphs under a weighting, and their degrees."""
        whole = len(graphs) == len(self.batch)
        batch = reweighted(self.batch if whole else self.batch.take(graphs), weighting)
        return batch, self.degrees if batch is self.batch else Degrees.of(batch)

    def try_rivals(self, ways: dict[str | None, Flags]) -> None:
        batch, best, k = self.batch, self.best, self.k
        faint = self.faint & ~self.clear & (self.merit.widest >= THIN)  # or it has k communities
        self.try_both_ends({name: graphs & faint for name, graphs in ways.items()})
        unsure = ways[None] & ~self.clear
        spare = int(k < batch.size_class // 2)  # then every graph of the class has k + 1 nodes
        for weighting in ways:
            graphs = unsure & (self.weighting == weighting)
            self.try_regularized(graphs, weighting, regularizer=LIGHT, dimensions=k + spare)
        affinity = is_affinity(batch, self.degrees)  # a regulariser hides its far groups
        for weighting, graphs in ways.items():
            method = Laplacian(**self.options, weighting=weighting, skip_fragments=True)
            wanted = unsure | (affinity & (weighting is None))
            self.try_method(method, wanted & graphs & (best.components > 0))
        # One of the kⁿ labellings may have this much evidence by chance.
        arbitrary = (self.merit.evidence < batch.nodes * np.log(k)) & (best.signals < k)
        uneven = self.corrected & self.degrees.unweighted & (best.signals > 0)
        self.try_degrees(unsure & arbitrary & uneven)

    def take_components(self, graphs: Ints) -> None:
        if len(graphs):
            method, batch = ByComponent(), self.batch.take(graphs)
            found = method.embed(batch, self.k, self.solver)
            labels = method.round(batch, found, self.k, self.solver.seed)
            self.take(self.unmoved(graphs, labels), found, method.name)

    def try_parts(self) -> None:
        """Look for hidden blocks wherever a cluster is minor, or may be a slice of a mesh."""
        sliced = (self.merit.cut < THIN) & ~self.clear & (self.k > 2)
        for graph in np.flatnonzero(minor(self.sizes).any(axis=1) | sliced).tolist():
            batch = self.batch.take(graphs := np.array([graph]))
            labels = self.leading_labels(graph)[:, : batch.stride].copy()
            if (labels := unhidden(batch, labels, self.k, self.solver, self.options)) is not None:
                candidate = self.unmoved(graphs, labels, self.weighting[graph])
                blocks = candidate.refined.blocks
                inside = blocks.edges.diagonal(axis1=1, axis2=2) / (blocks.volumes + TINY)
                self.take(candidate, indicators(batch, labels, inside), Auto.name)
                self.modelled[graph] = True

    def take(self, candidate: Candidate, found: Embedding, name: str) -> None:
        """Adopt clusters that are beyond comparison."""
        self.adopt(candidate, np.arange(len(candidate.graphs)), found, {"method": name})
        self.best.signals[candidate.graphs] = self.k

    def try_degrees(self, chosen: Flags) -> None:
        """Blocks that differ only in degree, which every other candidate divides out."""
        if not len(graphs := np.flatnonzero(chosen)):
            return
        method, (batch, degrees) = Trimmed(**self.options, tau=np.inf), self.some(graphs)
        found = method.embed(batch, self.k, self.solver)
        candidate = self.started(graphs, batch, degrees, method, found).climbed()
        real = candidate.refined.blocks.sizes.min(axis=1) >= real_size(batch, self.k)
        won = np.flatnonzero(real & found.converged & ~candidate.refined.fit.corrected)
        self.adopt(candidate, won, found, {"method": method.name + Refined.suffix, "tau": np.inf})

    def try_regularized(self, chosen: Flags, weighting: str | None, **options: Any) -> Ints:
        if not chosen.any():
            return np.zeros(0, np.int64)
        options = {"dimensions": self.k, "which": "largest", **options, "weighting": weighting}
        return self.try_method(Regularized(**self.options, **options), chosen)

    def try_both_ends(self, ways: dict[str | None, Flags]) -> None:
        """Use negative eigenvalues if they are needed.

        They are only if positive ones suffice under no weighting: the two sides of a bipartite
        graph always fit best, but its communities are what is wanted.
        """
        counts = {name: self.count_ends(graphs, name) for name, graphs in ways.items()}
        needed = np.max([positive for positive, _ in counts.values()], axis=0) < self.k
        for weighting in self.gaps if "log" in ways else ():
            needed &= ~self.outshone(needed & ways["log"] & (counts[weighting][1] > 0), weighting)
        for weighting, (_, negative) in counts.items():
            graphs = needed & (negative > 0)
            won = self.try_regularized(graphs, weighting, regularizer=1.0, which="magnitude")
            self.clear[won] = self.best.signals[won] == self.k

    def count_ends(self, chosen: Flags, weighting: str | None) -> tuple[Ints, Ints]:
        """The positive eigenvalues that stand out, and the negative ones that may."""
        positive, negative = np.zeros((2, len(chosen)), np.int64)
        if not len(graphs := np.flatnonzero(chosen)):
            return positive, negative
        best, batch = self.best, reweighted(self.batch.take(graphs), weighting)
        found = outliers(batch, self.k, self.solver)
        positive[graphs], negative[graphs] = found.assortative, found.outward
        best.signals[graphs] = np.maximum(best.signals[graphs], found.count)
        best.products[graphs] += found.products
        if len(two_sided := np.flatnonzero(found.disassortative)):  # they may have crowded some out
            glance = replace(self.solver, tol=max(GLANCE_TOL, self.solver.tol))
            found = outliers(batch.take(two_sided), self.k, glance, by_magnitude=False)
            positive[graphs[two_sided]] = found.count
            best.products[graphs[two_sided]] += found.products
        return positive, negative

    def outshone(self, chosen: Flags, weighting: str | None) -> Flags:
        """Whether just k positive eigenvalues stand out once the sides no longer pass for noise."""
        enough = np.zeros_like(chosen)
        if len(graphs := np.flatnonzero(chosen)):
            method = Regularized(**self.options, which="magnitude")
            batch, degrees = self.some(graphs, weighting)
            found = method.embed_with(batch, degrees, self.k, self.solver)[0]
            blocks = self.started(graphs, batch, degrees, method, found).start.blocks
            left = np.clip(1 - blocks.filled / blocks.volume, LEAST_DISPERSION, degrees.dispersion)
            edge = regularized_edge(batch, replace(degrees, dispersion=left), 1.0)
            last, runner_up = self.gaps[weighting][:, graphs]
            enough[graphs] = (last > edge) & (edge > runner_up)
        return enough

    def try_method(self, method: Regularized | Laplacian, chosen: Flags) -> Ints:
        """Refine the method's clusters, and return the graphs on which they are the best."""
        if not len(graphs := np.flatnonzero(chosen)):
            return graphs
        weighting = method.options["weighting"]
        batch, degrees = self.some(graphs, weighting)
        found, runner_up = method.embed_with(batch, degrees, self.k, self.solver)
        candidate = self.started(graphs, batch, degrees, method, found)
        clear = np.zeros(len(graphs), bool)
        if isinstance(method, Regularized):
            edge = regularized_edge(batch, degrees, method.options["regularizer"])
            clear = self.read_spectrum(graphs, method, found.eigenvalues, runner_up, edge)
        if self.batch.weights is None and clear.all() and not any(self.best.options[graphs]):
            won = np.arange(len(graphs))  # it has no rival, and will get none
        else:
            candidate = candidate.climbed()
            raw = ~(degrees.unweighted | is_complete(batch)) & (weighting is None)
            merit = Merit.of(candidate.refined, found.converged, raw, method.two_sided)
            won = self.merit.challenge(graphs, merit)
        options = {"method": method.name + Refined.suffix} | given(method.options, *REPORTED)
        self.adopt(candidate, won, found, options)
        self.weighting[graphs[won]], self.clear[graphs[won]] = weighting, clear[won]
        return graphs[won]

    def read_spectrum(
        self, graphs: Ints, method: Regularized, values: Floats, runner_up: Floats, edge: Floats
    ) -> Flags:
        """Note what stands out of the noise. Returns whether just k eigenvalues do."""
        k, regularizer = self.k, method.options["regularizer"]
        signals = (values[:, :k] > edge[:, None]).sum(axis=1)
        self.best.signals[graphs] = np.maximum(self.best.signals[graphs], signals)
        if regularizer == LIGHT:  # that edge is too high to show that the rest is noise
            return np.zeros(len(graphs), bool)
        self.faint[graphs], self.modelled[graphs] = signals < k, runner_up < edge
        if regularizer == 1 and (weighting := method.options["weighting"]) in self.gaps:
            self.gaps[weighting][:, graphs] = values[:, k - 1], runner_up
        return np.asarray((signals == k) & (runner_up < edge))

    def started(
        self, graphs: Ints, batch: Batch, degrees: Degrees, method: Method, found: Embedding
    ) -> Candidate:
        labels = method.round(batch, found, self.k, self.solver.seed)
        start = refine(batch, labels, self.k, degrees, unless_clear=True)
        self.best.products[graphs] += found.products
        return Candidate(graphs, labels, start, start)

    def unmoved(self, graphs: Ints, labels: Array, weighting: str | None = None) -> Candidate:
        kept = Refinement.unmoved(*self.some(graphs, weighting), labels, self.k, corrected=True)
        return Candidate(graphs, labels, kept, kept)


class Auto(Method):
    name = "auto"
    revision = 2
    chooses = Regularized.name + Refined.suffix  # for a block model
    two_sided = True

    class Options[Many](Engine[Many], total=False): ...

    def width(self, k: int) -> int:
        return k + 1

    def spare_bytes(self, nodes: int, k: int) -> int:
        return refinement_bytes(nodes, k) + 4 * nodes * (3 * k + 2)

    def embed(self, batch: Batch, k: int, solver: Solver) -> Decision:
        return Search(batch, k, solver, self.options).run()

    def round(self, batch: Batch, embedding: Embedding, k: int, seed: int) -> Array:
        assert isinstance(embedding, Decision)
        return embedding.labels

    def weigh(
        self, batch: Batch, embedding: Embedding, k: int, solver: Solver
    ) -> tuple[Array, Array]:
        assert isinstance(embedding, Decision)
        level(batch, embedding.labels, embedding.probabilities)
        return embedding.labels, embedding.probabilities

    def equations(self, batch: Batch, embedding: Embedding) -> Equations:
        assert isinstance(embedding, Decision)
        shares = np.array([each.get("regularizer", 0) for each in embedding.options])
        normalised = Equations.of_regularized(embedding.eigenvalues, shares * batch.mean_degrees)
        bare = np.array([["tau" in each] for each in embedding.options])
        both = zip(Equations.of_adjacency(embedding.eigenvalues), normalised, strict=True)
        return Equations(*(np.where(bare, *pair) for pair in both))
