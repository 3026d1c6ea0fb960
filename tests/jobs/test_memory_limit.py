"""A limit is kept, or refused with an amount that is then accepted. `benchmarks.memory` has real peaks."""

import re
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from allocations import peak_memory
from click.testing import CliRunner
from commands import assert_refused, fit
from numpy.testing import assert_array_equal
from pyarrow import parquet
from reference import blobs

import kentroid
from kentroid.__main__ import command
from kentroid.backends.blocks import budget as memory
from kentroid.backends.blocks.budget import MB, Budget
from kentroid.support.errors import InputError
from kentroid.tables import open_table

FRAME = pd.DataFrame(blobs(300, 4, 3, spread=0.1).round(3), columns=list("abcd"))
WRITERS = {
    "rows.csv": lambda path: FRAME.to_csv(path, index=False),
    "rows.parquet": FRAME.to_parquet,
    "rows.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "rows.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "rows.json": lambda path: FRAME.to_json(path, orient="records"),
    "rows.npy": lambda path: np.save(path, FRAME),
    "rows.npz": lambda path: np.savez(path, FRAME),
}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tight(resize):
    """A limit that leaves 16 MB for the step at hand, which small files can fill."""
    resize(batch_bytes=8 * MB, block_bytes=1 << 20)
    return memory.PROGRAM_BYTES + 16 * MB


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def named(message):
    """The megabytes that a refusal asks for."""
    found = re.search(
        r'needs up to (\d+)MB of memory, but the limit is \d+MB.*memory[ ="]+\1MB', str(message)
    )
    assert found, message
    return int(found[1])


def categories(rows, columns):
    levels = np.random.default_rng(0).integers(8, size=(rows, columns)) + 8 * (np.arange(rows) % 3)[:, None]
    return pd.DataFrame(np.char.add("level ", levels.astype(str))).add_prefix("x")


@pytest.mark.parametrize("name", WRITERS)
def test_a_fit_is_refused_with_an_amount_that_is_accepted(name):
    WRITERS[name](name)
    refused = fit(name, "--memory", "200MB", k=3)
    assert_refused(refused, name, "the limit is 200MB")
    assert (amount := named(refused.stderr)) <= 600
    assert_refused(fit(name, "--memory", f"{amount - 11}MB", k=3), f"--memory {amount}MB")
    assert fit(name, "--memory", f"{amount}MB", k=3).exit_code == 0


@pytest.mark.parametrize("name", ["rows.csv", "rows.npy", "rows.npz"])
@pytest.mark.parametrize(
    "words",
    [
        "predict out/model.npz {}",
        "anomalies {}",
        "anomalies out/model.npz {}",
        "similar out/model.npz {} --row 1",
    ],
)
def test_every_command_refuses_and_writes_nothing(name, words):
    WRITERS[name](name)
    fit(name, k=3)
    arguments = *words.format(name).split(), "--out", "new/rows.csv", "--memory"
    refused = run(*arguments, "200MB")
    assert refused.exit_code == 1 and not Path("new").exists()
    assert run(*arguments, f"{named(refused.stderr)}MB").exit_code == 0


def test_a_wide_table_is_refused_before_its_cells_are_read(trace):
    np.savetxt("wide.csv", np.ones((3, 40_000)), "%d", ",")
    refused = fit("wide.csv", "--no-header", "--memory", "600MB")
    assert_refused(refused, "wide.csv (40,000 columns, 2 clusters)")
    assert named(refused.stderr) > 1500
    assert not trace.counts["cells read"]
    WRITERS["rows.csv"]("rows.csv")
    with open_table("rows.csv"):
        assert trace.counts["cells read"] == FRAME.size


def test_the_amount_allows_for_categories_and_for_k(tight):
    categories(400, 40).to_csv("rows.csv", index=False)
    amounts = [named(fit("rows.csv", "--memory", "200MB", k=k).stderr) for k in (3, 100)]
    assert_refused(fit("rows.csv", "--memory", f"{amounts[0]}MB", k=100), "960 features, 100 clusters")
    assert fit("rows.csv", "--memory", f"{amounts[1]}MB", k=100).exit_code == 0


@pytest.mark.parametrize("name", ["rows.npy", "rows.csv"])
def test_a_fit_that_cannot_be_streamed_says_what_it_needs(name, tight):
    rows = blobs(60_000, 8, 3).round(2)
    np.save(name, rows) if name.endswith("npy") else pd.DataFrame(rows).add_prefix("x").to_csv(name)
    refused = fit(name, "--trim", "0.01", "--memory", str(tight + MB), k=3)
    assert refused.exit_code == 1 and "Trimming needs all rows in memory" in refused.stderr
    assert fit(name, "--trim", "0.01", "--memory", f"{named(refused.stderr)}MB", k=3).exit_code == 0


def test_the_default_refuses_only_what_the_machine_cannot_hold(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=400 * MB))
    WRITERS["rows.csv"]("rows.csv")
    assert fit("rows.csv", k=3).exit_code == 0
    with pytest.raises(InputError, match="needs up to"):
        Budget().admit("X", features=10_000, k=10_000)


