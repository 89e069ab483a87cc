"""The exact-recovery transition at |√a − √b| = √2, for two equal blocks."""

import matplotlib.pyplot as plt
from common import settings

import gpusbm

quick, csv, png = settings(__doc__)
n, a, b, trials = (200, "4:12:4", "1,2", 4) if quick else (1000, "3:14:0.5", "0.25:3:0.25", 100)
table = gpusbm.sweep(n=n, k=2, a=a, b=b, scale="log", trials=trials, seed=1, out=csv)
print(table)
gpusbm.plots.plot_phase(table)
plt.savefig(png, dpi=120)
