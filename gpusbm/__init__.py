"""Error rates of spectral clustering on stochastic block models, on GPU or CPU."""

from gpusbm.model import SBM

__all__ = ["SBM"]
