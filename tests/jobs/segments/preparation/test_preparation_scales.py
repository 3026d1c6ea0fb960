"""Missing codes and log scales, on columns whose true kind is known."""

import numpy as np
import pytest

from kentroid.jobs.segments.preparation.missing_codes import find_codes, find_date_codes, implausible_codes
from kentroid.jobs.segments.preparation.scales import center_and_spread, log_offset

#: Columns without codes, as (rng, n) -> values.
AMOUNTS = {
    "log-normal": lambda r, n: r.lognormal(5, 1, n).round(2),
    "exponential": lambda r, n: r.exponential(50, n).round(2),
    "pareto": lambda r, n: (100 * (1 + r.pareto(1.5, n))).round(),
    "half zeros": lambda r, n: (r.lognormal(5, 1.2, n) * (r.random(n) < 0.5)).round(2),
    "refunds": lambda r, n: (r.lognormal(5, 1.3, n) * r.choice([-0.2, 1], n, p=[0.04, 0.96])).round(2),
    "balanced groups": lambda r, n: (
        r.choice([8, 20, 60, 200], n, p=[0.1, 0.2, 0.3, 0.4]) * r.lognormal(0, 0.3, n)
    ),
    "bursty counts": lambda r, n: r.negative_binomial(0.8, 0.03, n) * 1.0,
}
MEASURES = {
    "age": lambda r, n: r.normal(45, 12, n).round(),
    "score": lambda r, n: r.integers(0, 100, n) * 1.0,
    "rating": lambda r, n: r.integers(1, 6, n) * 1.0,
    "sentiment": lambda r, n: r.integers(-1, 2, n) * 1.0,
    "temperature": lambda r, n: r.normal(12, 6, n).round(),
    "change": lambda r, n: (r.normal(0, 150, n) / 100).round() * 100,
    "percent, capped at 99": lambda r, n: np.minimum(r.normal(80, 15, n).round(), 99),
    "a small far group": lambda r, n: r.choice([20, 100], n, p=[0.9, 0.1]) + r.normal(0, 3, n),
    "groups around zero": lambda r, n: r.choice([0, 8, 40], n, p=[0.6, 0.3, 0.1]) + r.normal(0, 1, n),
    "left tail": lambda r, n: 100 - r.exponential(8, n),
}
PRICES = {"prices": lambda r, n: r.choice([49.0, 99, 149, 199, 999], n)}


def drawn(make, seeds=10):
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        yield rng, make(rng, (200, 3000)[seed % 2])


@pytest.mark.parametrize("name", AMOUNTS | MEASURES | PRICES)
def test_real_values_are_not_taken_for_codes(name):
    assert [find_codes(values) for _, values in drawn((AMOUNTS | MEASURES | PRICES)[name])] == [[]] * 10


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("age", [-999]),
        ("age", [999]),
        ("age", [-9999, 999]),
        ("log-normal", [-999]),
        ("log-normal", [-1]),
        ("log-normal", [-200]),
        ("log-normal", [9999999]),
        ("half zeros", [-99]),
        ("rating", [99]),
        ("rating", [-9, -8]),
        ("rating", [98, 99]),
        ("temperature", [-200]),
        ("temperature", [-99.9]),
        ("temperature", [-32768]),
        ("change", [-9999]),
    ],
)
def test_codes_are_found(name, codes):
    for rng, values in drawn((AMOUNTS | MEASURES)[name], 4):
        values[: len(values) // 15] = np.resize(codes, len(values) // 15)
        assert find_codes(rng.permutation(values)) == codes


def test_later_codes_are_missing_only_where_they_cannot_be_values():
    assert {-999, 999, -200} <= set(implausible_codes(18, 90, [-200]))
    assert {-999, 999, 9999}.isdisjoint(implausible_codes(-800, 4000, []))


def test_placeholder_dates_are_codes_unless_real_dates_lie_near():
    def days(*dates):
        return np.array(dates, "datetime64[D]").astype(float)

    recent, births = days("2019-03-01", "2024-06-30"), days("1950-05-01", "1999-12-31")
    assert set(days("1900-01-01", "1970-01-01", "9999-12-31")) <= set(find_date_codes(recent))
    assert days("1970-01-01")[0] not in find_date_codes(births)


@pytest.mark.parametrize("name", AMOUNTS | MEASURES)
def test_amounts_get_a_log_scale_and_measures_do_not(name):
    logged = [log_offset(np.sort(values)) is not None for _, values in drawn((AMOUNTS | MEASURES)[name])]
    assert logged == [name in AMOUNTS] * 10


def test_one_mistyped_value_changes_neither_the_scale_nor_the_spread():
    ages = np.sort(np.random.default_rng(0).normal(45, 12, 300).round())
    mistyped = np.append(ages, 4_500_000)
    assert log_offset(mistyped) is None
    assert center_and_spread(mistyped, "auto") == pytest.approx((ages.mean(), ages.std()))
