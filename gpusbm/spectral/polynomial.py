"""A Chebyshev polynomial of an operator: the same leading eigenvectors, with wider gaps.

Where the gap is narrow, a restarted Lanczos takes hundreds of steps, each mostly orthogonalising.
A step on the polynomial does the work of several, and orthogonalises once.
"""

from typing import NamedTuple, Self

import numpy as np

from gpusbm.aliases import Floats, Ints
from gpusbm.backends import Array
from gpusbm.spectral.operator import Product
from gpusbm_kernels.product import recur

# Odd, so that whatever lies below the damped interval stays at the bottom.
HIGHEST_DEGREE = 5
HIGHEST_GAIN = 300  # of a vector that is stored on the way: half precision must hold it
MARGIN = 0.02  # of the spectrum's width, by which the damped interval ends below the Ritz values


class Damped(NamedTuple):
    """For each graph, the interval on which the polynomial stays within ±1, and its degree."""

    centres: Floats
    radii: Floats
    degrees: Ints

    @classmethod
    def below(cls, top: Floats, unwanted: Floats, lowest: Floats | None) -> Self:
        """From Ritz values. With no `lowest`, both ends of the spectrum are wanted."""
        margin = MARGIN * (unwanted - (-unwanted if lowest is None else lowest))
        high = unwanted - margin
        low = -high if lowest is None else lowest - margin
        centres, radii = (high + low) / 2, np.maximum((high - low) / 2, 1e-300)
        rates = np.arccosh(np.maximum((top - centres) / radii, 1 + MARGIN))
        most = np.nan_to_num(1 + np.arccosh(HIGHEST_GAIN) / rates).clip(1, HIGHEST_DEGREE)
        return cls(centres, radii, (most.astype(np.int64) - 1) | 1)

    def value_of(self, images: Floats) -> Floats:
        """The eigenvalues that have these images; the nearest end of the interval if within ±1."""
        angles = np.arccosh(np.maximum(abs(images), 1)) / self.degrees
        return np.asarray(self.centres + self.radii * np.copysign(np.cosh(angles), images))


class Polynomial:
    """It is applied as its `Product` is, to the graphs that have this degree."""

    def __init__(self, product: Product, damped: Damped, degree: int) -> None:
        self.product, self.degree, batch = product, degree, product.batch
        factors = np.transpose([1 / damped.radii, damped.centres / damped.radii])
        self.factors = batch.backend.upload(factors)
        shape = len(batch), 2 * product.width, batch.stride
        self.blocks = batch.backend.empty(shape, product.stored)

    def apply(self, idle: Array, vectors: Array, first: int, out: Array) -> None:
        product = self.product
        earlier = latest = vectors, first
        product.interleave(idle, vectors, first)
        for step in range(self.degree):
            later = self.blocks, step % 2 * product.width
            product.batch.backend.launch(
                recur, len(product.batch), product.chunks,
                idle, *latest, *product.multiply(idle, out),
                self.factors, float(step > 0), *earlier, *later,
                product.pitch, product.nodewise, product.partials,
                REAL=product.real, SCALED=product.scaled, HAS_DIAGONAL=product.has_diagonal,
                **product.layout,
            )  # fmt: skip
            earlier, latest = latest, later
