"""Files as people save them give the table that was meant, or an error that names the place."""

import bz2
import csv
import gzip
import io
import lzma
import random
import tracemalloc

import numpy as np
import polars as pl
import pytest

from kentroid.support.errors import InputError
from kentroid.tables import ReadOptions, grid, open_lines, open_table

NAMES = ["id", "name", "age", "spend"]
ROWS = [[f"{i:04d}", f"Zoë Núñez {i}", str(20 + i), f"{1000 + 37.25 * i:.2f}"] for i in range(12)]


def text_of(rows, delimiter=",", end="\n", **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator=end, **dialect).writerows(rows)
    return buffer.getvalue()


CLEAN, BODY = text_of([NAMES, *ROWS]), text_of(ROWS)
HEADER = CLEAN.removesuffix(BODY)


@pytest.fixture
def small_pieces(resize):
    resize(table_piece_bytes=4000)
    resize(table_grid_cells=1)


def keys(table):
    return [fact.key for fact in table.facts]


SAVED = {
    "semicolons": text_of([NAMES, *ROWS], ";"),
    "tabs": text_of([NAMES, *ROWS], "\t"),
    "bars": text_of([NAMES, *ROWS], "|"),
    "full-width commas": CLEAN.replace(",", "，"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "quoted": text_of([NAMES, *ROWS], quoting=csv.QUOTE_ALL),
    "spaces before quotes": text_of([NAMES, *ROWS], quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "declared separator": "sep=;\n" + text_of([NAMES, *ROWS], ";"),
    "title": "Customers, by age\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\nExported,2024-01-31,,\n" + CLEAN,
    "comments": "# one\n# two\n" + CLEAN,
    "group names": "Who,,How much,\n" + CLEAN,
    "two rows of names": "id,name,About,\n,,age,spend\n" + BODY,
    "two rows of names, most in the second": "id,About,,\n,name,age,spend\n" + BODY,
    "units": HEADER + ",,years,USD\n" + BODY,
    "dashes": HEADER + ",,-,-\n" + BODY,
    "empty rows": CLEAN.replace("\n0003", "\n\n  \n,,,\n0003") + ",,,\n\n",
    "totals": CLEAN + "Total,,306,14458.5\n",
    "notes": CLEAN + "\nSource: shop, web\nAll rights reserved",
    "repeated header": CLEAN.replace("\n0006", f"\n{HEADER}0006"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators but in the header": HEADER + BODY.replace("\n", ",\n"),
    "margin": "".join(f",{line}" for line in CLEAN.splitlines(True)),
    "saved again with the wrong separator": text_of([NAMES, *ROWS], ";", "\n").replace("\n", ";;,,,\n")
    + ";;;;;,,\n",
    "code fence": f"```csv\n{CLEAN}```\n",
} | {name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")}


@pytest.mark.parametrize("variant", SAVED)
def test_ways_of_saving_give_the_same_table(read, variant):
    table = read(SAVED[variant])
    assert (table.names, table.cells()) == (NAMES, ROWS)
    assert table["spend"].numbers().tolist() == [float(row[3]) for row in ROWS]
    for fact in table.facts:
        assert fact.say().isprintable() and fact.say("zh") != fact.say()


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
@pytest.mark.parametrize("first", [0, 200])
def test_chinese_is_read(read, small_pieces, encoding, first):
    rows = [[str(i), "男女"[i % 2] if i >= first else "none", f"{i}.5"] for i in range(1000)]
    table = read(text_of([["id", "city", "x"], *rows]).encode(encoding))
    assert table.cells() == rows and rows[first][1] in table.facts[0].say()


def test_what_starts_as_ascii_is_utf8_unless_told(read, small_pieces):
    text = LONG + "1,2,北京\n"
    assert (
        read(text).cells([2000])
        == read(text.encode("gbk"), encoding="gbk").cells([2000])
        == [["1", "2", "北京"]]
    )
    with pytest.raises(InputError, match="line 2002: this is not utf-8.*--encoding"):
        read(text.encode("gbk"))


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_text(read, suffix, packer):
    packed, name = packer.compress(CLEAN.encode("utf-16")), f"t.csv.{suffix}"
    assert read(packed, name).cells() == ROWS
    assert read(packer.compress(b'{"a": 1}'), f"t.jsonl.{suffix}").cells() == [["1"]]
    for damaged in (packed[:-20], packed[:30] + bytes(20) + packed[50:], CLEAN):
        with pytest.raises(InputError, match="damaged or cut short"):
            read(damaged, name)


@pytest.mark.parametrize("seed", range(8))
def test_any_cells_come_back_as_the_csv_module_wrote_them(read, small_pieces, seed):
    rng = random.Random(seed)
    parts = ["a", "7", " ", ",", ";", "\t", '"', "\n", "\r\n", "é", "中", "x" * 40]
    rows = [[str(i), *("".join(rng.choices(parts, k=rng.randrange(5))) for _ in "ab")] for i in range(600)]
    text = text_of([["n", "a", "b"], *rows], ",;\t|"[seed % 4], "\r\n")
    table = read(text)
    assert len(list(table.batches())) > 3
    assert table.cells() == rows
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=",;\t|"[seed % 4])
    assert table.lines().tolist() == [reader.line_num + 1 for _ in reader][:-1]
    chosen = [599, 3, 300, 3]
    assert table["b"].cells(chosen) == [rows[i][2] for i in chosen]
    codes, labels = table["a"].categories(verbatim=True)
    assert [[*labels, ""][code] for code in codes] == [row[1] for row in rows]


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("1.5,2\n3.5,7\n2,9\n", ["column_1", "column_2"], ["1.5", "2"]),
        ("ann,1.5,2\nbob,3.5,7\nkim,2,9\n", ["column_1", "column_2", "column_3"], ["ann", "1.5", "2"]),
        ("1,5;2,5\n3,5;7,5\n", ["column_1", "column_2"], ["1,5", "2,5"]),
        ("0,1,2\n.5,7,1.5\n3.5,7,2\n", ["0", "1", "2"], [".5", "7", "1.5"]),
        ("land,2019,2020\nPeru,5,6\nChad,7,3\n", ["land", "2019", "2020"], ["Peru", "5", "6"]),
        ("2024-01,2024-02\n5,6\n7,3\n", ["2024-01", "2024-02"], ["5", "6"]),
        (",a\n0,5\n1,6\n", ["column_1", "a"], ["0", "5"]),
        ('"a","b"\n"Ohio",1,2\n"Utah",3,5\n', ["column_1", "a", "b"], ["Ohio", "1", "2"]),
        ("a,a,a_2, b \n1,5,3,4\n", ["a", "a_3", "a_2", "b"], ["1", "5", "3", "4"]),
        ("price\n1,5\n2,25\n", ["price"], ["1,5"]),
        ('text\n""\n"a, b"\nc, d\ne\n', ["text"], [""]),
        ('a,b\n"x \\"y\\", z",1\nq,2\n', ["a", "b"], ['x "y", z', "1"]),
        ('a,b\n"C:\\",1\n"q",2\n', ["a", "b"], ["C:\\", "1"]),
        (",x\n0,pending\n1,5\n2,7\n3,4\n", ["column_1", "x"], ["0", "pending"]),
        ("# by shop, by day\nx,y\n1,5\n2,7\n", ["x", "y"], ["1", "5"]),
        ("x  y\n 1  2.5\n10  3.5\n", ["x", "y"], ["1", "2.5"]),
        ("user,item\nann,tea\nbob,tea\n", ["user", "item"], ["ann", "tea"]),
        ("Report,Sales\nMade,2024-01-31\n\nshop,sum\nA,1\nB,2\nC,4\nD,3\n", ["shop", "sum"], ["A", "1"]),
        (
            "Sales report\nMade by Ann\n\nshop,sum,when\nA,1,2024-01-31\n",
            ["shop", "sum", "when"],
            ["A", "1", "2024-01-31"],
        ),
        ("name,age\nAnn,pending\nBob,30\nKim,31\nLee,35\n", ["name", "age"], ["Ann", "pending"]),
        ("a,b\n,\nNA,NA\n1,2\n3,5\n", ["a", "b"], ["NA", "NA"]),
        ('n\tsaid\n1\t"Hi\n2\t5" disk\n3\t"So" he said\n', ["n", "said"], ["1", '"Hi']),
    ],
)
def test_the_header_is_found(read, text, names, first):
    table = read(text)
    assert (table.names, table.cells([0])) == (names, [first])


@pytest.mark.parametrize(
    "text",
    [
        "name,age,spend\nAnn Lee,1,2\nBob Ray,3,5\nKim Ito,,\n",
        "name,age,spend\n\nAnn Lee,1,2\n\nBob Ray,3,5\n\nKim Ito,,\n",
        'name,age,said\nAnn Lee,1,x\nBob Ray,3,"a\nb"\nKim Ito,,\n',
        "shop,kind,sum\nShell,oil,1\nBP,oil,3\nTotal,oil,7\n",
        "shop,staff,sum\nShell,90,3.5\nBP,70,3\nTotal,80,2.25\n",
        "rating,age,spend\nAverage,20,5\nGood,70,3\nAverage,80,9\n",
        "rating,age,spend\nPoor,20,5\nGood,70,3\nAverage,80,9\n",
        "title,a,b,c\nUp,1,2,5\nJaws,3,5,1\nAlien: Covenant,4,,\n",
        "age,said,n\n1,fine,2\n3,good,5\n,note: late,\n",
        "said,stars\nIt works well for the price,4\nBroke,1\nNote: the charger gets hot,\n",
        "It works well for the price\nBroke in a week\nFine\n",
        "What did you like most about it?\nThe price\nIts size\nNothing\n",
        "town,<18,>65\nUlm,5,7\nPau,3,9\nEly,4,1\n",
        "lead,zinc\n<0.1,<5\n0.4,7\n0.3,9\n",
    ],
)
def test_rows_that_resemble_totals_notes_or_units_are_kept(read, text):
    assert read(text).n_rows == 3


@pytest.mark.parametrize(
    "last", ["Total,60,", "TOTAL:,,10.5", "合计,20,1", "Grand total,30,1", "\nMean,20,3.5"]
)
def test_totals_under_names_are_left_out(read, last):
    table = read(f"name,age,spend\nAnn,10,1.25\nBob,20,5\nKim,30,4.25\n{last}\n")
    assert table.n_rows == 3 and "footer" in keys(table)


def test_flags_override_the_guesses(read):
    assert read(SAVED["totals"], skip_footer=0).n_rows == 13
    assert read(CLEAN, skip_footer=2).cells() == ROWS[:-2]
    assert read(SAVED["units"], skip_rows=0).n_rows == 13
    assert read("a,b,c,d\n\n" + CLEAN, skip_rows=2).names == NAMES
    assert read(CLEAN, header=False).cells() == [NAMES, *ROWS]
    assert read(BODY, header=True).names == ROWS[0]
    assert read("a:b\n1:2\n", delimiter=":").names == ["a", "b"]
    assert read("имя,x\nя,1\n".encode("koi8-r"), encoding="koi8-r").names == ["имя", "x"]
    assert read("a,b\n1,-1\n2,5\n", missing=("-1",))["b"].n_missing == 1
    assert ReadOptions(delimiter="\t", header=False, missing=("-1",)).flags() == [
        "--delimiter", "tab", "--no-header", "--missing=-1",
    ]  # fmt: skip


def test_rows_whose_blank_ends_were_dropped_are_padded_with_a_warning(read):
    table = read("a,b,c\n1,2,3\n4,5\n6,7,9\n")
    assert table.cells([1]) == [["4", "5", ""]] and "short_rows" in keys(table)


LONG = "a,b,c\n" + "1.5,2,30\n" * 2000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("a,b\n", "column names but no rows"),
        (LONG + "1,2,3,4\n" + LONG[6:], r"line 2002: the row has 4 cell\(s\), but the table has 3"),
        (LONG + "1,2\n" + LONG[6:], "line 2002: the row has 2.*--pad-rows"),
        (LONG + "1.5,2", "line 2002.*cut short"),
        ("a,b,c\n1,2,3\n4,5", "line 3.*cut short"),
        (LONG + '1,"2,3\n' + LONG[6:], "line 2002: a quote"),
        (LONG + '1,2,"a ""b', "line 2002: a quote"),
        (("é" + LONG).encode() + b"1,2,\xff\n", "line 2002: this is not utf-8"),
        ("name,x\nAnn,1,5\nBob,2,5\n", "line 2: the row has 3"),
        ("1,abc,3\n4,5,6\n7,8,2\n", "--header or --no-header"),
        ("0,1,2\n4,5,9\n7,8,2\n", "--header or --no-header"),
        (random.Random(0).randbytes(3000), "not text"),
        ("<html><table></table>", "web page"),
        (b"PK\x03\x04 nothing", "damaged"),
        (b"PAR1\x15 nothing more", "damaged"),
        ('{"a": 1}\n\n{"a": 2\n', "line 3.*not valid JSON"),
        ('{"a": 1}\n[2]\n', "line 2: expected an object"),
        ("".join(f'{{"k{i}": 1}}\n' for i in range(2100)), "over 2,000 different keys"),
        ("x," * grid.MAX_COLUMNS + "x\n", "the limit is 50,000"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_bad_input_is_named(read, resize, content, message):
    resize(table_piece_bytes=4000 if len(content) < 50_000 else 1 << 20)
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_endless_row_is_refused(read):
    with pytest.raises(InputError, match="line 2002: the row is longer"):
        read(LONG + '"' + LONG * (40_000_000 // len(LONG)))


def test_flags_for_another_format_are_refused(read):
    with pytest.raises(InputError, match="--sheet does not apply"):
        read(CLEAN, sheet="one")


def test_columns_are_found_by_a_near_name(read):
    table = read("Order Count,x\n1,5\n")
    assert table["order_count"] is table.columns[0]
    with pytest.raises(InputError, match="Did you mean 'Order Count'"):
        table["Order Cuont"]


def test_a_file_of_lines(tmp_path):
    (tmp_path / "t.txt").write_bytes(b'a, "b\r\n\r\nc\n')
    with open_lines(tmp_path / "t.txt") as table:
        assert table["text"].cells() == ['a, "b', "", "c"]


def test_a_table_past_its_budget_is_the_same_and_stays_on_disk(tmp_path, resize):
    resize(table_piece_bytes=1 << 16)
    values = np.random.default_rng(0).normal(size=(50_000, 8)).round(6)
    pl.DataFrame(values).write_csv(tmp_path / "t.csv")
    with open_table(tmp_path / "t.csv") as table:
        cells = table.cells(table.sample(50))
    steps = []
    tracemalloc.start()
    with open_table(
        tmp_path / "t.csv", memory=0, scratch=tmp_path, progress=lambda *s: steps.append(s)
    ) as table:
        for rows in table.batches():
            assert (np.column_stack([column.numbers(rows) for column in table.columns]) == values[rows]).all()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert table.cells(table.sample(50)) == cells
    assert held < values.nbytes / 4
    assert steps[-1][0] == steps[-1][1] and len(steps) > 10
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_times_may_name_columns(read):
    assert read("meter,00:00,00:30\n" + "a,1.5,2\nb,3,4.5\n" * 3).names == ["meter", "00:00", "00:30"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("every", [1, 29_999])
def test_the_encoding_of_a_long_file_shows_in_common_or_in_rare_words(read, encoding, every):
    words = ["Zoë Núñez", "Müller"] if encoding == "cp1252" else ["北京市朝阳区", "上海市浦东新区"]
    cells = ["plain" if (row + 1) % every else words[row % 2] for row in range(30_000)]
    table = read(text_of([["n", "name"], *enumerate(cells)]).encode(encoding))
    assert table["name"].cells() == cells


def test_utf8_survives_a_mark_and_pieces_that_cut_a_character(read, resize):
    resize(table_piece_bytes=64)
    cells = ["北京" * 50 + "x" * row for row in range(4)]
    table = read("\ufeff" + text_of([["name", "n"], *zip(cells, range(4), strict=True)]), encoding="utf-8")
    assert table["name"].cells() == cells
