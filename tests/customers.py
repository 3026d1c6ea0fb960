"""A messy table of made-up customers in three known segments."""

import numpy as np
import pandas as pd


def customers(seed, rows=400, shares=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, rows, p=shares)
    age, spend, orders = np.array([[25, 3.0, 2], [62, 4.8, 6], [44, 7.0, 30]])[truth].T
    frame = pd.DataFrame(
        {
            "customer_id": [f"{number:06d}" for number in rng.choice(10**5, rows, replace=False)],
            "age": rng.normal(age, 3).round(),
            "spend": rng.lognormal(spend, 0.3).round(2),
            "orders": rng.poisson(orders),
            "region": rng.choice(["NA", "EU", "APAC"], rows),
            "joined": np.datetime64("2021-01-01") + (400 * truth + rng.normal(0, 90, rows)).astype(int),
            "currency": "EUR",
        }
    )
    frame.loc[::40, "age"] = -999
    frame.loc[5::40, "spend"] = np.nan
    return frame, truth
