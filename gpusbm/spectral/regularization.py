"""The leading eigenpairs of an adjacency whose rows and columns are scaled by their degrees."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpusbm.aliases import Floats
from gpusbm.backends import Array
from gpusbm.graphs.batch import Batch
from gpusbm.graphs.degrees import Degrees
from gpusbm.spectral.lanczos import Solver, Spectrum, lanczos
from gpusbm.spectral.operator import Operator, kept_nodes


def regularized_spectrum(
    batch: Batch, degrees: Degrees, regularizer: float, k: int, solver: Solver, by_magnitude: bool
) -> Spectrum:
    """Leading eigenpairs of (D + τ)^−½ A (D + τ)^−½, with τ = regularizer × the mean degree."""
    tau = regularizer * degrees.mean * degrees.unit
    masses = degrees.of_nodes + batch.backend.upload(tau[:, None])
    return normalised_spectrum(batch, masses, tau, k, solver, by_magnitude)


def normalised_spectrum(
    batch: Batch,
    masses: Array,
    least: Floats,
    k: int,
    solver: Solver,
    by_magnitude: bool,
    diagonal: Array | None = None,
    **hints: Any,
) -> Spectrum:
    """Leading eigenpairs of M^−½ (A + diagonal) M^−½, where M holds the nodes' masses.

    Masses and diagonal are (graphs, stride), and no mass is below its graph's `least`. An infinite
    one leaves its node out. The `hints` are those of `lanczos`.
    """
    backend, least = batch.backend, least[:, None]
    squares = backend.upload(least) / masses  # the solver wants a scale of at most 1
    kept = kept_nodes(batch)
    if diagonal is not None:
        diagonal = (diagonal * squares).astype(np.float32) * kept
    operator = Operator(batch, backend.xp.sqrt(squares).astype(np.float32) * kept, None, diagonal)
    found = lanczos(operator, k, solver, by_magnitude=by_magnitude, rough=True, **hints)
    return replace(found, values=found.values / least, runner_up=found.runner_up / least[:, 0])
