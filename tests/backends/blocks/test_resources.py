"""A job's memory budget and its workspace."""

import errno
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from kentroid.backends.blocks import budget as memory
from kentroid.backends.blocks.resources import Resources
from kentroid.support.errors import InputError


def test_any_text_is_an_amount_of_memory_or_refused():
    rng, pieces = np.random.default_rng(0), [*"019. -+eGgMkTiIbB１²İ\n", "9" * 400, "nan"]
    for _ in range(3000):
        with suppress(InputError):
            assert memory.as_bytes("".join(rng.choice(pieces, rng.integers(1, 5)))) >= memory.LEAST_BYTES


def test_workspace_keeps_only_the_checkpoint_of_a_job_cut_short(tmp_path):
    with pytest.raises(InputError, match="No space left.*--resume"), Resources().workspace(tmp_path) as work:
        (work / "checkpoint").mkdir()
        (work / "features.npy").touch()
        raise OSError(errno.ENOSPC, "")
    assert os.listdir(work) == ["checkpoint"]
    with Resources(resume=True).workspace(tmp_path):
        assert os.listdir(work) == ["checkpoint"]
    assert not os.listdir(tmp_path)


def test_amounts_of_memory():
    sizes = {"1GB": 10**9, "1.5 g": 15 * 10**8, "512MiB": 1 << 29, 2_000_000: 2 * 10**6}
    assert {text: memory.as_bytes(text) for text in sizes} == sizes
    for bad in "lots", "-1GB", "2", "", 1.5:
        with pytest.raises(InputError, match="1GB"):
            memory.as_bytes(bad)


@pytest.mark.parametrize("other", [{}, {"memory.max": "max\n"}], ids=["absent", "no limit"])
def test_the_default_is_half_of_a_containers_limit(monkeypatch, other):
    files, read_text = other | {"memory.limit_in_bytes": "600000000\n"}, Path.read_text

    def in_a_container(path, *arguments, **options):
        if not path.is_relative_to("/sys/fs/cgroup"):
            return read_text(path, *arguments, **options)
        if path.name not in files:
            raise FileNotFoundError(path)
        return files[path.name]

    monkeypatch.setattr(Path, "read_text", in_a_container)
    assert memory.as_bytes(None) == 300_000_000
