"""The report on a table, from facts made up here, as text and in a browser."""

import re
import string
import tomllib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from browser import DESKTOP, PHONE, chromium, open_page

import kentroid
from kentroid.jobs.common.assignment import Trait
from kentroid.jobs.segments.report.facts import ColumnFacts, MapSample, Row, Segment, TableFacts
from kentroid.jobs.segments.report.names import segment_names
from kentroid.jobs.segments.report.page import write_report
from kentroid.report import formats

ATTACK = '<img src=x onerror="alert(1)">{k}{{7*7}}</style>'


def choice_of(k, **changes):
    ks = np.arange(1, 13)
    scores = {
        "sse": 100 / np.minimum(ks, k) ** 2 - ks / 100,
        "silhouette": np.r_[np.nan, 0.7 - abs(ks[1:] - k) / 30],
    }
    fields = {
        "k": k,
        "ks": ks,
        "scores": scores,
        "runners_up": (k + 1, k + 2),
        "method": "auto",
        "hint": None,
    }
    return SimpleNamespace(
        **fields | {"evidence": "strong", "basis": "separated", "at_edge": False} | changes
    )


def facts_of(k=3, names=("id", "spend", "joined", "region"), cell="12.50", stability=0.95, **changes):
    rng = np.random.default_rng(0)
    _, amount, date, category = names
    columns = [
        ColumnFacts(n, kind, [cell], 2)
        for n, kind in zip(names, ["ignored", "number", "date", "category"], strict=True)
    ]

    def traits(effects):
        return [
            Trait(amount, 1234.5, 80, effects[0]),
            Trait(date, 19723.5, 18262, effects[1]),
            Trait(category, 0.7, 0.3, effects[2], cell),
        ]

    rows = [Row(n, ["00042", cell, "2024-01-01", cell], 0, 5.5, True, traits([3, 2, 1])) for n in (7, 8)]
    segments = [Segment(c, 100, traits(rng.normal(size=3)), rows, stability) for c in range(k)]
    labels = np.arange(100 * k) % k
    sample = MapSample(
        rng.normal(size=(k, 4))[labels] + rng.normal(0, 0.2, (100 * k, 4)), labels, np.arange(100 * k) < 2
    )
    facts = TableFacts(
        cell, f"kentroid fit {cell}", 100 * k, 0, 2, columns, segments, rows, sample, 0.6, choice_of(k)
    )
    return replace(facts, **changes)


@pytest.fixture
def write(tmp_path):
    def write(facts, lang="en"):
        write_report(tmp_path / "report.html", facts, lang)
        return tmp_path / "report.html"

    return write


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("path", sorted(Path(kentroid.__file__).parent.rglob("*.toml")), ids=lambda p: p.name)
def test_every_message_is_in_both_languages_with_the_same_values(path):
    for key, forms in tomllib.loads(path.read_text("utf-8")).items():
        fields = {
            form: {f for _, f, _, _ in string.Formatter().parse(text) if f} for form, text in forms.items()
        }
        assert {"en", "zh"} <= set(forms) <= {"en", "en_one", "zh"}, key
        assert fields["en"] == fields["zh"] >= fields.get("en_one", set()) - {"count"}, key


@pytest.mark.parametrize(
    ("facts", "verdict"),
    [
        (facts_of(), "fall into 3 clear segments"),
        (facts_of(stability=0.7), "blurred borders"),
        (facts_of(choice=choice_of(3, basis="overlapping")), "blurred borders"),
        (facts_of(choice=choice_of(3, evidence="weak")), "blurred borders"),
        (facts_of(choice=choice_of(3, evidence="none", basis="no_structure")), "structure is weak"),
        (facts_of(stability=0.4), "structure is weak"),
        (facts_of(choice=None, silhouette=0.4), "structure is weak"),
        (
            facts_of(1, choice=choice_of(1, evidence="none", basis="no_structure"), silhouette=None),
            "one group",
        ),
    ],
)
def test_the_verdict_admits_doubt(write, facts, verdict):
    html = write(facts).read_text("utf-8")
    assert verdict in re.search("<h1>(.*)</h1>", html)[1]
    assert ('class="caution"' in html) == ("clear" not in verdict)


def test_names_say_what_sets_a_segment_apart_and_never_repeat():
    def segment(cluster, spend, joined, europe):
        traits = [Trait("total_spend", 1, 1, spend), Trait("joined", 1, 1, joined)]
        traits += [Trait("region", 0.5 - europe / 4, 0.5, -europe * 1.1, "Asia")]
        return Segment(cluster, 9, [*traits, Trait("region", 0.5 + europe / 4, 0.5, europe, "EU")], [])

    effects = [(2, -1, 0), (-1, 0.9, 0.5), (-1, 0.9, -0.5), (0, 0, 1), (0.1, 0, 0), (np.nan, 0, 0)]
    segments = [segment(cluster, *own) for cluster, own in enumerate(effects)]
    columns = [
        ColumnFacts("total_spend", "number", []),
        ColumnFacts("joined", "date", []),
        ColumnFacts("region", "category", []),
    ]
    assert segment_names(segments, columns, "en") == [
        "Very high total spend, joined earlier",
        "Low total spend, joined later, mostly region = EU",
        "Low total spend, joined later, mostly region = Asia",
        "Mostly region = EU",
        "Close to average (4)",
        "Close to average (5)",
    ]
    assert segment_names(segments, columns, "zh")[0] == "total spend很高，joined较早"


