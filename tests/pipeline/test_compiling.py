import numba

from cyclometry.kernels.compiled import kernel
from cyclometry.pipeline.compiling import announcing_compilation
from cyclometry.pipeline.progress import Progress


def test_compiling_is_announced_once_and_only_when_it_happens(caplog, monkeypatch):
    monkeypatch.setattr("cyclometry.pipeline.compiling._Announcer.said", False)
    caplog.set_level("INFO", "cyclometry")
    double, triple = numba.njit(lambda x: 2 * x), numba.njit(lambda x: 3 * x)
    for _ in range(2):
        with announcing_compilation(Progress()):
            assert double(1) + triple(1) == 5
    assert ["Compiling" in message for message in caplog.messages] == [True]


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    assert kernel(lambda x: 2 * x)(4) == 8
