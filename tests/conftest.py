"""The engine's trace of a test, and a way to run Python afresh."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("reference")


class Engine:
    """What the fits and predictions of a test did, from the engine's own trace."""

    def __init__(self, trace, has_bytes):
        self._trace, self._has_bytes = trace, has_bytes

    def took(self, *paths):
        """Byte paths count as taken on a processor that has none."""
        return {path for path in paths if self._has_bytes or "bytes" not in path} <= self._trace.paths

    @property
    def labels(self):
        return self._trace.labels

    @property
    def work(self):
        return self._trace.work


@pytest.fixture
def engine():
    from kentroid.engine.trace import tracing
    from kentroid.kernels.jit.target import BYTE_PRODUCT

    with tracing() as trace:
        yield Engine(trace, has_bytes=BYTE_PRODUCT is not None)


@pytest.fixture
def no_room(monkeypatch):
    """Cells and results go to disk and fits are streamed, as if even a small file were large."""
    from kentroid.backends.blocks.budget import Budget

    monkeypatch.setattr(Budget, "fits", lambda *_: False)
    monkeypatch.setattr(Budget, "may_keep", lambda *_: False)
    monkeypatch.setattr(Budget, "per_row_bytes", 10_000)
    monkeypatch.setattr(Budget, "batch_rows", lambda _, wanted, width: min(wanted, 1000))
    monkeypatch.setattr(Budget, "streaming_threads", lambda *_: 1)


@pytest.fixture(scope="session", autouse=True)
def no_silent_fallback():
    """The stock pipeline would cover up a kernel, or a release of Numba, that breaks the lean one."""
    yield
    from kentroid.kernels.jit import pipelines

    assert pipelines.lean_failure is None


@pytest.fixture
def read(tmp_path):
    """Save some content as a file, and open that as a table."""
    from kentroid.tables import ReadOptions, open_table

    def read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, ReadOptions(**options)) as table:
            return table

    return read


@pytest.fixture(scope="session")
def start_python():
    """Start Python on the package under test, with extra environment variables."""
    import kentroid

    folders = [str(Path(kentroid.__file__).parents[1]), str(Path(__file__).parent)]

    def start(*arguments, **variables):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([sys.executable, *arguments], env=environment, encoding="utf-8", **pipes)

    return start


@pytest.fixture(scope="session")
def output_of():
    """Wait for a process, which must succeed."""

    def wait(process):
        try:
            output = process.communicate(timeout=600)[0]
        finally:
            process.kill()
        assert process.returncode == 0, output
        return output

    return wait
