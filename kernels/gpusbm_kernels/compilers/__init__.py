"""Turning a kernel into machine code. `cpu` needs Numba and `gpu` needs CuPy."""
