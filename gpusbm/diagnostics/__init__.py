"""The quantities in the papers' proofs, measured on a sampled graph without forming a matrix."""

from gpusbm.diagnostics.centering import CenteredErrors, centered_errors
from gpusbm.diagnostics.eigenvectors import EigenvectorErrors, eigenvector_errors
from gpusbm.diagnostics.influence import LeaveOneOut, leave_one_out
from gpusbm.diagnostics.norm import NoiseNorm, noise_norm
from gpusbm.diagnostics.report import Diagnosis, diagnose
from gpusbm.diagnostics.rivals import RivalShares, rival_shares
from gpusbm.diagnostics.shapes import Localisation, localisation

__all__ = [
    "CenteredErrors",
    "Diagnosis",
    "EigenvectorErrors",
    "LeaveOneOut",
    "Localisation",
    "NoiseNorm",
    "RivalShares",
    "centered_errors",
    "diagnose",
    "eigenvector_errors",
    "leave_one_out",
    "localisation",
    "noise_norm",
    "rival_shares",
]
