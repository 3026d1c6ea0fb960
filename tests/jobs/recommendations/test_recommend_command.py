"""`kentroid recommend`."""

import json
import shlex
from functools import partial
from pathlib import Path

import corpora
import pandas as pd
import pytest
from click.testing import CliRunner

import kentroid
from kentroid.__main__ import command


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(flags, code=0):
    result = CliRunner().invoke(command, ["recommend", "events.csv", *shlex.split(flags)])
    assert result.exit_code == code, result.output
    return result


@pytest.mark.parametrize(
    ("out", "read"), [("top.csv", pd.read_csv), ("top.xlsx", partial(pd.read_excel, engine="calamine"))]
)
def test_the_file_holds_what_the_library_suggests_with_ids_as_typed(out, read):
    user, item = corpora.events().values()
    events = pd.DataFrame({"顾客": [f"{u:05}" for u in user], "sku": item.astype(str), "stars": 1 + item % 5})
    events = events.replace({"sku": {"0": "None", "1": "NA"}})
    events.to_csv("events.csv", sep=";", index=False)
    summary = json.loads(run(f"--user 顾客 --item sku --rating stars --top 3 --out {out} --json").stdout)
    expected = kentroid.recommend(events, "顾客", "sku", "stars", top=3)
    written = read(out, dtype={"顾客": str, "sku": str}, keep_default_na=False)
    pd.testing.assert_frame_equal(written, pd.DataFrame(expected.table), check_dtype=False)
    assert summary["recall"] == vars(expected.recall) and summary["suggestions"] == 720


def test_the_recall_is_printed_beside_that_of_popularity():
    pd.DataFrame(corpora.events()).to_csv("events.csv", index=False)
    recall = kentroid.recommend(corpora.events()).recall
    output = run("--user user --item item --out top.csv").stdout
    assert f"suggestions       {recall.clusters:.3f}" in output and f"items  {recall.popular:.3f}" in output
    assert "already exists" in run("--user user --item item --out top.csv", 1).stderr


def test_spaces_round_an_id_do_not_count_and_blank_ids_are_left_out():
    Path("events.csv").write_text("user,item\nann,tea\n ann ,pot\nbo,tea \n,ink\n")
    assert "Left out 1 event" in run("--user user --item item --out top.csv").stderr
    assert pd.read_csv("top.csv")[["user", "item"]].values.tolist() == [["bo", "pot"]]


def test_users_who_have_everything_get_nothing():
    Path("events.csv").write_text("user,item\nann,tea\nbo,tea\n")
    assert "Wrote 0 suggestions" in run("--user user --item item --out top.csv").stdout
    assert Path("top.csv").read_text().strip() == "user,item,rank,score"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--item itme --out top.csv", "'item'"),
        ("--item user --out top.csv", "different columns"),
        ("--item item --rating item --out top.csv", "does not hold numbers"),
        ("--item item --rating stars --out top.csv", "line 11: the rating 'good'"),
        ("--item item --out top.json", ".csv or .xlsx"),
        ("--item item --out events.csv --force", "is an input"),
    ],
)
def test_errors_leave_nothing_behind(flags, message):
    content = "user,item,stars\n" + "ann,tea,5\n" * 9 + "bo,tea,good\n"
    Path("events.csv").write_text(content)
    assert message in run(f"--user user {flags}", 1).stderr
    assert [path.read_text() for path in Path().iterdir()] == [content]


ONE_ID = [
    ("7", "7.0"),
    ("7.00", "7"),
    ("-3.0", "-3"),
    ("caf\u00e9", "cafe\u0301"),
    ("\u1112\u1161\u11ab", "\ud55c"),
]
TWO_IDS = [
    ("7", "007"),
    ("1.1", "1.10"),
    ("7.000", "7"),
    ("1e3", "1000"),
    ("Ann", "ann"),
    (str(2**53), str(2**53 + 1)),
]


@pytest.mark.filterwarnings("ignore:No two users")
@pytest.mark.parametrize(("first", "second"), ONE_ID + TWO_IDS)
def test_spellings_of_one_id_are_one_user_and_one_item(first, second):
    events = {"user": ["bo", "cy", "di", first, second], "item": ["ink", first, second, "tea", "pot"]}
    pd.DataFrame(events).to_csv("events.csv", index=False)
    ids = {first} if (first, second) in ONE_ID else {first, second}
    for out, read in [("top.csv", pd.read_csv), ("top.xlsx", pd.read_excel)]:
        run(f"--user user --item item --out {out}")
        for table in (read(out, dtype=str), kentroid.recommend(events).table):
            assert set(table["user"]) == ids | {"bo", "cy", "di"}
            assert set(table["item"]) == ids | {"ink", "tea", "pot"}
