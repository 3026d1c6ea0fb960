"""Every job writes the same bytes whatever the threads, ours or BLAS's, and whatever the hash seed."""

import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import corpora
import numpy as np
import pandas as pd
import pytest
from customers import customers
from PIL import Image
from scipy import sparse
from threadpoolctl import threadpool_limits

from kentroid.support import blas
from kentroid.support.sizes import SIZES
from kentroid.tables import write_table

JOBS = """
text ../texts.csv --out text --xlsx {threads}
recommend ../events.csv --user user --item item --out top.csv {threads}
fit ../customers.csv --out customers {threads}
fit ../wide.csv -k 3 --pca 12 --out projected {threads}
fit ../wide.npy -k 3 --out array --plot array.svg {threads}
predict projected/model.npz ../wide.csv --out predicted.csv {threads}
anomalies projected/model.npz ../wide.csv --top 30 --out anomalies.csv {threads}
similar projected/model.npz ../wide.csv --row 5 --by-number --out similar.csv
choose-k ../wide.npy --k-max 5 --json --plot k.pdf {threads}
image ../pictures/0.png small.png -k 16 {threads}
images ../pictures -k 2 --out pictures {threads}
"""
RUN = """
import contextlib, os, sys
import numpy, threadpoolctl
from kentroid.__main__ import command

folder, threads, jobs = sys.argv[1:]
os.chdir(folder)
threadpoolctl.threadpool_limits(int(threads))  # Unlike the variables, this may pass the number of cores.
with open("printed.txt", "w", encoding="utf-8") as printed, contextlib.redirect_stdout(printed):
    for job in jobs.strip().splitlines():
        command(job.split(), standalone_mode=False)
"""


def write_inputs(folder):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in row) for row in rng.zipf(1.2, (900, 20)) % 6000]
    pd.DataFrame({"text": texts}).to_csv(folder / "texts.csv", index=False)
    pd.DataFrame(corpora.events(users=1200, items=200)).to_csv(folder / "events.csv", index=False)
    customers(0)[0].to_csv(folder / "customers.csv", index=False)
    wide = rng.normal(size=(700, 6)) @ rng.normal(size=(6, 270)) + rng.normal(size=(700, 270))
    np.save(folder / "wide.npy", wide)
    gappy = np.where(rng.random(wide.shape) < 0.01, np.nan, wide.round(3))
    pd.DataFrame(gappy).add_prefix("x").to_csv(folder / "wide.csv", index=False)
    (folder / "pictures").mkdir()
    for at in range(6):
        Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype=np.uint8)).save(
            folder / f"pictures/{at}.png"
        )


def test_every_job_writes_the_same_bytes(start_python, output_of, tmp_path):
    write_inputs(tmp_path)

    def written(threads, flag=""):
        (folder := tmp_path / threads).mkdir()
        variables = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONHASHSEED"], threads)
        output_of(start_python("-c", RUN, folder, threads, JOBS.format(threads=flag), **variables))
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}

    expected = written("1")
    assert {"text/model.npz", "text/labels.xlsx", "top.csv", "projected/report.html"} <= expected.keys()
    for arguments in [("2",), ("5", "--threads 5")]:
        found = written(*arguments)
        assert [name for name in expected if found[name] != expected[name]] == []


def test_a_workbook_does_not_tell_when_it_was_written(tmp_path):
    write_table(tmp_path / "t.xlsx", {"a": [1]})
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        assert {member.date_time[0] for member in book.infolist()} == {1980}
        assert book.read("docProps/core.xml").count(b"1980-01-01") == 2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_products_by_blocks_are_right_and_the_same_on_any_threads(form):
    rng = np.random.default_rng(0)
    tall, right = rng.normal(size=(3 * SIZES.product_rows + 5, 40)), rng.normal(size=(40, 7))
    product, gram = blas.product(tall, right, 1), blas.gram(form(tall), 1)
    np.testing.assert_allclose(product, np.einsum("ij,jk", tall, right), atol=1e-10)
    np.testing.assert_allclose(gram, np.einsum("ij,ik", tall, tall), atol=1e-8)
    assert np.array_equal(blas.product(tall, right, 3), product)
    assert np.array_equal(blas.gram(form(tall), 3), gram)


def test_callers_at_once_all_get_one_thread_and_the_users_setting_comes_back():
    libraries, together = blas._libraries(), threading.Barrier(4)
    if not libraries.info():
        pytest.skip("this BLAS cannot be limited")

    def limits(_=None):
        return {library["num_threads"] for library in libraries.info()}

    def call(_):
        together.wait()
        return set().union(*(seen for _ in range(20) for seen in blas.run_tasks(limits, range(4), 2)))

    with threadpool_limits(3), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == [{1}] * 4
        assert limits() == {3}
        with pytest.raises(ZeroDivisionError):
            blas.run_tasks(lambda n: 1 / n, [1, 0, 1], 2)
        assert limits() == {3}
