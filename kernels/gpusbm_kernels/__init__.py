"""The hot loops of gpusbm, each written once for the CPU and the GPU."""
