"""The models that are timed."""

from dataclasses import dataclass

from gpusbm import SBM


@dataclass(frozen=True)
class Case:
    """k equal blocks, with p = a/n and q = b/n."""

    n: int
    k: int = 2
    a: float = 30
    b: float = 10

    @property
    def model(self) -> SBM:
        return SBM.planted([self.n // self.k] * self.k, self.a / self.n, self.b / self.n)


SIZES = ("1e3", "1e4", "1e5", "1e6", "1e7", "5e7", "1e8", "3e8")
CASES = {size: Case(int(float(size))) for size in SIZES} | {"k5": Case(10**6, 5, 70, 7.5)}
