"""The one place where tests look inside the engine, and a way to run Python afresh."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("reference")


class Engine:
    """What the fits and predictions of a test did."""

    def __init__(self, monkeypatch):
        from kentroid.engine.data import bounded, dataset, potential, screen_choice, screens
        from kentroid.engine.memory import partition
        from kentroid.kernels import target

        #: Names of the paths taken, so that a test can tell that it reached the one it is about.
        self.paths = set()
        self._has_bytes = target.BYTE_PRODUCT is not None

        def after(owner, name, note):
            original = getattr(owner, name)

            def watched(*args, **kwargs):
                result = original(*args, **kwargs)
                self.paths.update(note(result, *args) or ())
                return result

            monkeypatch.setattr(owner, name, watched)

        after(dataset.Dataset, "__init__", self._note_dataset)
        after(screen_choice.SharedScreen, "give_up_bytes", lambda *_: ["bytes given up"])
        after(dataset.Dataset, "search", lambda search, *_: [type(search).__name__])
        after(partition.MemoryPartition, "__init__", lambda _, made, *__: setattr(self, "_partition", made))
        after(screens.ScreenedRows, "__init__", self._note_screen)
        after(
            bounded.YinyangSearch, "_prepare", lambda groups, *_: ["centre gaps"][: len(groups.center_gaps)]
        )
        after(potential.ColumnPotential, "_seed", self._note_columns)
        after(potential.PooledPotential, "add_seeds", lambda *_: ["pool"])

    def _note_dataset(self, _, data, *__):
        self._data = data
        if data.matrix is not data.given:
            return ["merged" if data.matrix.count < data.given.count else "ordered"]

    def _note_screen(self, _, rows, matrix, *__):
        if rows.in_bytes or matrix.is_sparse:
            return ["bytes" if rows.in_bytes else "sparse"]
        return ["floats copied" if len(rows.target) else "floats in place"]

    def _note_columns(self, _, potential, uniforms, dtype, boxes, *__):
        return ["boxes" if len(boxes.leaves) else f"{np.dtype(dtype)} columns"]

    def took(self, *paths):
        """Byte paths count as taken on a processor that has none."""
        return {path for path in paths if self._has_bytes or "bytes" not in path} <= self.paths

    @property
    def labels(self):
        """The labels of the fit in progress, in the order of its start."""
        return self._partition.data.in_given_order(self._partition.labels).copy()

    @property
    def work(self):
        """The screened and the exact distances of the latest fit or seeding."""
        return self._data.work


@pytest.fixture
def engine(monkeypatch):
    return Engine(monkeypatch)


@pytest.fixture
def no_room(monkeypatch):
    """Cells and results go to disk and fits are streamed, as if even a small file were large."""
    from kentroid.sources.memory import Budget

    monkeypatch.setattr(Budget, "fits", lambda *_: False)
    monkeypatch.setattr(Budget, "may_keep", lambda *_: False)
    monkeypatch.setattr(Budget, "per_row_bytes", 10_000)
    monkeypatch.setattr(Budget, "batch_rows", lambda _, wanted, width: min(wanted, 1000))
    monkeypatch.setattr(Budget, "streaming_threads", lambda *_: 1)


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
