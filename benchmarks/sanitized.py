"""The work that compute-sanitizer watches: the parity check's cases, on the GPU alone."""

from benchmarks.parity import CHECKS
from gpusbm import estimate

if __name__ == "__main__":
    import cupy

    cupy.cuda.set_allocator(None)  # within a pool's block, an overrun would go unseen
    for name, (model, options) in CHECKS.items():
        result = estimate(model, estimator="plain", trials=2, seed=1, device="gpu", **options)
        print(f"{name}: rate {result.rate:.4g}")
