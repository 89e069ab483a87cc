"""Every kernel compiles for real GPUs and avoids the silent traps; every check can fire."""

# ruff: noqa: E402
import numpy as np
import pytest

from tests.emulation import DeviceFault, require_tools

require_tools()

from cupyx import jit

from gpusbm_kernels.compilers.gpu import OPTIONS
from gpusbm_kernels.draws import exponential, growth, is_under_curve
from gpusbm_kernels.edges import draw_cells
from gpusbm_kernels.team import float64, int32, int64, uint64
from tests.emulation.nvrtc import compile_unit, compiled
from tests.emulation.planting import signature_of
from tests.emulation.tour import all_kernels, all_signatures
from tests.emulation.transpiler import cuda_source
from tests.emulation.traps import listen


def test_no_kernel_is_left_out():
    assert {signature.kernel for signature in all_signatures()} == all_kernels()


def test_every_switch_and_precision_of_a_kernel_is_compiled():
    seen = {}
    for signature in all_signatures():
        kernel, constants = signature.kernel, dict(signature.constants)
        named = {name: kernel.__globals__.get(name) for name in kernel.__code__.co_names}
        for name, value in (named | constants).items():
            if isinstance(value, bool) or (name == "REAL" and name in constants):
                seen.setdefault((kernel.__name__, name), set()).add(value)
    assert seen
    always_double = {("measure_block", "REAL"), ("rotate_block", "REAL")}
    assert {switch for switch, values in seen.items() if len(values) < 2} == always_double


def test_every_kernel_that_a_solve_stores_half_precision_in_is_compiled_for_it():
    def storing(dtype):
        arrays = ((s.kernel, t) for s in all_signatures() for t in s.types if isinstance(t, tuple))
        return {kernel for kernel, (stored, _) in arrays if stored == dtype}

    takers = {k for k in all_kernels() if {"basis", "nodewise"} & set(k.__code__.co_varnames)}
    assert takers
    assert takers <= storing(np.float16)


def one_for_each_kernel():
    return {each.kernel: each for each in reversed(all_signatures())}.values()


@pytest.mark.parametrize(
    ("architecture", "signatures"), [("sm_80", one_for_each_kernel), ("sm_90", all_signatures)]
)
def test_kernels_compile_with_no_assert_and_stay_in_registers(architecture, signatures):
    built = {each: compiled(each, architecture) for each in signatures()}
    assert [str(key) for key, each in built.items() if each.spilled_bytes or each.stack_bytes] == []
    assert [str(key) for key, each in built.items() if b"__assertfail" in each.cubin] == []


def test_no_signature_has_a_silent_trap():
    assert set().union(*(listen(signature).traps for signature in all_signatures())) == set()


def test_the_sampler_has_no_sum_that_could_fuse_but_in_its_exponential():
    """A test of the exponential shows that fusing leaves its bits alone."""
    samplers = [each for each in all_signatures() if each.kernel is draw_cells]
    with_sums = set().union(*(listen(each).float_sums for each in samplers))
    assert with_sums == {exponential.__name__, is_under_curve.__name__, growth.__name__}


def corrupted_name(graph, part, small, large, single):
    begin1 = large[0]
    large[1] = begin1 + part


def keyword(graph, part, small, large, single):
    register = large[0]
    large[1] = register


def grid_index(graph, part, small, large, single):
    large[0] = jit.grid(1) * part


def truncated(graph, part, small, large, single):
    entry = small[0]
    entry = large[1]
    large[0] = entry


def truncated_update(graph, part, small, large, single):
    entry = small[0]
    entry += large[1]
    large[0] = entry


def truncated_unpacking(graph, part, small, large, single):
    value = single[0]
    value, entry = float64(large[0]), large[1]
    large[entry] = int64(value)


def narrow_product(graph, part, small, large, single):
    large[0] = small[0] * small[1]


def narrow_shift(graph, part, small, large, single):
    large[0] = small[0] << int32(8)


def untyped_integer(graph, part, small, large, single):
    single[0] = single[0] * 2


def untyped_fraction(graph, part, small, large, single):
    single[0] = single[0] * 0.5


def unsigned_sum(graph, part, small, large, single):
    large[0] = int64(uint64(part) + 1)


PLANTED = {
    corrupted_name: "begin1 is corrupted",
    keyword: "register is a C++ keyword",
    grid_index: "loses its parentheses",
    truncated: "int64 is narrowed to int32",
    truncated_update: "int64 is narrowed to int32",
    truncated_unpacking: "float64 is narrowed to float32",
    narrow_product: "stays 32-bit",
    narrow_shift: "stays 32-bit",
    untyped_integer: "float32 with int64 becomes float64",
    untyped_fraction: "float32 with float64 becomes float64",
    unsigned_sum: "uint64 with int64 becomes float64",
}
VECTORS = np.int32, np.int64, np.float32


@pytest.mark.parametrize("kernel", PLANTED)
def test_a_planted_trap_is_reported(kernel):
    (trap,) = listen(signature_of(kernel, *VECTORS)).traps
    assert trap.startswith(kernel.__name__)
    assert PLANTED[kernel] in trap


def test_a_planted_multiply_add_is_reported():
    def fusable(graph, part, values):
        values[0] = values[1] * values[2] + values[3]

    assert listen(signature_of(fusable, np.float64)).float_sums == {"fusable"}


def test_code_that_nvrtc_rejects_is_a_fault():
    with pytest.raises(DeviceFault, match="error"):
        compiled(signature_of(keyword, *VECTORS), "sm_90")


def test_spills_are_seen_when_registers_are_rationed():
    largest = max(all_signatures(), key=lambda each: len(cuda_source(each)))
    both = signature_of(narrow_product, *VECTORS), largest
    spilled = [compiled(each, "sm_90", "--maxrregcount=24").spilled_bytes > 0 for each in both]
    assert spilled == [False, True]


def test_an_assert_is_seen_in_a_cubin_unless_our_options_remove_it():
    source = 'extern "C" __global__ void positive(int* x) { assert(*x > 0); }'
    assert b"__assertfail" in compile_unit(source, "sm_90").cubin
    assert b"__assertfail" not in compile_unit(source, "sm_90", *OPTIONS).cubin
