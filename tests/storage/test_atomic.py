"""One file is replaced whole or not at all."""

import os
import subprocess
import sys

import numpy as np
import pytest

from kentroid.storage.atomic import replacing
from kentroid.storage.npy import NpyWriter


def test_a_link_is_replaced_and_what_it_points_to_is_kept(tmp_path):
    (tmp_path / "kept").write_text("earlier")
    (tmp_path / "link").symlink_to("kept")
    with replacing(tmp_path / "link") as draft:
        draft.write_text("new")
        assert (tmp_path / "link").read_text() == "earlier"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept": "earlier", "link": "new"}


@pytest.mark.parametrize("name", ["absent/file", "folder"])
def test_an_error_names_the_target(tmp_path, name):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError) as raised, replacing(tmp_path / name) as draft:
        draft.write_text("new")
    assert raised.value.filename == str(tmp_path / name)
    assert os.listdir(tmp_path) == ["folder"]


def test_the_error_of_an_input_is_not_blamed_on_the_rows_written(tmp_path):
    with pytest.raises(FileNotFoundError, match="input.csv"), NpyWriter(tmp_path / "rows.npy", None, int):
        (tmp_path / "input.csv").read_text()
    assert os.listdir(tmp_path) == []


def test_writing_rows_removes_the_draft_of_a_killed_run(tmp_path):
    killed = (
        "import os, sys; from kentroid.storage.npy import NpyWriter\n"
        "with NpyWriter(sys.argv[1], None, int): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / "rows.npy"], check=True)
    assert len(os.listdir(tmp_path)) == 1 and not (tmp_path / "rows.npy").exists()
    with NpyWriter(tmp_path / "rows.npy", None, int) as writer:
        writer.append(np.arange(3))
    assert os.listdir(tmp_path) == ["rows.npy"]
