"""The engine's trace of a test, smaller sizes, and a way to run Python afresh."""

import os
import subprocess
import sys
from contextlib import ExitStack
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
def trace():
    from kentroid.engine.trace import tracing

    with tracing() as trace:
        yield trace


@pytest.fixture
def engine(trace):
    from kentroid.kernels.jit.target import BYTE_PRODUCT

    return Engine(trace, has_bytes=BYTE_PRODUCT is not None)


@pytest.fixture
def resize():
    """Change some of `support.sizes` until the test ends."""
    from kentroid.support.sizes import resized

    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(resized(**changes))


@pytest.fixture
def no_room(resize):
    """A memory limit that leaves 0.8 MB for the work: even a small file is streamed, and spills to disk."""
    from kentroid.backends.blocks.budget import PROGRAM_BYTES

    resize(batch_bytes=250_000)
    return str(PROGRAM_BYTES + 800_000)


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
