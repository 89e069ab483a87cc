"""The hot loops of gpusbm, each written once for the CPU and the GPU.

A kernel is a plain function ``kernel(graph, part, *arrays_and_scalars)`` that does one work item
of one graph in a batch. It speaks the vocabulary of `team`. `compilers` turns it into machine
code: with Numba for the CPU, with ``cupyx.jit`` for the GPU.
"""