def test_numbers_are_short_but_not_misleading():
    values = [0, -0.0, 0.01234, 99.96, -1234.5, 1987, 1234567.8, 3e20, np.nan]
    assert " ".join(map(formats.number, values)) == "0 0 0.0123 100 −1,234 1,987 1,234,568 3e+20 –"
    assert " ".join(map(formats.percent, [0, 1e-5, 0.032, 0.5, 0.9999, 1])) == "0% <0.1% 3.2% 50% >99% 100%"


@pytest.mark.parametrize(
    ("value", "unit", "beside", "text"),
    [
        (0.31, "%", 0.1, "31%"),
        (-89.9, "$", 330, "−$89.90"),
        (4322.4, "元", 330, "4,322\N{NO-BREAK SPACE}元"),
        (1967, "", 1970, "1967"),
        (1967, "", 330, "1,967"),
        (0.99782, "", 0.99675, "0.99782"),
        (121.4737, "", 121.4712, "121.4737"),
    ],
)
def test_amounts_keep_their_sign_and_their_difference(value, unit, beside, text):
    assert formats.amount(value, unit, beside) == text


def test_a_name_never_contradicts_the_medians_shown():
    traits = [Trait("spend", 9, 5, 1), Trait("orders", 4, 5, 0.9), Trait("visits", 7, 2, 0.8)]
    assert segment_names([Segment(0, 9, traits, [])], [], "en") == ["High spend and visits"]


def test_a_name_does_not_say_one_thing_twice():
    traits = [Trait("order_count", 9, 5, 1), Trait("order_rate", 9, 5, 0.9), Trait("age", 1, 2, -0.5)]
    assert segment_names([Segment(0, 9, traits, [])], [], "en") == ["High order count, low age"]


@pytest.mark.parametrize("features", [np.zeros((300, 2)), np.arange(300.0)[:, None], np.eye(300) * 1e200])
def test_flat_and_wide_rows_have_a_map(write, features):
    sample = MapSample(features, np.arange(300) % 3, np.zeros(300, bool))
    html = write(facts_of(sample=sample)).read_text("utf-8")
    dots = np.array(re.findall(r"M(\S+) (\S+)h0", html.replace("h0M", "h0 M")), float)
    assert len(dots) == 300 and (dots >= 0).all() and (dots <= [720, 460]).all()


def test_long_fractions_are_rounded_in_number_columns_only(write):
    html = write(facts_of(cell="-0.9083487005220875")).read_text("utf-8")
    assert "spend <b>-0.908349</b>" in html and "region <b>-0.9083487005220875</b>" in html


def test_times_are_shown_where_days_would_look_alike(write):
    segments = [Segment(c, 150, [Trait("joined", 1 + (c + 1) / 24, 1.0625, c - 0.5)], []) for c in (0, 1)]
    assert "<b>1970-01-02 02:00</b>" in write(facts_of(2, segments=segments, unusual=[])).read_text("utf-8")


def test_the_page_is_bounded_however_many_segments_there_are(write):
    facts = facts_of(300)
    html = write(replace(facts, sample=facts_of().sample)).read_text("utf-8")
    assert html.count('class="card"') == 60 and "60 largest" in html


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_users_text_stays_text_and_long_names_fit(browser, write, width):
    facts = facts_of(11, (ATTACK, "W" * 200, "很长的列名" * 30, "<img>_<img>"), ATTACK)
    with open_page(browser, write(facts), width) as page:
        assert page.locator("img, script").count() == 0
        assert page.locator("pre").inner_text() == f"kentroid fit {ATTACK}"
        assert page.locator(".card").count() == 11


def test_every_part_is_shown_and_nothing_is_cut_on_paper(browser, write):
    with open_page(browser, write(facts_of(12)), 680) as page:
        page.emulate_media(media="print")
        sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
        assert sections == [
            "segments",
            "heatmap",
            "why",
            "stability",
            "map",
            "unusual",
            "columns",
            "reproduce",
        ]
        assert page.locator(".scroll, .card").evaluate_all(
            "all => all.every(e => e.scrollWidth <= e.clientWidth)"
        )
        assert page.locator(".heatmap tbody tr").nth(1).inner_text().split()[:2] == ["joined", "2024-01-01"]


def test_the_chinese_page_has_no_english(browser, write):
    facts = facts_of(4, ("编号", "金额", "日期", "地区"), "华东", command="")
    with open_page(browser, write(facts, "zh"), PHONE) as page:
        assert page.locator("html").get_attribute("lang") == "zh-Hans"
        assert re.findall("[A-Za-z]+", page.locator("body").inner_text()) == ["kentroid"]
