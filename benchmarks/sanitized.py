"""The work that compute-sanitizer watches: the parity check's cases, on the GPU alone."""

import dataclasses

from benchmarks.parity import CHECKS
from gpusbm import estimate
from gpusbm.backends import backend_for

if __name__ == "__main__":
    gpu = backend_for("gpu")
    gpu.xp.cuda.set_allocator(None)  # within a pool's block, an overrun would go unseen
    for name, (model, options) in CHECKS.items():
        result = estimate(model, estimator="plain", trials=2, seed=1, device="gpu", **options)
        print(f"{name}: rate {result.rate:.4g}")
    # A small cache stands in for a huge graph.
    small = dataclasses.replace(gpu.layouts, coarse_bytes=1, tiled_bytes=1, tile_bytes=1 << 17)
    type(gpu).layouts = small
    result = estimate(CHECKS["half precision"][0], "auto", "plain", 2, seed=1, device="gpu")
    print(f"auto, in tiles: rate {result.rate:.4g}")
