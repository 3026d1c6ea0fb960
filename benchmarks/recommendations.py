"""Time and memory of `recommend` on generated events: python -m benchmarks.recommendations [USERS]"""

import resource
import sys
import time

import numpy as np

from kentroid import recommend

ITEMS, TASTES, HISTORY = 100_000, 200, 10


def generated(users: int) -> dict[str, np.ndarray]:
    """Items follow Zipf's law: for half of the events over all items, and else over the taste's own."""
    rng, niche = np.random.default_rng(0), ITEMS // TASTES
    user = rng.integers(users, size=users * HISTORY)

    def zipf(items: int) -> np.ndarray:
        chances = 1 / np.arange(5, items + 5)
        return rng.choice(items, len(user), p=chances / chances.sum())

    own = user % TASTES * niche + zipf(niche)
    return {"user": user, "item": np.where(rng.random(len(user)) < 0.5, zipf(ITEMS), own)}


def main(users: int = 200_000) -> None:
    recommend(generated(1000))
    events = generated(users)
    began = time.perf_counter()
    result = recommend(events)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{users * HISTORY:,} events, {users:,} users, {ITEMS:,} items: {seconds:.1f} s, {peak:.2f} GB")
    print(result.recall)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