@pytest.mark.parametrize("name", ["wide.npy", "wide.npz", "categories.csv"])
def test_samples_and_batches_of_wide_rows_stay_within_the_room(name, tight):
    if name.endswith("csv"):
        categories(3000, 30).to_csv(name, index=False)
    else:
        (np.save if name.endswith("npy") else np.savez)(name, blobs(1500, 1500, 3, spread=0.1))
    run_fit = partial(fit, name, "--force", "--memory", str(tight + MB), k=3 if "csv" in name else "auto")
    assert run_fit().exit_code == 0  # this one imports and compiles
    peak = peak_memory(run_fit)
    assert peak < 25 * MB  # the room and the reader's buffers; one copy of all features is 17 MB
    found = pd.read_csv("out/labels.csv").cluster if name.endswith("csv") else np.load("out/labels.npy")
    assert pd.crosstab(found, np.arange(len(found)) % 3).astype(bool).sum().tolist() == [1, 1, 1]


def test_threads_are_cut_to_the_limit_and_not_by_a_large_one():
    small, large = Budget("1GB"), Budget("64GB")
    assert (small.helpers(64), small.streaming_threads(64)) == (2, 5)
    assert (large.helpers(64), large.streaming_threads(64)) == (64, 64)
    assert (large.sample_rows(2000, 20_000), large.batch_rows(1024, 50_000)) == (2000, 1024)


def reader_bytes(path):
    with open_table(path, memory=(budget := Budget("8GB"))):
        return budget.load.reader_bytes


def test_parquet_is_charged_for_its_pages_and_its_longest_text_but_not_its_row_groups():
    numbers = pa.table({"x": np.random.default_rng(0).random(1_000_000)})
    parquet.write_table(numbers, "usual.parquet")
    assert reader_bytes("usual.parquet") < 3 * MB
    texts = np.char.add(np.arange(1000).astype(str), "x" * 8000)
    parquet.write_table(pa.table({"x": texts}), "page.parquet", use_dictionary=False, data_page_size=1 << 30)
    parquet.write_table(pa.table({"x": [texts[0]] * 1000}), "repeats.parquet")
    assert reader_bytes("page.parquet") > reader_bytes("repeats.parquet") + 10 * MB
    assert reader_bytes("repeats.parquet") > texts.size * 8000


def test_a_workbook_is_refused_before_it_is_loaded(monkeypatch):
    pd.DataFrame(np.ones((2, 3000))).to_excel("wide.xlsx", index=False)
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    assert_refused(fit("wide.xlsx", "--memory", "600MB"), "3,000 columns", "--memory")


def test_long_texts_make_short_batches_and_small_samples():
    FRAME.assign(note="word " * 20_000).to_json("notes.jsonl", orient="records", lines=True)
    with open_table("notes.jsonl", memory=(budget := Budget("600MB"))) as table:
        assert max(batch.stop - batch.start for batch in table.batches()) < 100
    assert budget.sample_rows(50_000, 5) < 300


def test_records_of_a_spilled_table_do_not_grow_with_rows_times_columns(resize):
    def held(rows):
        np.savetxt("t.csv", np.ones((rows, 500)), "%d", ",", header=",".join(["x"] * 500), comments="")
        tracemalloc.start()
        with open_table("t.csv", memory=0) as table:
            size, batches = tracemalloc.get_traced_memory()[0], len(list(table.batches()))
        tracemalloc.stop()
        return np.array([size, batches])

    resize(table_piece_bytes=20_000)
    held(10)
    size, batches = held(1500) - held(300)
    assert batches > 40 and size / batches < 10 * 500


def test_subtotals_are_found_across_batches(resize):
    resize(table_piece_bytes=500)
    group = "".join(f"shop,{at}\n" for at in range(300)) + f"Total,{sum(range(300))}\n"
    Path("t.csv").write_text("name,sales\n" + group * 3 + "shop,1\n" * 100)
    with open_table("t.csv") as table:
        assert len(list(table.batches())) > 6
        assert_array_equal(table.subtotals, [300, 601, 902])


@pytest.mark.parametrize("name", ["rows.npy", "rows.csv", "rows.parquet"])
def test_open_refuses_with_an_amount_that_is_accepted(name, tmp_path):
    WRITERS[name](name)
    with pytest.raises(InputError, match='memory="') as refused:
        kentroid.open(name, memory="200MB", scratch=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    with kentroid.open(name, memory=f"{named(refused.value)}MB") as rows:
        assert kentroid.KMeans(3, random_state=0).fit(rows).cluster_sizes_.tolist() == [100] * 3


def test_the_library_cuts_its_sample_or_refuses_it(tight):
    np.save("wide.npy", blobs(3000, 1500, 3, spread=0.1))
    rows, model = kentroid.open("wide.npy", memory=tight), kentroid.KMeans("auto", random_state=0)
    with pytest.raises(InputError, match="needs up to") as refused:
        kentroid.MiniBatchKMeans(3).fit(rows)
    assert len(model.fit(rows).cluster_centers_) == 3
    assert peak_memory(lambda: model.fit(rows)) < 20 * MB
    rows = kentroid.open("wide.npy", memory=f"{named(refused.value)}MB")
    assert kentroid.MiniBatchKMeans(3, random_state=0).fit(rows).cluster_sizes_.tolist() == [1000] * 3


def test_parquet_rows_that_grow_longer_are_fetched_a_few_at_a_time():
    notes = ["x" * (1 if row < 3000 else 2000) for row in range(50_000)]
    pd.DataFrame({"note": notes}).to_parquet("notes.parquet")

    def count_rows():
        with open_table(Path("notes.parquet"), memory=0) as table:
            assert len(table) == len(notes)

    count_rows()  # compiles
    assert peak_memory(count_rows) < sum(map(len, notes)) / 2
