"""Timings of gpusbm beside its peers, and the checks that need a GPU. Run from a checkout."""
