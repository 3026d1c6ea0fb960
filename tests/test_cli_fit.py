"""`kentroid fit` from file to results: tables, arrays and the estimator's flags."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from kentroid import KMeans
from kentroid.cli import command

# Two groups, with centres (0, 1) and (9, 1) and an SSE of 4.
POINTS = [[0, 0], [9, 0], [0, 1], [9, 2], [0, 2]]
LABELS = [0, 1, 0, 1, 0]
BODY = "".join(f"{x},{y}\n" for x, y in POINTS)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(data, *flags, k=2):
    return CliRunner().invoke(command, ["fit", data, "-k", str(k), "--out", "out", *flags])


def fit_text(text, *flags, name="data.csv", encoding="utf-8", k=2):
    Path(name).write_bytes(text.encode(encoding))
    return fit(name, *flags, k=k)


def output(name):
    with open(f"out/{name}", encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def assert_refused(result, *words):
    assert result.exit_code in (1, 2)
    assert [word for word in words if word not in result.stderr] == [], result.stderr
    assert not Path("out").exists()


def test_table_gives_labels_clusters_and_summary():
    result = fit_text("x,y\n" + BODY, "--json")
    summary = json.loads(result.stdout)
    assert (summary["k"], summary["rows"], summary["sizes"]) == (2, 5, [3, 2])
    assert summary["sse"] == pytest.approx(4)
    assert result.stderr == ""
    header, *rows = output("labels.csv")
    assert header == ["x", "y", "cluster", "distance"]
    np.testing.assert_allclose(np.array(rows, float), np.c_[POINTS, LABELS, [1, 1, 0, 1, 1]], atol=1e-12)
    header, *rows = output("clusters.csv")
    assert header == ["cluster", "size", "x", "y"]
    np.testing.assert_allclose(np.array(rows, float), [[0, 3, 0, 1], [1, 2, 9, 1]], atol=1e-12)


def test_cells_stay_as_typed():
    fit_text('x,y\n00042,1.50\n-1e3, 7 \n"+3",.5\n')
    cells = [row[:2] for row in output("labels.csv")[1:]]
    assert cells == [["00042", "1.50"], ["-1e3", " 7 "], ["+3", ".5"]]


def test_rows_keep_their_order_and_labels_in_a_file_read_in_parallel():
    far = np.random.default_rng(0).random(300_000) < 0.3
    padding = "0" * 60
    fit_text("row,x\n" + "".join(f"{i},{padding}{10**9 * f}\n" for i, f in enumerate(far.tolist())))
    written = np.loadtxt("out/labels.csv", delimiter=",", skiprows=1, usecols=(0, 2))
    np.testing.assert_array_equal(written, np.c_[np.arange(len(far)), far])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("delimiter, newline", [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n\n")])
def test_separators_line_ends_and_encodings(encoding, delimiter, newline):
    text = ("年龄,消费金额\n" + BODY).replace(",", delimiter).replace("\n", newline)
    assert "消费金额" in fit_text(text, encoding=encoding).stdout
    header, *rows = output("labels.csv")
    assert header[:2] == ["年龄", "消费金额"]
    assert [int(row[2]) for row in rows] == LABELS
    assert Path("out/labels.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_flags_override_the_guesses():
    fit_text(
        "рост вес\n" + BODY.replace(",", " "), "--encoding", "koi8-r", "--delimiter", " ", encoding="koi8-r"
    )
    assert output("clusters.csv")[0] == ["cluster", "size", "рост", "вес"]


@pytest.mark.parametrize("name", ["d[1].csv", "d*.csv", 'it\'s "d".csv', "数据.csv", "d.csv.gz"])
def test_a_file_name_means_that_file(name):
    Path("d1.csv").write_text("x,y\n100,100\n200,200\n")
    assert json.loads(fit_text("x,y\n" + BODY, "--json", name=name).stdout)["sizes"] == [3, 2]


def test_a_first_row_of_numbers_is_data():
    result = fit_text(BODY, "--json")
    assert json.loads(result.stdout)["rows"] == 5
    assert "--header" in result.stderr
    assert output("labels.csv")[0][:2] == ["column_1", "column_2"]


@pytest.mark.parametrize("first", ["0,1", "2019,2020", "id,2020"])
def test_a_doubtful_first_row_needs_a_flag(first):
    assert_refused(fit_text(f"{first}\n{BODY}"), "line 1", "--header", "--no-header")
    assert json.loads(fit("data.csv", "--header", "--json").stdout)["rows"] == 5
    assert output("labels.csv")[0][:2] == first.split(",")


def test_no_header_keeps_a_doubtful_row():
    assert json.loads(fit_text("0,1\n" + BODY, "--no-header", "--json").stdout)["sizes"] == [4, 2]


def test_added_columns_give_way_to_the_inputs():
    result = fit_text("Cluster,distance,size,cluster_2\n1,2,3,4\n5,6,7,8\n")
    assert output("labels.csv")[0] == ["Cluster", "distance", "size", "cluster_2", "cluster_3", "distance_2"]
    assert output("clusters.csv")[0][:2] == ["cluster_3", "size_2"]
    assert "'cluster_3'" in result.stderr


def test_names_stay_text():
    names = ["=1+1", "@a", "[/red]", "\x1b[2J", "a\"'; --", "two\nlines", "same", "same", ""]
    with open("data.csv", "w", newline="") as file:
        csv.writer(file).writerows([names, *np.arange(900).reshape(100, 9)])
    result = CliRunner().invoke(command, "fit data.csv -k 2 --out out", color=True, env={"COLUMNS": "200"})
    escaped = ["'=1+1", "'@a", *names[2:]]
    assert output("labels.csv")[0][:-2] == output("clusters.csv")[0][2:] == escaped
    assert "[/red]" in result.stdout and "\x1b[2J" not in result.output


@pytest.mark.parametrize(
    "text, words",
    [
        ("x,年龄\n1,2\n3,abc\n", ["line 3", "年龄", "'abc'"]),
        ('"x\nx",y\n\n1,2\n\n3,\n', ["line 6", "'y'", "empty"]),
        ("x,y\n1,2\n,\n3,4\n", ["line 3", "'x'", "empty"]),
        ("x\n1\n\n2\n", ["line 3", "'x'", "empty"]),
        ("x,y\n1,2\n3,NaN\n", ["line 3", "'y'", "'NaN'"]),
        ("x,y\n1,2\n1e999,4\n", ["line 3", "'x'", "'1e999'"]),
        ("x;y\n1,5;2,5\n3,5;4,5\n", ["line 2", "'x'", "'1,5'"]),
        ("x,y\n1,2\n#3,4\n5,6\n", ["line 3", "'#3'"]),
        ("NA,NA\n1,2\n3,4\n", ["line 1", "'NA'"]),
        ("x;y\n1;2\n3;4;5\n6;7\n", ["line 3", "3 cell"]),
        ("x,y\n1,2\n3,4,,5\n6,7\n", ["line 3", "4 cell"]),
        ("x,y\n1,2\n3,4\n5", ["line 4", "1 cell"]),
        ("x\n1,5\n2,5\n", ["line 2", "'1,5'"]),
        ('x,y\n1,2\n"3,4\n5,6\n', ["line 3", "quote"]),
        ('x,y\n1,2\n3,4\n5,"6', ["line 4", "quote"]),
        ("Sales\nx,y\n1,2\n3,4\n", ["line 2", "title"]),
        ("x,y\n", ["no rows"]),
        ("\n", ["empty"]),
        ("x,y\n1,2\n", ["-k is 2", "1 row"]),
        ("PK\x03\x04" + "\x00\x01\x02\x03" * 50, ["not a text file"]),
    ],
)
def test_a_bad_table_is_refused_with_cause_and_place(text, words):
    assert_refused(fit_text(text), "data.csv", *words)


def test_a_wrong_encoding_is_refused():
    assert_refused(fit_text("年龄,y\n" + BODY, "--encoding", "utf-8", encoding="gbk"), "line 1", "--encoding")
    assert_refused(fit("data.csv", "--encoding", "runes"), "'runes'")


def test_too_few_distinct_rows_is_a_plain_warning():
    result = fit_text("x,y\n1,1\n1,1\n1,1\n", "--json")
    assert json.loads(result.stdout)["sizes"] == [3, 0]
    assert result.stderr.startswith("Warning: ") and ".py" not in result.stderr


@pytest.mark.parametrize("given, kept", [("f4", "f4"), (">f4", "f4"), ("f8", "f8"), ("u1", "f8")])
def test_array_gives_labels_and_centers(given, kept):
    np.save("data.npy", np.array(POINTS, given))
    fit("data.npy")
    assert np.load("out/labels.npy").tolist() == LABELS
    assert np.load("out/centers.npy").dtype == kept
    np.testing.assert_allclose(np.load("out/centers.npy"), [[0, 1], [9, 1]], atol=1e-6)


@pytest.mark.parametrize(
    "arrays, flags",
    [
        ({"centers": np.eye(2), "X": POINTS}, []),
        ({"y": LABELS, "notes": np.array([{}]), "points": POINTS}, []),
        ({"X": np.eye(2), "points": POINTS}, ["--array", "points"]),
    ],
)
def test_the_right_array_of_an_archive_is_used(arrays, flags):
    np.savez("data.npz", **arrays)
    fit("data.npz", *flags)
    assert np.load("out/labels.npy").tolist() == LABELS


def test_an_unclear_archive_lists_its_arrays():
    np.savez("data.npz", train=POINTS, test=np.eye(2))
    assert_refused(fit("data.npz"), "'train' (5, 2)", "'test' (2, 2)", "--array")
    assert_refused(fit("data.npz", "--array", "other"), "'other'", "'train'")


@pytest.mark.parametrize(
    "array, word",
    [
        (np.arange(5), "(5,)"),
        (np.empty((0, 2)), "(0, 2)"),
        (np.eye(2) * 1j, "complex"),
        ([["1"], ["2"]], "real numbers"),
        ([[1, 2], [np.nan, 4]], "[1, 0]"),
    ],
)
def test_a_bad_array_is_refused(array, word):
    np.save("data.npy", array)
    assert_refused(fit("data.npy"), "data.npy", word)


@pytest.mark.parametrize("name, save", [("data.npy", np.save), ("data.npz", np.savez_compressed)])
@pytest.mark.parametrize("kept", [0, 20, -10])
def test_a_cut_array_file_is_refused(name, save, kept):
    save(name, POINTS)
    Path(name).write_bytes(Path(name).read_bytes()[:kept])
    assert_refused(fit(name), name, "damaged")


def test_nothing_is_unpickled():
    class LeavesATrace:
        def __reduce__(self):
            return open, ("trace", "w")

    np.save("data.npy", np.array([[LeavesATrace()]]))
    np.savez("data.npz", X=np.array([[LeavesATrace()]]))
    assert_refused(fit("data.npy"), "Python objects")
    assert_refused(fit("data.npz"), "Python objects")
    assert not Path("trace").exists()


@pytest.mark.parametrize(
    "flags, parameters",
    [
        ("", {}),
        ("--seed 5", {"random_state": 5}),
        ("--init random --n-init 4", {"init": "random", "n_init": 4}),
        ("--init hierarchical --n-init auto", {"init": "hierarchical"}),
        ("--max-iter 1", {"max_iter": 1}),
        ("--tol 0.5", {"tol": 0.5}),
        ("--local-trials 1 --threads 1 --verbose", {"n_local_trials": 1}),
    ],
)
def test_flags_match_the_library(flags, parameters):
    X = np.random.default_rng(0).random((300, 3))
    np.save("data.npy", X)
    summary = json.loads(fit("data.npy", "--json", *flags.split(), k=7).stdout)
    model = KMeans(7, **{"random_state": 0, **parameters}).fit(X)
    np.testing.assert_array_equal(np.load("out/centers.npy"), model.cluster_centers_)
    assert (summary["sse"], summary["iterations"]) == (model.inertia_, model.n_iter_)


@pytest.mark.parametrize(
    "flag, value", [("--init", "best"), ("--n-init", "0"), ("--tol", "nan"), ("--array", "X")]
)
def test_a_bad_flag_is_named(flag, value):
    assert_refused(fit_text("x,y\n" + BODY, flag, value), flag)


@pytest.mark.parametrize("centers", ["9,0\n0,0\n", "y,x\n0,9\n0,0\n", "cluster,size,x,y\n0,7,9,0\n1,7,0,0\n"])
def test_a_table_of_centres_sets_the_start_and_the_numbering(centers):
    Path("start.csv").write_text(centers)
    assert json.loads(fit_text("x,y\n" + BODY, "--init", "start.csv", "--json").stdout)["sizes"] == [2, 3]


def test_an_archive_of_centres_sets_the_start():
    np.savez("data.npz", X=POINTS, centers=[[9, 0], [0, 0]])
    assert json.loads(fit("data.npz", "--init", "data.npz", "--json").stdout)["sizes"] == [2, 3]


@pytest.mark.parametrize("centers, word", [("1,2\n3,4\n5,6\n", "3 centre"), ("x,z\n1,2\n3,4\n", "'y'")])
def test_centres_that_do_not_fit_the_data_are_refused(centers, word):
    Path("start.csv").write_text(centers)
    assert_refused(fit_text("x,y\n" + BODY, "--init", "start.csv"), "start.csv", word)
