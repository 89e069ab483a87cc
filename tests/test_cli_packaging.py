"""What an installation holds."""

import shutil
import subprocess
import sys
import zipfile

from benchmarks.processes import ROOT


def test_the_wheel_holds_every_source_file_and_the_command(tmp_path):
    # Built from a copy, since setuptools would pack whatever an old build folder holds.
    for folder in "gpusbm", "kernels":
        litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=litter)
    for file in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / file, tmp_path)
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in (tmp_path / "gpusbm", tmp_path / "kernels" / "gpusbm_kernels")
        for path in package.rglob("*")
        if path.is_file()
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources
        (scripts,) = (name for name in wheel.namelist() if name.endswith("entry_points.txt"))
        assert b"gpusbm = gpusbm.cli.program:run" in wheel.read(scripts)
