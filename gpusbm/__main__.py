"""``python -m gpusbm``."""

from gpusbm.cli.program import run

if __name__ == "__main__":
    raise SystemExit(run())
