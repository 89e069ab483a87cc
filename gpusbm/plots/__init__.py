"""Figures, drawn on the caller's axes. matplotlib is imported by the first drawing."""

from gpusbm.plots.embeddings import plot_embedding
from gpusbm.plots.phases import plot_phase
from gpusbm.plots.rates import plot_exponent, plot_rate
from gpusbm.plots.spectra import plot_spectrum

__all__ = ["plot_embedding", "plot_exponent", "plot_phase", "plot_rate", "plot_spectrum"]
