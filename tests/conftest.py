import pytest

from gpusbm.backends import why_no_gpu


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """The value for `device=`: one test body runs on every backend."""
    if request.param == "gpu" and (obstacle := why_no_gpu()):
        pytest.skip(obstacle)
    return request.param
