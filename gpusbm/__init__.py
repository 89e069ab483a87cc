"""Error rates of spectral clustering on stochastic block models, on GPU or CPU."""

from gpusbm import diagnostics, plots, theory
from gpusbm.clustering import Clustering, cluster
from gpusbm.comparison import adjusted_rand_index, misclustering_rate, normalized_mutual_information
from gpusbm.files.reading import read_graph
from gpusbm.graphs.graph import Graph
from gpusbm.graphs.sampling import sample
from gpusbm.graphs.trimming import trim
from gpusbm.model import DCSBM, SBM
from gpusbm.montecarlo.estimation import estimate
from gpusbm.montecarlo.result import Estimate, Interrupted
from gpusbm.rounding.clusters import KMeans, kmeans
from gpusbm.spectral.eigenpairs import Eigenpairs, NotConverged, top_eigenpairs
from gpusbm.studies.merging import merge_tables
from gpusbm.studies.reading import read_table
from gpusbm.studies.sweeping import sweep
from gpusbm.studies.table import Table

__all__ = [
    "DCSBM",
    "SBM",
    "Clustering",
    "Eigenpairs",
    "Estimate",
    "Graph",
    "Interrupted",
    "KMeans",
    "NotConverged",
    "Table",
    "adjusted_rand_index",
    "cluster",
    "diagnostics",
    "estimate",
    "kmeans",
    "merge_tables",
    "misclustering_rate",
    "normalized_mutual_information",
    "plots",
    "read_graph",
    "read_table",
    "sample",
    "sweep",
    "theory",
    "top_eigenpairs",
    "trim",
]
