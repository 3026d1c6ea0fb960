"""Families of generated tables whose true segments are known, each with a trap for naive preparation."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Family = Callable[[np.random.Generator, int], tuple[pd.DataFrame, np.ndarray]]


def _segments(
    rng: np.random.Generator, n: int, columns: int, gap: float = 7
) -> tuple[np.ndarray, np.ndarray]:
    """3 to 6 bell-shaped groups of unequal size, at least `gap` deviations apart."""
    k, room = rng.integers(3, 7), 1.6 * gap
    while True:
        centers = rng.uniform(0, room, (k, columns))
        distances = np.linalg.norm(centers[:, None] - centers, axis=2)
        if distances[np.triu_indices(k, 1)].min() >= gap:
            break
        room *= 1.002
    shares = rng.uniform(1, 4, k)
    truth = rng.choice(k, n, p=shares / shares.sum())
    return centers[truth] + rng.normal(size=(n, columns)), truth


def _leaning(rng: np.random.Generator, truth: np.ndarray, levels: int, loyalty: float) -> np.ndarray:
    """A category that each segment has a favourite of."""
    favourites = rng.permutation(np.arange(truth.max() + 1) % levels)
    chosen = np.where(
        rng.random(len(truth)) < loyalty, favourites[truth], rng.integers(levels, size=len(truth))
    )
    return np.char.add("type ", chosen.astype(str))


def units(rng, n):
    X, truth = _segments(rng, n, 4)
    return pd.DataFrame(X * [1, 1000, 0.01, 40] + [30, 50_000, 0, -200], columns=list("abcd")), truth


def amounts(rng, n):
    X, truth = _segments(rng, n, 5)
    frame = {
        "age": (25 + 3.5 * X[:, 0]).round(),
        "income": np.exp(9 + 0.25 * X[:, 1]).round(),
        "spend": np.exp(2 + 0.45 * X[:, 2]).round(2),
        "visits": rng.poisson(np.exp(2 + 0.25 * X[:, 3])),
        "days_away": np.exp(1.5 + 0.35 * X[:, 4]).round(),
    }
    return pd.DataFrame(frame), truth


def identifiers(rng, n):
    frame, truth = amounts(rng, n)
    extras = {
        "n": np.arange(n) + 5001,
        "ref": rng.permutation(n) * 3 + 100_000,
        "phone": rng.integers(13 * 10**9, 19 * 10**9, n),
        "zip": rng.integers(10_000, 99_999, n),
        "email": [f"user{i}@example.com" for i in range(n)],
        "country": "DE",
    }
    return frame.assign(**extras), truth


def gaps(rng, n):
    frame, truth = amounts(rng, n)
    for name, code in zip(frame, (-999, np.nan, -1, np.nan, 99999), strict=True):
        frame[name] = frame[name].where(rng.random(n) > 0.06, code)
    return frame, truth


def one_segment_lacks_a_column(rng, n):
    frame, truth = amounts(rng, n)
    return frame.assign(rating=np.where(truth == 0, np.nan, truth + rng.normal(size=n) / 2)), truth


def outliers(rng, n):
    frame, truth = units(rng, n)
    for row in range(max(2, n // 300)):
        frame.iloc[row, row % 4] *= rng.choice([100, 10_000])
        truth[row] = -1
    return frame, truth


def idle_categories(rng, n):
    frame, truth = amounts(rng, n)
    city = rng.integers(12, size=n)
    extras = {
        "sex": rng.choice(["F", "M"], n),
        "city": np.char.add("city ", city.astype(str)),
        "state": np.char.add("state ", (city // 4).astype(str)),
        "complained": (rng.random(n) < 0.02).astype(int),
        "newsletter": rng.integers(2, size=n),
    }
    return frame.assign(**extras), truth


def telling_categories(rng, n):
    frame, truth = amounts(rng, n)
    return frame.assign(plan=_leaning(rng, truth, 3, 0.7), channel=_leaning(rng, truth, 4, 0.5)), truth


def survey(rng, n):
    truth = rng.integers(3, size=n)
    return pd.DataFrame({f"q{i}": _leaning(rng, truth, 3, 0.75) for i in range(8)}), truth


def ratings(rng, n):
    X, truth = _segments(rng, n, 8)
    return pd.DataFrame(np.clip((X / 2.2 + 0.5).round(), 1, 5)).add_prefix("q"), truth


def idle_date(rng, n):
    frame, truth = amounts(rng, n)
    return frame.assign(joined=np.datetime64("2020-01-01") + rng.integers(1500, size=n)), truth


def idle_numbers(rng, n):
    frame, truth = amounts(rng, n)
    height = rng.normal(170, 9, n).round()
    extras = {
        "height": height,
        "inches": (height / 2.54).round(1),
        "stars": rng.integers(1, 6, n),
        "refunds": np.where(rng.random(n) < 0.7, 0, rng.lognormal(4, 0.6, n)).round(2),
        "store": rng.integers(100, 140, n),
        "latitude": rng.uniform(30, 45, n),
    }
    return frame.assign(**extras), truth


def paired_categories(rng, n):
    frame, truth = amounts(rng, n)
    sex = rng.choice(["F", "M"], n)
    title = np.where(rng.random(n) < 0.15, "Dr", np.where(sex == "F", "Ms", "Mr"))
    return frame.assign(sex=sex, title=title), truth


def survey_with_idle_numbers(rng, n):
    frame, truth = survey(rng, n)
    return frame.assign(age=rng.normal(40, 10, n).round(), minutes=rng.lognormal(2, 0.5, n).round()), truth


def wide(rng, n):
    truth, X = rng.integers(5, size=n), rng.normal(size=(n, 150))
    X[:, :20] += rng.normal(0, 1.3, (5, 20))[truth]
    return pd.DataFrame(X).add_prefix("x"), truth


def chinese(rng, n):
    frame, truth = amounts(rng, n)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=n), "D")
    columns = {
        "会员卡号": rng.integers(10**7, 10**8, n),
        "年龄": frame["age"].map("{:.0f}岁".format),
        "年收入": (frame["income"] / 10_000).map("{:.2f}万".format),
        "消费金额": frame["spend"].map("¥{:,.2f}".format),
        "购买次数": frame["visits"].map("{}次".format),
        "未购天数": frame["days_away"],
        "性别": rng.choice(["男", "女"], n),
        "邮政编码": rng.choice(rng.integers(100_000, 900_000, 40), n),
        "注册日期": [f"{day.year}年{day.month}月{day.day}日" for day in days],
    }
    return pd.DataFrame(columns), truth


def noise(rng, n):
    frame = {
        "age": rng.normal(45, 12, n).round(),
        "spend": rng.lognormal(5, 1, n).round(2),
        "children": rng.poisson(1, n),
        "stars": rng.integers(1, 6, n),
        "region": rng.choice(["NA", "EU", "APAC"], n),
        "member": rng.integers(2, size=n),
    }
    return pd.DataFrame(frame).mask(rng.random((n, 6)) < 0.05), np.zeros(n, int)


FAMILIES: list[Family] = [
    units,
    amounts,
    identifiers,
    gaps,
    one_segment_lacks_a_column,
    outliers,
    idle_categories,
    telling_categories,
    survey,
    ratings,
    idle_date,
    idle_numbers,
    paired_categories,
    survey_with_idle_numbers,
    wide,
    chinese,
    noise,
]
