"""What the theory says about a model, with no sampling. Importing it loads NumPy only."""

from gpusbm.theory.conditions import OutsideConditions
from gpusbm.theory.exponents import HardestPair, Tilts, hardest_pair, j_min, pair_tilts

__all__ = ["HardestPair", "OutsideConditions", "Tilts", "hardest_pair", "j_min", "pair_tilts"]
