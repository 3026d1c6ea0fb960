"""A made-up table of customers, as untidy as a real export."""

import csv
from pathlib import Path

import numpy as np

ROWS, ODDITIES = 2000, 6
#: Each segment's share, then its usual age, yearly spend, orders, days since the last one, and discount in %.
SEGMENTS = np.array(
    [
        [0.40, 27, 90, 3, 190, 8],
        [0.29, 39, 620, 16, 24, 31],
        [0.20, 64, 340, 6, 55, 5],
        [0.11, 47, 4200, 38, 7, 11],
    ]
)
#: The chances of each channel in each segment.
CHANNELS = np.array([[0.3, 0.65, 0.05], [0.55, 0.35, 0.1], [0.2, 0.05, 0.75], [0.4, 0.35, 0.25]])
WORDS = {
    "en": {
        "title": "Customer export, December 2025",
        "header": "customer_id,age,spend,orders,days_since_order,discount,joined,channel,region,currency",
        "channels": "web,app,store",
        "regions": "NA,EU,APAC",
        "money": "$,USD",
    },
    "zh": {
        "title": "客户明细（2025 年 12 月导出）",
        "header": "客户编号,年龄,消费金额,订单数,距上次下单天数,折扣率,注册日期,渠道,地区,币种",
        "channels": "网站,手机,门店",
        "regions": "华东,华北,华南",
        "money": "¥,人民币",
    },
}


def write_customers(path: Path, lang: str = "en") -> np.ndarray:
    """Return each row's true segment, or -1 for the few that fit none."""
    rng, words = np.random.default_rng(0), WORDS[lang]
    truth = rng.choice(len(SEGMENTS), ROWS, p=SEGMENTS[:, 0])
    usual = SEGMENTS[truth, 1:]
    odd = rng.choice(ROWS, ODDITIES, replace=False)
    usual[odd, 1 + np.arange(ODDITIES) % 3] *= 40
    sign, currency = words["money"].split(",")
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([[words["title"]], [], words["header"].split(",")])
        for number, segment, (age, spend, orders, days, discount) in zip(
            rng.choice(100_000, ROWS, replace=False), truth, usual, strict=True
        ):
            writer.writerow(
                [
                    f"{number:06}",
                    -999 if rng.random() < 0.02 else max(18, round(rng.normal(age, 4))),
                    "" if rng.random() < 0.02 else f"{sign}{spend * rng.lognormal(0, 0.3):,.2f}",
                    1 + rng.poisson(orders - 1),
                    round(days * rng.lognormal(0, 0.3)),
                    f"{max(0, rng.normal(discount, 3)):.0f}%",
                    np.datetime64("2024-12-31")
                    - np.timedelta64(round(rng.uniform(0.3, 1) * 45 * (age - 15)), "D"),
                    rng.choice(words["channels"].split(","), p=CHANNELS[segment]),
                    rng.choice(words["regions"].split(",")),
                    currency,
                ]
            )
    truth[odd] = -1
    return truth
