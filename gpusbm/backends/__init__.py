"""The only code that knows the device. Every algorithm is written once, above it."""

import importlib.util
import re

from gpusbm import checks
from gpusbm.backends.base import Array, Backend, Kernel

__all__ = ["Array", "Backend", "Kernel", "backend_for", "why_no_gpu"]


def why_no_gpu() -> str | None:
    """What stands in the way of using a GPU, or None if nothing does."""
    if importlib.util.find_spec("cupy") is None:
        return "CuPy is not installed; install gpusbm with its cuda12 or cuda13 extra"
    try:
        from gpusbm.backends.gpu import device_count

        return None if device_count() else "CUDA sees no device"
    except (ImportError, RuntimeError) as error:
        return f"CUDA does not start ({str(error).strip().splitlines()[0]})"


def backend_for(device: str = "auto", threads: int | None = None) -> Backend:
    """The backend named "cpu", "gpu" or "cuda:N"; "auto" is the current GPU if there is one."""
    numbered = isinstance(device, str) and re.fullmatch(r"cuda:(\d+)", device)
    if not numbered:
        checks.one_of("device", device, ("auto", "cpu", "gpu", "cuda:0"))
    if threads is not None:
        threads = checks.whole("threads", threads, 1, 4096)
    obstacle = "not wanted" if device == "cpu" else why_no_gpu()
    if obstacle is None:
        from gpusbm.backends.gpu import GpuBackend

        return GpuBackend(int(numbered[1]) if numbered else None)
    if device not in ("auto", "cpu"):
        raise ValueError(f"device={device!r} needs a GPU, but {obstacle}. Or use device 'cpu'.")
    from gpusbm.backends.cpu import CpuBackend

    return CpuBackend(threads)
