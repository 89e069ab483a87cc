"""Error rates of spectral clustering on stochastic block models, on GPU or CPU."""

from gpusbm import diagnostics, theory
from gpusbm.clustering import Clustering, cluster
from gpusbm.comparison import misclustering_rate
from gpusbm.files.reading import read_graph
from gpusbm.graphs.graph import Graph
from gpusbm.graphs.sampling import sample
from gpusbm.graphs.trimming import trim
from gpusbm.model import SBM
from gpusbm.montecarlo.estimation import estimate
from gpusbm.montecarlo.result import Estimate, Interrupted
from gpusbm.rounding.clusters import KMeans, kmeans
from gpusbm.spectral.eigenpairs import Eigenpairs, NotConverged, top_eigenpairs

__all__ = [
    "SBM",
    "Clustering",
    "Eigenpairs",
    "Estimate",
    "Graph",
    "Interrupted",
    "KMeans",
    "NotConverged",
    "cluster",
    "diagnostics",
    "estimate",
    "kmeans",
    "misclustering_rate",
    "read_graph",
    "sample",
    "theory",
    "top_eigenpairs",
    "trim",
]
