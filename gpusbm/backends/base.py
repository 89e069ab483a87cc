"""What an algorithm may ask of a device."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from gpusbm.backends.layouts import Layouts

type Array = Any  # a NumPy or CuPy array, as the backend has it
type Kernel = Callable[..., None]


class Backend(ABC):
    """Arrays on one device, and a way to run kernels on them."""

    name: str  # "cpu" or "cuda:N"
    is_gpu: bool
    xp: Any  # numpy or cupy
    layouts: Layouts
    half: Any  # the dtype that holds half precision, or None if the device lacks it
    workers: int  # batches worth running side by side

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return self.xp.zeros(shape, dtype)

    def upload(self, values: Any, dtype: Any = None) -> Array:
        """A contiguous array on the device. It may share memory with `values`."""
        return self.xp.asarray(values, dtype, order="C")

    @abstractmethod
    def download(self, array: Array) -> NDArray[Any]:
        """The array on the host, once pending work is done. It may share memory with `array`."""

    @abstractmethod
    def launch(
        self, kernel: Kernel, graphs: int, parts: int, *arguments: Any, **constants: Any
    ) -> None:
        """Run ``kernel(graph, part, *arguments)`` for every graph and part, in any order.

        Arrays must be contiguous. `constants` replace the kernel's globals at compile time.
        """

    @abstractmethod
    def launch_turns(
        self, kernel: Kernel, graphs: int, parts: int, turns: range, *given: Any, **constants: Any
    ) -> None:
        """Launch a kernel for each of the turns. Its first arguments are that turn and the next."""

    def eigh(self, matrix: Array) -> tuple[Array, Array]:
        """The eigenvalues, and eigenvectors as columns, of a matrix given by its lower triangle."""
        values, vectors = self.xp.linalg.eigh(self.xp.tril(matrix))
        return values, vectors

    @abstractmethod
    def free_memory(self) -> int:
        """The bytes that could be allocated now."""

    @abstractmethod
    def batch_bytes(self) -> int:
        """The size of batch that runs fastest."""

    @abstractmethod
    def hardware(self) -> str:
        """The device, in words."""

    def identity(self) -> object:
        """What tells this device from others of its kind."""
        return self.hardware()

    def versions(self) -> dict[str, str]:
        """Of the libraries that drive it."""
        return {}

    def from_dlpack(self, thing: Any) -> Array:
        """Another library's array on this device as one of the backend's, with no copy."""
        return self.xp.asarray(thing) if hasattr(thing, "__array__") else self.xp.from_dlpack(thing)

    def sparse(self, parts: tuple[Array, Array, Array], n: int) -> Any:
        """The device's own kind of n × n CSR matrix, from values, sorted columns and offsets."""
        from scipy.sparse import csr_array

        return csr_array(parts, shape=(n, n))

    def sort(self, keys: Array) -> Array:
        """The keys in order. They may be overwritten."""
        return self.xp.sort(keys)

    def synchronize(self) -> None:  # noqa: B027
        """Wait for the work launched so far."""

    def current(self) -> contextlib.AbstractContextManager[Any]:
        """A context in which arrays are made on this device."""
        return contextlib.nullcontext()

    def on_stream(self, handle: int) -> contextlib.AbstractContextManager[Any]:
        """A context in which work goes on another library's stream; 0 is the null stream."""
        return contextlib.nullcontext()

    def keeping_allocator(self) -> contextlib.AbstractContextManager[Any]:
        """A context that undoes a change of allocator."""
        return contextlib.nullcontext()

    def callers_context(self) -> Callable[[], contextlib.AbstractContextManager[Any]]:
        """What makes contexts, for any thread, with this thread's stream and allocator."""
        return self.current

    def for_like_batches(self) -> "Backend":
        """The backend for one batch after another, which may keep memory while it lives."""
        return self

    def for_one_worker(self) -> "Backend":
        """The backend that each of several side-by-side batches should use."""
        return self

    def require_memory(self, needed: float, job: str, cap: float | None = None) -> int:
        """The bytes available under an optional cap; a MemoryError if the job needs more."""
        free = self.free_memory()
        if needed > free:
            raise MemoryError(
                f"{job} needs about {size_in_words(needed)} but {self.name} has "
                f"{size_in_words(free)} free. Use fewer nodes or edges, or a larger device."
            )
        if cap is not None and needed > cap:
            raise MemoryError(
                f"{job} needs about {size_in_words(needed)} but max_memory is "
                f"{size_in_words(cap)}. Raise it, or use fewer nodes or edges."
            )
        return free if cap is None else int(min(free, cap))


def size_in_words(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
