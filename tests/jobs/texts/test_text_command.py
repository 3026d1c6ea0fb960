"""`kentroid text`, and `kentroid predict` with its model."""

import json
import shlex
from pathlib import Path

import corpora
import pandas as pd
import pytest
from browser import PHONE, chromium, open_page
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score as agreement

from kentroid.__main__ import command
from kentroid.jobs.texts.reading import open_texts
from kentroid.tables import ReadOptions

TEXTS, TRUTH = corpora.texts(45)
CHINESE, CHINESE_TRUTH = corpora.texts(45, chinese=True)


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, code=0):
    result = CliRunner().invoke(command, shlex.split(line))
    assert result.exit_code == code, result.output
    return result


def read(path="out/labels.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def tickets():
    return pd.DataFrame({"id": [f"T{i:04}" for i in range(46)], "body": [*TEXTS, ""], "via": "web form"})


def write_folder(texts, encodings=("utf-8",)):
    Path("data/sub").mkdir(parents=True)
    for i, text in enumerate(texts):
        Path(f"data/sub/{i:02}.txt").write_text(text, encodings[i % len(encodings)])


def test_a_table_keeps_its_cells_and_its_text_column_is_found():
    tickets().to_csv("data.csv", index=False)
    summary = json.loads(run("text data.csv --out out --json").stdout)
    assert (summary["k"], summary["columns"], summary["empty"]) == (3, ["body"], 1)
    labels = read()
    assert labels.iloc[:, :3].equals(tickets()) and labels.iloc[-1, 3:].tolist() == ["-1", "", ""]
    assert agreement(TRUTH, labels["cluster"][:-1]) == 1
    clusters = read("out/clusters.csv")
    assert clusters["size"].tolist() == ["15"] * 3
    assert labels.set_index("body")["cluster"][clusters["typical_text"]].tolist() == ["0", "1", "2"]


def test_a_workbook_with_two_text_columns_gives_a_workbook():
    pd.DataFrame({"title": TEXTS[:20] + [""] * 25, "body": [""] * 20 + TEXTS[20:]}).to_excel(
        "a.xlsx", index=False
    )
    run("text a.xlsx --column title --column body -k 3 --out out")
    assert agreement(TRUTH, pd.read_excel("out/labels.xlsx", engine="calamine")["cluster"]) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_each_line_gets_its_label(encoding):
    Path("data.txt").write_text("\r\n".join([f'"{CHINESE[0]},', "", *CHINESE[1:], ""]), encoding, newline="")
    output = run("text data.txt -k 3 --out out").stdout
    labels = read()["cluster"]
    assert labels[1] == "-1" and agreement(CHINESE_TRUTH, labels.drop(1)) == 1
    assert "1 text is empty" in output


def test_a_first_row_that_looks_like_a_text_is_one():
    Path("data.csv").write_text("\n".join(TEXTS))
    assert "The first row was read as data" in run("text data.csv -k 3 --out out").stderr
    assert agreement(TRUTH, read()["cluster"]) == 1


def test_a_txt_file_that_has_the_column_is_a_table():
    tickets().to_csv("data.txt", sep="\t", index=False)
    run("text data.txt --column Body -k 3 --out out")
    assert read().iloc[:, :3].equals(tickets())


def test_a_folder_is_read_in_any_encoding_and_other_files_are_listed():
    write_folder([*(f"{text}。\n" * 3 for text in CHINESE), ""], ("utf-8", "gbk", "utf-16", "utf-8-sig"))
    Path("data/photo.png").write_bytes(b"\x89PNG")
    Path("data/.hidden").write_text("x")
    result = run("text data -k 3 --out out")
    assert "Skipped 1 file(s) in data. photo.png" in result.stderr
    labels = read()
    assert list(labels) == ["file", "cluster", "topic", "distance"] and labels["file"][1] == "sub/01.txt"
    assert agreement([*CHINESE_TRUTH, -1], labels["cluster"]) == 1


@pytest.mark.parametrize("trained_on", ["data.csv", "data.txt", "data"])
def test_predict_repeats_the_labels_from_any_kind_of_input(trained_on):
    tickets().to_csv("data.csv", index=False)
    Path("data.txt").write_text("\n".join([*TEXTS, "", ""]))
    write_folder([*TEXTS, ""])
    run(f"text {trained_on} -k 3 --out out")
    for data in ("data.csv", "data.txt", "data"):
        run(f"predict out/model.npz {data} --out new.csv --force")
        assert read("new.csv")["cluster"].equals(read()["cluster"])


def test_the_report_shows_texts_as_text_and_its_command_repeats_the_result():
    hostile = [f"<img src=x onerror=alert(1)> {text} {'x' * 300}" for text in CHINESE]
    pd.DataFrame({"my text": hostile}).to_csv("a b.csv", index=False)
    run("text 'a b.csv' --lang zh --seed 4 --stop-words 快递，电池 --out out")
    with chromium() as browser, open_page(browser, Path("out/report.html"), PHONE) as page:
        assert page.inner_text("h1") == "45 条文本分为 3 个主题" and page.locator("img").count() == 0
        assert page.locator(".quotes li").first.inner_text().startswith("<img src=x")
        keywords = set(page.locator(".chips li").all_inner_texts())
        assert "酒店" in keywords and not keywords & {"快递", "电池"}
        again = page.inner_text("#reproduce pre").removeprefix("kentroid ")
    before = Path("out/labels.csv").read_bytes()
    assert "already exists" in run(again, 1).stderr
    run(f"{again} --force")
    assert Path("out/labels.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("a.csv", "id,body\n1,aa\n", "--column bod", "body"),
        ("a.csv", "x,y\n1,2\n3,4\n", "", "no column of text"),
        ("a.txt", "aa\nbb\n", "--column body", "no column 'body'"),
        ("a.txt", "aa\nbb\n", "", "No two texts have a word in common"),
        ("a.txt", "aa\naa\n", "-k 3", "k is 3, but only 1"),
        ("a.txt", "", "", "empty"),
        ("a.txt", "aa\naa\n", "--embedding minilm", "sentence model"),
    ],
)
def test_errors_leave_nothing_behind(name, content, flags, message):
    Path(name).write_text(content)
    assert message in run(f"text {name} {flags} --out out", 1).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("first", "last", "count"),
    [
        ("text,stars", "Note: battery drains fast and gets hot,", 41),
        ("the parcel came very late", "", 41),
        ("parcel came very late", "", 41),
        ("快递送得太慢了啊", "", 41),
        ("Tell us what went wrong:", "", 40),
        ("What could we do better?", "", 40),
    ],
)
def test_no_text_is_lost_as_a_header_or_a_footer(tmp_path, first, last, count):
    rows = [text + ",5" * ("," in first) for text in corpora.texts(40)[0]]
    (tmp_path / "a.csv").write_text("\n".join([first, *rows, last]))
    with open_texts(tmp_path / "a.csv", (), ReadOptions()) as table:
        assert len(table) == count
