"""Opaque device arrays, and the few operations on them that the library may use.

NumPy does the work. To allow another operation, add its name to a list below: every call is
checked against the installed CuPy's signature.
"""

import functools
import inspect
import re
from types import SimpleNamespace

import cupy
import numpy as np
from cupy import ndarray

from tests.emulation import DeviceFault

FUNCTIONS = [
    "arange", "argsort", "bincount", "concatenate", "cumsum", "flatnonzero", "isfinite", "isnan",
    "maximum", "minimum", "ones", "searchsorted", "sort", "sqrt", "tril", "unique", "where",
    "zeros",
]  # fmt: skip
METHODS = [
    "all", "any", "argmax", "astype", "copy", "fill", "max", "mean", "min", "ravel", "reshape",
    "sum", "transpose", "view",
]  # fmt: skip
OPERATORS = ["abs", "eq", "ge", "getitem", "gt", "invert", "le", "lt", "ne", "neg", "setitem"]
OPERATORS += ["matmul"]
ARITHMETIC = [
    "add",
    "and",
    "floordiv",
    "lshift",
    "mod",
    "mul",
    "or",
    "pow",
    "rshift",
    "sub",
    "truediv",
]
ARITHMETIC += ["xor"]
ATTRIBUTES = ["dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size"]

# These only move or overwrite elements, so it is no fault if some were never written.
BLIND = {
    "__getitem__",
    "__setitem__",
    "copy",
    "fill",
    "ravel",
    "reshape",
    "transpose",
    "tril",
    "view",
}
# These wait for the device, because the size of their result depends on the data.
WAITING = {"bincount", "flatnonzero", "nonzero", "repeat", "unique"}

# By size of element: NaN as a float, and far out of bounds as an index.
POISON = {2: 0x7DA5, 4: 0x7FA5A5A5, 8: 0x7FF5A5A5A5A5A5A5}


class Traffic:
    """What has passed between host and device."""

    def __init__(self):
        self.clear()

    def clear(self):
        self.uploads, self.downloads = [], []  # the elements in each copy
        self.waits = 0  # downloads included
        self.launches = []  # their signatures


traffic = Traffic()


class DeviceArray:
    __array_ufunc__ = None  # so NumPy leaves a mixed operation to our operators, which refuse it
    __hash__ = None
    device = SimpleNamespace(id=0)

    def __init__(self, memory):
        self._memory = memory

    def __array__(self, *args, **kwargs):
        raise DeviceFault("NumPy was given a device array")

    def __dlpack_device__(self):
        return 2, self.device.id  # DLPack's code for CUDA

    def __len__(self):
        return len(self._memory)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def item(self):
        return self.get().item()

    def get(self):
        traffic.downloads.append(self.size)
        traffic.waits += 1
        return written(self._memory).copy()

    @property
    def data(self):
        return SimpleNamespace(ptr=self._memory.ctypes.data)

    @property
    def T(self):
        return DeviceArray(self._memory.T)


def written(memory):
    checked = memory.itemsize in (4, 8) or memory.dtype == np.float16
    if checked and (memory.view(f"u{memory.itemsize}") == POISON[memory.itemsize]).any():
        raise DeviceFault("used an element that was never written")
    return memory


def empty(shape, dtype=float):
    memory = np.empty(shape, dtype)
    memory.view(f"u{memory.itemsize}").fill(POISON.get(memory.itemsize, 1))
    return DeviceArray(memory)


def asarray(a, dtype=None, order=None):
    if not isinstance(a, DeviceArray):
        memory = np.array(a, dtype, order=order)
        if memory.dtype.kind not in "biufc":
            raise ValueError(f"Unsupported dtype {memory.dtype}")
        traffic.uploads.append(memory.size)
        return DeviceArray(memory)
    if dtype is not None and a.dtype != dtype:
        written(a._memory)  # a conversion would disguise the poison
    memory = np.asarray(a._memory, dtype, order=order)
    return a if memory is a._memory else DeviceArray(memory)


def asnumpy(a):
    return a.get() if isinstance(a, DeviceArray) else np.asarray(a)


@functools.cache
def parameters(real):
    """The names of a CuPy function's parameters. Compiled ones have them only in the docstring."""
    try:
        return list(inspect.signature(real).parameters)
    except ValueError:
        listed = re.match(r"\s*[\w.]+\((.*?)\)(?: ->.*)?$", real.__doc__, re.MULTILINE)[1]
        return re.findall(r"(?:^|, )(?:\w+ )?(\*?\w+)", listed)


def like(real, stand_in):
    """The stand-in, refusing calls that CuPy's own function would not take."""

    def call(*args, **kwargs):
        names = parameters(real)
        too_many = len(args) > len(names) and not any(name[0] == "*" for name in names)
        if too_many or kwargs.keys() - names:
            raise DeviceFault(f"CuPy's {real.__name__} takes only {names}")
        return stand_in(*args, **kwargs)

    return call


def unwrapped(value, read):
    if isinstance(value, DeviceArray):
        return written(value._memory) if read else value._memory
    if isinstance(value, np.ndarray):
        raise DeviceFault("a NumPy array was mixed with device arrays")
    if isinstance(value, tuple | list):
        return type(value)(unwrapped(each, read) for each in value)
    return value


def wrapped(value):
    if isinstance(value, tuple):
        return tuple(map(wrapped, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def on_device(name, function):
    """A NumPy function or method, for device arrays. Even a scalar result stays on the device."""

    def call(*args, **kwargs):
        args = unwrapped(args, read=name not in BLIND)
        kwargs = {key: unwrapped(value, read=key != "out") for key, value in kwargs.items()}
        index = args[1] if name == "__getitem__" else ()
        parts = index if isinstance(index, tuple) else (index,)
        masked = any(getattr(part, "dtype", None) == np.bool_ for part in parts)
        traffic.waits += masked or name in WAITING
        with np.errstate(all="ignore"):
            return wrapped(function(*args, **kwargs))

    return call


def functions():
    """The array functions of the stand-in for CuPy, by name."""
    plain = {name: on_device(name, getattr(np, name)) for name in FUNCTIONS}
    plain |= {each.__name__: each for each in (asarray, asnumpy, empty)}
    named = {name: like(getattr(cupy, name), each) for name, each in plain.items()}
    eigh = like(cupy.linalg.eigh, on_device("eigh", np.linalg.eigh))
    return named | {"linalg": SimpleNamespace(eigh=eigh)}


for name in METHODS:
    method = on_device(name, getattr(np.ndarray, name))
    setattr(DeviceArray, name, like(getattr(ndarray, name), method))
for name in OPERATORS + [form + each for each in ARITHMETIC for form in ("", "r", "i")]:
    name = f"__{name}__"
    assert hasattr(ndarray, name), f"CuPy's arrays have no {name}"
    setattr(DeviceArray, name, on_device(name, getattr(np.ndarray, name)))
for name in ATTRIBUTES:
    assert hasattr(ndarray, name), f"CuPy's arrays have no {name}"
    setattr(DeviceArray, name, property(lambda self, name=name: getattr(self._memory, name)))
