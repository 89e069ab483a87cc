"""The real CUDA compiler, which needs no driver."""

import re
from dataclasses import dataclass

import cupy
from cuda.pathfinder import find_nvidia_header_directory
from cupy._core import core
from cupy.cuda import nvrtc

from tests.emulation import DeviceFault, unavailable
from tests.emulation.cache import built

REPORT = re.compile(
    r"Function properties for kernel_(\d+)\s+(?:ptxas\W+)?(\d+) bytes stack frame, "
    r"(\d+) bytes spill stores.*?Used (\d+) registers",
    re.DOTALL,
)


@dataclass(frozen=True)
class Usage:
    """What one thread of a compiled kernel takes."""

    stack_bytes: int
    spilled_bytes: int
    registers: int


def version():
    try:
        return nvrtc.getVersion()
    except (ImportError, RuntimeError):
        unavailable("NVRTC is not installed")


def cupy_options():
    """The options that CuPy adds to a kernel's own."""
    toolkit = find_nvidia_header_directory("cudart") or unavailable("CUDA's headers are missing")
    includes = *core._get_cccl_include_options(), f"-I{core._get_header_dir_path()}", f"-I{toolkit}"
    return *includes, "-ftz=true", "--device-as-default-execution-space"


def one_unit(sources):
    """The kernels side by side, since parsing the headers costs more than compiling a kernel."""
    includes, bodies = [f"#include <{name}>" for name in core._cupy_header_list], []
    for number, source in enumerate(sources):
        includes += re.findall(r"#include .*", source.code)
        code = re.sub(r"#include .*", "", source.code)
        code = code.replace(f" {source.func_name}(", f" kernel_{number}(")
        bodies.append(f"namespace unit_{number} {{\n{code}\n}}")
    return "\n".join([*dict.fromkeys(includes), *bodies])


def compile_all(sources, architecture, *extra):
    """Compile transpiled kernels to machine code, and return the `Usage` of each."""
    unit = one_unit(sources)
    options = [*sources[0].options, *cupy_options(), f"-arch={architecture}", "-Xptxas=-v", *extra]
    if version() >= (12, 9):
        options.append("--no-cache")  # a hit in the driver's cache would come without a report

    def build(path):
        program = nvrtc.createProgram(unit, "kernels.cu", [], [])
        try:
            nvrtc.compileProgram(program, options)
            path.write_text(nvrtc.getProgramLog(program))
        except nvrtc.NVRTCError:
            raise DeviceFault(nvrtc.getProgramLog(program)[:4000]) from None
        finally:
            nvrtc.destroyProgram(program)

    log = built((unit, options, version(), cupy.__version__), build).read_text()
    usages = {int(number): Usage(*map(int, counts)) for number, *counts in REPORT.findall(log)}
    return [usages[number] for number in range(len(sources))]
